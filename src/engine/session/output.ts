import { OFF_HEAP_WEIGHT } from '../keyspace/budget.js'
import type { Sink } from '../resp/encoder.js'
import type { OutputLimit } from '../settings/output-limits.js'
import { Packer } from './packer.js'
import type { Transport } from './transport.js'

/** What joined text takes of the heap for each part, until it is written. */
const PART_BYTES = 64
/** Text that takes more of the heap than this moves into a `Buffer`. */
const MOST_TEXT_BYTES = 128 * 1024
const BYTES_BETWEEN_WEIGHINGS = 8 * 1024
/** A transport that holds this much is full, and will say when it has drained. */
const FULL_TRANSPORT_BYTES = 64 * 1024
/** The most heap that a byte of text takes in a transport: a reply of four bytes, written alone. */
const MOST_HEAP_PER_BYTE = 48
const WRITE_BYTES = 96

/** Thrown by `append` when the budget has no room, to stop a reply that may be far from its end. */
export class OutputRefused extends Error {}

/** Output that was taken from a session together, and is written together. */
export interface Parcel {
  readonly pieces: (string | Buffer)[]
  readonly bytes: number
  readonly heapBytes: number
}

/** The bytes on their way to one client: being gathered, held back for the log, or in the transport. */
export class Output implements Sink {
  private text = ''
  private pieces: (string | Buffer)[] = []
  private packedBytes = 0
  private heldBytes = 0
  private transportBytes = 0
  /** What text takes of the heap in each of the three places. */
  private gatheredHeap = 0
  private heldHeap = 0
  private transportHeap = 0
  private weighAt = BYTES_BETWEEN_WEIGHINGS
  /** There while the transport is full. */
  private packer: Packer | undefined
  private overSoftLimitSince: number | undefined

  constructor(
    private readonly transport: Transport,
    /** Asked now and then as the output grows. */
    private readonly fitsBudget: () => boolean,
  ) {}

  get gatheredBytes(): number {
    return this.packedBytes + this.text.length
  }

  /** All that the client has yet to read, as of the last write or `refresh`. */
  get backlog(): number {
    return this.gatheredBytes + this.heldBytes + this.transportBytes
  }

  get weight(): number {
    return Math.floor(this.backlog * OFF_HEAP_WEIGHT) + this.gatheredHeap + this.heldHeap + this.transportHeap
  }

  get isAllWritten(): boolean {
    return this.gatheredBytes + this.heldBytes === 0
  }

  append(bytes: string): void {
    if ((this.gatheredHeap += bytes.length + PART_BYTES) > this.weighAt) this.appendWeighed(bytes)
    else this.text += bytes
  }

  /** For bytes too many to be joined to others. They are weighed before they are copied. */
  appendApart(bytes: string | Buffer): void {
    this.pack()
    this.packedBytes += bytes.length
    if (!this.fitsBudget()) {
      this.packedBytes -= bytes.length
      throw new OutputRefused()
    }
    this.pieces.push(typeof bytes === 'string' ? Buffer.from(bytes, 'latin1') : bytes)
  }

  /** Moves the gathered text off the heap. */
  pack(): void {
    if (this.text !== '') this.pieces.push(Buffer.from(this.text, 'latin1'))
    this.packedBytes += this.text.length
    this.clearText()
  }

  /** Takes back all that was gathered after the first `length` bytes. */
  truncate(length: number): void {
    this.pack()
    while (this.packedBytes > length) {
      const piece = this.pieces.pop() as Buffer
      this.packedBytes -= piece.length
      if (this.packedBytes >= length) continue
      this.pieces.push(piece.subarray(0, length - this.packedBytes))
      this.packedBytes = length
    }
  }

  take(): Parcel {
    if (this.text !== '') this.pieces.push(this.text)
    const parcel = { pieces: this.pieces, bytes: this.gatheredBytes, heapBytes: this.gatheredHeap }
    this.heldBytes += this.gatheredBytes
    this.heldHeap += this.gatheredHeap
    this.pieces = []
    this.packedBytes = 0
    this.clearText()
    return parcel
  }

  write({ pieces, bytes, heapBytes }: Parcel): void {
    this.heldBytes -= bytes
    this.heldHeap -= heapBytes
    if (this.transportBytes >= FULL_TRANSPORT_BYTES) {
      this.packer ??= new Packer((block) => this.transport.write(block))
      for (const piece of pieces) this.packer.add(piece)
    } else {
      for (let index = 0; index < pieces.length; index++) this.transport.write(pieces[index]!)
      this.transportHeap += heapBytes + WRITE_BYTES
    }
    this.refresh()
  }

  /** Asks the transport what it still holds, and gives it what has waited for it to drain. */
  refresh(): void {
    if (this.packer !== undefined && this.transport.bufferedBytes() < FULL_TRANSPORT_BYTES) this.flush()
    this.transportBytes = this.transport.bufferedBytes() + (this.packer?.length ?? 0)
    this.transportHeap = Math.min(this.transportHeap, this.transportBytes * MOST_HEAP_PER_BYTE)
  }

  /** Gives the transport all that was written, however full it is. */
  flush(): void {
    const { packer } = this
    this.packer = undefined
    packer?.flush()
  }

  exceeds({ hard, soft, softSeconds }: OutputLimit, now: number): boolean {
    if (hard > 0 && this.backlog >= hard) return true
    if (soft > 0 && this.backlog >= soft) return now - (this.overSoftLimitSince ??= now) > softSeconds * 1000
    this.overSoftLimitSince = undefined
    return false
  }

  private appendWeighed(bytes: string): void {
    if (bytes.length > MOST_TEXT_BYTES) return this.appendApart(bytes)
    this.text += bytes
    if (this.gatheredHeap > MOST_TEXT_BYTES) this.pack()
    else this.weighAt = this.gatheredHeap + BYTES_BETWEEN_WEIGHINGS
    if (!this.fitsBudget()) throw new OutputRefused()
  }

  private clearText(): void {
    this.text = ''
    this.gatheredHeap = 0
    this.weighAt = BYTES_BETWEEN_WEIGHINGS
  }
}
