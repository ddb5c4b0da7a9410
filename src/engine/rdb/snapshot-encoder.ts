import type { Engine } from '../engine.js'
import { writeLibraries } from '../functions/payload.js'
import type { Retainer } from '../keyspace/memory.js'
import type { Snapshot } from '../keyspace/snapshot.js'
import type { Value } from '../keyspace/value.js'
import { contentOf } from '../structures/mutable-string.js'
import { REDIS_VERSION } from '../version.js'
import { Crc64 } from './crc64.js'
import { FIELD_EXPIRY_VERSION, MAGIC, Opcode, Type, WRITTEN_VERSION } from './format.js'
import { RdbOutput } from './output.js'
import { rdbCompression } from './settings.js'
import { capture, finish, type Capture, type Writing } from './write-value.js'

const KEYS_PER_STEP = 8
const LARGE_VALUE_BYTES = 256 * 1024
const LONGEST_SLICE = 1024 * 1024

interface Entry {
  db: number
  key: string
  expiresAt: number | undefined
}

/**
 * The RDB file of the data as it is at construction, to be pulled slice by slice while writes go on.
 *
 * The keyspace hands over each entry once: when the walk reaches it, or just before a write changes it. A small one
 * is encoded there and then. A large one is captured, and encoded over many slices into an output of its own, so
 * that the entries which come in meanwhile do not land in the middle of it.
 */
export class SnapshotEncoder implements Retainer {
  /** The size of the large values that are captured and not yet encoded. */
  capturedBytes = 0
  private readonly walk: Snapshot
  private readonly output: RdbOutput
  private readonly largeOutput: RdbOutput
  private readonly largeEntries: Writing[] = []
  private largeEntry: Writing | undefined
  /** Taken from the outputs, in the order of the file. */
  private readonly ready: Buffer[] = []
  private readonly crc = new Crc64()
  /** Each database's count of keys and of expiring keys, until that is written. It lets Redis size its tables. */
  private readonly tableSizes: (number[] | undefined)[]
  /** What `output` last selected, unless a large entry comes before its next key. */
  private selectedDb: number | undefined
  private state: 'walking' | 'walked' | 'encoded' | 'ended' = 'walking'

  constructor(
    private readonly engine: Engine,
    options: { aux?: Record<string, string> } = {},
  ) {
    const compression = engine.settings.get(rdbCompression)
    this.output = new RdbOutput(compression)
    this.largeOutput = new RdbOutput(compression)
    this.tableSizes = engine.keyspace.databases.map((db) => [db.size, db.volatileSize])
    const hasFieldDeadlines = engine.keyspace.databases.some((db) => db.table.volatileHashes)
    this.writeHeader(hasFieldDeadlines ? FIELD_EXPIRY_VERSION : WRITTEN_VERSION, {
      'redis-ver': REDIS_VERSION,
      'redis-bits': '64',
      ctime: String(Math.floor(engine.clock.now() / 1000)),
      ...options.aux,
    })
    writeLibraries(this.output, engine.keyspace.libraries)
    this.walk = engine.keyspace.snapshot((db, key, value, expiresAt) =>
      this.add({ db, key, expiresAt }, value),
    )
  }

  /** What has been encoded, mostly because writes forced it out, and not read yet. */
  get bufferedBytes(): number {
    return this.ready.reduce((sum, chunk) => sum + chunk.length, this.output.size)
  }

  /** The size of the databases that were flushed before the walk was through with them. */
  get flushedBytes(): number {
    return this.walk.flushedBytes(this.engine.keyspace.databases)
  }

  /** At most: a captured value may still be stored. */
  get retainedBytes(): number {
    return this.flushedBytes + this.capturedBytes
  }

  /** Encodes all that is left, into buffers outside the heap. */
  release(): void {
    while (this.state === 'walking' || this.state === 'walked') this.encodeMore()
    this.engine.memory.retainers.delete(this)
  }

  /** The next slice, or `undefined` once the file is whole. */
  read(): Buffer | undefined {
    while (this.ready.length === 0) {
      if (this.state === 'ended') return undefined
      if (this.state === 'encoded') {
        this.cancel()
        return this.crc.digest()
      }
      this.encodeMore()
    }
    const chunk = this.ready.shift()!
    if (chunk.length > LONGEST_SLICE) this.ready.unshift(chunk.subarray(LONGEST_SLICE))
    const slice = chunk.subarray(0, LONGEST_SLICE)
    this.crc.update(slice)
    return slice
  }

  cancel(): void {
    this.state = 'ended'
    this.ready.length = 0
    this.walk.cancel()
    this.engine.memory.retainers.delete(this)
  }

  private encodeMore(): void {
    if (this.largeEntry) this.continueLargeEntry(this.largeEntry)
    else this.continueWalk()
  }

  private continueWalk(): void {
    while (this.state === 'walking' && !this.output.holdsSlice && this.largeEntries.length === 0) {
      if (this.walk.step(KEYS_PER_STEP)) this.state = 'walked'
    }
    this.largeEntry = this.largeEntries.shift()
    if (this.largeEntry) this.selectedDb = undefined
    else if (this.state === 'walked') {
      this.output.byte(Opcode.end)
      this.state = 'encoded'
    }
    for (const chunk of this.output.take()) this.ready.push(chunk)
  }

  private continueLargeEntry(writing: Writing): void {
    if (writing.next().done) this.largeEntry = undefined
    for (const chunk of this.largeOutput.take()) this.ready.push(chunk)
  }

  private add(entry: Entry, value: Value): void {
    const { output } = this
    const isString = typeof value === 'string' || value.type === 'string'
    if (!isString && value.bytes > LARGE_VALUE_BYTES) {
      this.largeEntries.push(this.writeLargeEntry(entry, capture(value), value.bytes))
      this.capturedBytes += value.bytes
      return
    }
    if (entry.db !== this.selectedDb) this.writeSelect(output, (this.selectedDb = entry.db))
    if (isString) {
      writeKey(output, entry, Type.string)
      output.string(contentOf(value))
    } else {
      const captured = capture(value)
      writeKey(output, entry, captured.type)
      finish(captured.write(output))
    }
  }

  private *writeLargeEntry(entry: Entry, captured: Capture, bytes: number): Writing {
    this.writeSelect(this.largeOutput, entry.db)
    writeKey(this.largeOutput, entry, captured.type)
    yield* captured.write(this.largeOutput)
    this.capturedBytes -= bytes
  }

  private writeHeader(version: number, aux: Record<string, string>): void {
    this.output.raw(Buffer.from(MAGIC + String(version).padStart(4, '0')))
    for (const [name, value] of Object.entries(aux)) {
      this.output.byte(Opcode.aux)
      this.output.string(name)
      this.output.string(value)
    }
  }

  private writeSelect(output: RdbOutput, db: number): void {
    output.byte(Opcode.selectDb)
    output.length(db)
    const sizes = this.tableSizes[db]
    if (sizes === undefined) return
    this.tableSizes[db] = undefined
    output.byte(Opcode.tableSizes)
    for (const size of sizes) output.length(size)
  }
}

function writeKey(output: RdbOutput, { key, expiresAt }: Entry, type: number): void {
  if (expiresAt !== undefined) {
    output.byte(Opcode.expiresAtMs)
    output.time(expiresAt)
  }
  output.byte(type)
  output.string(key)
}
