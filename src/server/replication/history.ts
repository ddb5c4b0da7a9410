import type { Random } from '../../base/random.js'
import { Backlog } from './backlog.js'

const ID_LENGTH = 40

/**
 * Names the data by the stream that produced it: two nodes with the same id and offset hold the same data. A promoted
 * replica takes a new id and remembers where the old one ended, so that its former siblings can go on from there.
 */
export class History {
  id: string
  /** How many bytes the stream has had. */
  offset = 0
  previous: { id: string; endOffset: number } | undefined
  /** The database that the stream has selected at `offset`, if it has. */
  db: number | undefined
  /** Absent while nobody replicates. Writes then cost nothing here, and the offset does not follow them. */
  backlog: Backlog | undefined

  constructor(private readonly random: Random) {
    this.id = random.hex(ID_LENGTH)
  }

  append(bytes: string): void {
    this.offset += bytes.length
    this.backlog?.append(bytes)
  }

  /** What a node lacks that has the stream `id` up to `offset`, or `undefined` if only a full sync can help it. */
  after(id: string, offset: number): Iterable<string> | undefined {
    const isSameStream = id === this.id || (id === this.previous?.id && offset <= this.previous.endOffset)
    const missing = this.offset - offset
    if (!this.backlog || !isSameStream || missing < 0 || missing > this.backlog.length) return undefined
    return this.backlog.tail(missing)
  }

  /** The stream goes on under another id. */
  branch(id = this.random.hex(ID_LENGTH)): void {
    this.previous = { id: this.id, endOffset: this.offset }
    this.id = id
  }

  /** Begins to record a stream that has nothing to do with the last: a primary's, or else a new one. */
  begin(capacity: number, from?: { id: string; offset: number; db: number | undefined }): void {
    this.forget()
    this.backlog = new Backlog(capacity)
    if (from) Object.assign(this, from)
  }

  /** Stops recording. The id goes too, because it would soon name other data. */
  forget(): void {
    this.id = this.random.hex(ID_LENGTH)
    this.previous = this.backlog = this.db = undefined
  }
}
