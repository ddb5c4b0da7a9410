import type { Engine } from '../engine.js'
import { stringBytes, type Value } from '../keyspace/value.js'
import { ReplyError } from '../resp/reply.js'
import { quote } from '../resp/split-arguments.js'
import { CHECKSUM_SIZE } from './crc64.js'
import {
  FIRST_VERSION_WITH_CHECKSUM,
  MAGIC,
  NEWEST_READ_VERSION,
  Opcode,
  RdbError,
  RdbTooLarge,
  Type,
  unsupportedType,
} from './format.js'
import { RdbInput, type Reading } from './input.js'
import { readValue } from './read-value.js'

const HEADER = new RegExp(`^${MAGIC}(\\d{4})$`)
const HEADER_SIZE = 9
const FIRST_OPCODE = 240
const LONGEST_QUOTED_KEY = 60
/** What a key costs besides its name and value. */
const ENTRY_BYTES = 32

export interface LoadOptions {
  /** Leaves out keys that had expired by this time. Not for data that a log or a primary goes on from. */
  skipExpiredAt?: number
}

/** Reads an RDB file from chunks into a keyspace of its own, which replaces the engine's only when it is whole. */
export class SnapshotLoader {
  readonly aux = new Map<string, string>()
  keys = 0
  expiredKeys = 0
  /** Whether the file has ended and its checksum is right. */
  done = false
  private readonly staged: ReturnType<Engine['keyspace']['stage']>
  private readonly input: RdbInput
  private readonly reading = this.readFile()
  private recordOffset = 0
  private key: string | undefined

  constructor(
    private readonly engine: Engine,
    private readonly options: LoadOptions = {},
  ) {
    this.staged = engine.keyspace.stage()
    this.input = new RdbInput(engine.memory.heapRoom)
  }

  /** How many bytes have been consumed. Once `done`, the size of the file. */
  get offset(): number {
    return this.input.offset
  }

  /** How much more data it may load. */
  get room(): number {
    return this.input.room
  }

  /** Takes over `chunk`. Bytes past the end of the file are ignored. Throws an `RdbError`. */
  push(chunk: Buffer): void {
    if (this.done || !this.input.feed(chunk)) return
    try {
      this.reading.next()
    } catch (error) {
      throw error instanceof RdbError ? this.locate(error) : error
    }
  }

  commit(): void {
    if (!this.done) throw this.locate(new RdbError('the file ends too soon'))
    this.staged.commit()
  }

  private *readFile(): Reading<void> {
    const version = checkHeader((yield* this.input.raw(HEADER_SIZE)).toString('latin1'))
    yield* this.readRecords()
    if (version >= FIRST_VERSION_WITH_CHECKSUM) {
      const expected = this.input.checksum()
      this.recordOffset = this.offset
      const stored = yield* this.input.raw(CHECKSUM_SIZE)
      // All zeros say that the writer had checksums switched off.
      if (!stored.equals(expected) && stored.some((byte) => byte !== 0)) {
        throw new RdbError('the checksum shows damage somewhere before')
      }
    }
    this.done = true
  }

  private *readRecords(): Reading<void> {
    const { input } = this
    let db = 0
    let expiresAt: number | undefined
    for (;;) {
      this.recordOffset = input.offset
      const type = input.tryByte() ?? (yield* input.byte())
      if (type < FIRST_OPCODE) {
        const key = (this.key = input.tryString() ?? (yield* input.string()))
        const text = type === Type.string ? input.tryStringValue() : undefined
        this.add(db, key, text ?? (yield* readValue(input, type, this.engine.settings)), expiresAt)
        expiresAt = this.key = undefined
      } else if (type === Opcode.expiresAtMs) expiresAt = input.tryTime() ?? (yield* input.time())
      else if (type === Opcode.expiresAtSeconds) expiresAt = (yield* input.raw(4)).readInt32LE() * 1000
      else if (type === Opcode.selectDb) db = this.checkDb(yield* input.length())
      else if (type === Opcode.aux) this.addAux(yield* input.string(), yield* input.string())
      else if (type === Opcode.library) this.addLibrary(yield* input.string())
      else if (type === Opcode.end) return
      else yield* skipHint(input, type)
    }
  }

  private add(db: number, key: string, value: Value, expiresAt: number | undefined): void {
    // Some old versions of Redis wrote empty collections.
    if (typeof value !== 'string' && value.isEmpty) return
    if (expiresAt !== undefined && expiresAt < (this.options.skipExpiredAt ?? -Infinity)) {
      this.expiredKeys++
      return
    }
    this.spend(stringBytes(key) + (typeof value === 'string' ? stringBytes(value) : value.bytes))
    if (!this.staged.add(db, key, value, expiresAt)) throw new RdbError('the key is repeated')
    this.keys++
  }

  private addLibrary(code: string): void {
    const { libraries } = this.staged
    const before = libraries.bytes
    try {
      this.engine.functions.load(code, libraries, { isAccepted: true })
    } catch (error) {
      if (!(error instanceof ReplyError)) throw error
      throw new RdbError(`a library of functions cannot be loaded: ${error.message.replace(/^ERR /, '')}`)
    }
    this.spend(libraries.bytes - before)
  }

  private addAux(name: string, value: string): void {
    this.spend(stringBytes(name) + stringBytes(value))
    this.aux.set(name, value)
  }

  private spend(bytes: number): void {
    if ((this.input.room -= ENTRY_BYTES + bytes) < 0) throw new RdbTooLarge()
  }

  private checkDb(db: number): number {
    const { length } = this.engine.keyspace.databases
    if (db >= length) throw new RdbError(`database ${db} is used, and the "databases" setting is ${length}`)
    return db
  }

  private locate(error: RdbError): RdbError {
    error.offset = this.recordOffset
    if (this.key !== undefined) error.message += ` (key ${quote(this.key.slice(0, LONGEST_QUOTED_KEY))})`
    return error
  }
}

/** Gives the version. */
function checkHeader(header: string): number {
  if (header.startsWith('VALKEY'))
    throw new RdbError("Valkey's own format, from version 9 on, is not supported")
  const digits = HEADER.exec(header)?.[1]
  if (digits === undefined) throw new RdbError('the file does not start as an RDB file does')
  const version = Number(digits)
  if (version < 1 || version > NEWEST_READ_VERSION) {
    throw new RdbError(`RDB version ${version} is not supported (1 to ${NEWEST_READ_VERSION} are)`)
  }
  return version
}

/** Table sizes and eviction statistics, which are no part of the data. */
function* skipHint(input: RdbInput, opcode: number): Reading<void> {
  if (opcode === Opcode.frequency) yield* input.byte()
  else if (opcode in HINT_LENGTHS)
    for (let left = HINT_LENGTHS[opcode]!; left > 0; left--) yield* input.length()
  else throw unsupportedType(opcode)
}

const HINT_LENGTHS: Record<number, number> = {
  [Opcode.idleSeconds]: 1,
  [Opcode.tableSizes]: 2,
  [Opcode.slotInfo]: 3,
}
