import { parseInteger } from '../../numbers/integers.js'
import { streamNodeMaxBytes, streamNodeMaxEntries } from '../../settings/encodings.js'
import type { Settings } from '../../settings/settings.js'
import type { UndoLog } from '../undo-log.js'
import type { StreamId } from './id.js'
import { millisecondsOf, sequenceOf } from './id.js'

export interface StreamEntry {
  readonly id: StreamId
  /** Names and values in turn. */
  readonly fields: readonly string[]
}

const LARGEST_LISTPACK = 2 ** 30
/** The listpack's header and end mark, and the three small integers around the first entry's names. */
const EMPTY_LISTPACK_BYTES = 7 + 3 * 2

function packedInteger(integer: number): number {
  if (integer >= 0 && integer < 128) return 2
  const magnitude = integer < 0 ? -integer - 1 : integer
  if (magnitude < 2 ** 12) return 3
  if (magnitude < 2 ** 15) return 4
  if (magnitude < 2 ** 23) return 5
  return magnitude < 2 ** 31 ? 6 : 10
}

function packedText(text: string): number {
  const integer = parseInteger(text)
  if (integer !== undefined) return packedInteger(integer)
  const bytes = text.length + (text.length < 64 ? 1 : text.length < 4096 ? 2 : 5)
  return bytes + Math.ceil((32 - Math.clz32(bytes)) / 7)
}

const packedDifference = (a: bigint, b: bigint) => packedInteger(Number(BigInt.asIntN(64, a - b)))

/**
 * A run of neighbouring entries. Trimming with `~` drops only whole blocks, so to trim as Redis does a block
 * ends where Redis's listpack would. For that it keeps count of the bytes which the listpack would have.
 */
export class Block {
  entries: StreamEntry[] = []
  /** The first and the last id ever put in, deleted or not. */
  readonly id: StreamId
  lastId: StreamId
  private appended = 0
  private packedBytes: number
  private readonly names: string[]

  constructor({ id, fields }: StreamEntry) {
    this.id = this.lastId = id
    this.names = fields.filter((_, index) => index % 2 === 0)
    this.packedBytes = this.names.reduce(
      (sum, name) => sum + packedText(name),
      EMPTY_LISTPACK_BYTES + packedInteger(this.names.length),
    )
  }

  hasRoomFor({ fields }: StreamEntry, settings: Settings): boolean {
    const mostBytes = Math.min(settings.get(streamNodeMaxBytes) || Infinity, LARGEST_LISTPACK)
    const mostEntries = settings.get(streamNodeMaxEntries) || Infinity
    const bytes = fields.reduce((sum, text) => sum + text.length, this.packedBytes)
    return bytes < mostBytes && this.appended < mostEntries
  }

  append({ id, fields }: StreamEntry): StreamEntry {
    const { names } = this
    const sameNames = fields.length === 2 * names.length && names.every((name, i) => name === fields[2 * i])
    // Entries that repeat the block's names share those strings, as the listpack leaves them out.
    const entry = { id, fields: sameNames ? fields.map((text, i) => (i % 2 ? text : names[i / 2]!)) : fields }
    this.entries.push(entry)
    this.lastId = id
    this.appended++

    const written = sameNames ? fields.filter((_, index) => index % 2 === 1) : fields
    this.packedBytes +=
      packedInteger(0) +
      packedDifference(millisecondsOf(id), millisecondsOf(this.id)) +
      packedDifference(sequenceOf(id), sequenceOf(this.id)) +
      (sameNames ? 0 : packedInteger(fields.length / 2)) +
      written.reduce((sum, text) => sum + packedText(text), 0) +
      packedInteger(written.length + (sameNames ? 3 : 4))
    return entry
  }

  /** Comes before `append`. */
  recordAppend(undo: UndoLog): void {
    const { lastId, appended, packedBytes } = this
    undo.onRollBack(() => {
      this.entries.pop()
      Object.assign(this, { lastId, appended, packedBytes })
    })
  }

  clone(): Block {
    return Object.assign(new Block({ id: this.id, fields: [] }), this, { entries: this.entries.slice() })
  }
}
