import { OFF_HEAP_WEIGHT } from '../../engine/keyspace/budget.js'

/** A point-in-time RDB, read piece by piece. */
export interface SnapshotSource {
  read(): Buffer | undefined
  /** What writes have forced out, and has not been read yet. */
  readonly bufferedBytes: number
  /** The size of the large values that it has captured, and not yet encoded. */
  readonly capturedBytes: number
  /** The size of the flushed databases that it keeps alive. */
  readonly flushedBytes: number
  cancel(): void
}

const PIECE_SIZE = 64 * 1024
/** A captured value shares its items with the live one, and takes only a reference for each. */
const CAPTURE_WEIGHT = 0.25

/**
 * Frames a snapshot for the wire. With a `mark`, it is sent as it is made and the mark ends it. A peer that knows no
 * marks needs the length first, so for it the whole snapshot is gathered before.
 */
export class SnapshotSender {
  private readonly ready: Buffer[] = []
  private gathered: Buffer[] = []
  private gatheredBytes = 0
  private isRead = false
  /** How much of the source's figures is the value at hand, and not something that writes forced out. */
  private readonly atHand = { buffered: 0, captured: 0 }

  constructor(
    private readonly source: SnapshotSource,
    private readonly mark: string | undefined,
  ) {
    if (mark !== undefined) this.ready.push(Buffer.from(`$EOF:${mark}\r\n`))
  }

  get isGathering(): boolean {
    return this.mark === undefined && !this.isRead
  }

  /** The memory that this transfer holds beyond the value at hand. */
  get heldBytes(): number {
    return this.source.bufferedBytes - this.atHand.buffered + this.gatheredBytes
  }

  /** What it counts for in the memory budget, with or without the value at hand. */
  weight(isWhole: boolean): number {
    const { source, atHand } = this
    const bytes = this.heldBytes + (isWhole ? atHand.buffered : 0)
    const captured = source.capturedBytes - (isWhole ? 0 : atHand.captured)
    return bytes * OFF_HEAP_WEIGHT + captured * CAPTURE_WEIGHT + source.flushedBytes
  }

  /** Does about a millisecond of work. Gives the next bytes, which may be none, or `undefined` after the last. */
  next(): string | undefined {
    if (this.ready.length === 0 && !this.isRead) this.read()
    const chunk = this.ready.shift()
    if (chunk === undefined) return this.isRead ? undefined : ''
    if (chunk.length > PIECE_SIZE) this.ready.unshift(chunk.subarray(PIECE_SIZE))
    if (this.isRead) this.gatheredBytes = Math.max(0, this.gatheredBytes - Math.min(chunk.length, PIECE_SIZE))
    return chunk.toString('latin1', 0, PIECE_SIZE)
  }

  cancel(): void {
    this.source.cancel()
  }

  private read(): void {
    const { source, atHand } = this
    const { bufferedBytes, capturedBytes } = source
    const chunk = source.read()
    atHand.buffered = Math.max(0, atHand.buffered + source.bufferedBytes - bufferedBytes)
    atHand.captured = Math.max(0, atHand.captured + source.capturedBytes - capturedBytes)
    this.isRead = chunk === undefined
    if (this.mark !== undefined) this.ready.push(chunk ?? Buffer.from(this.mark))
    else if (chunk) {
      this.gathered.push(chunk)
      this.gatheredBytes += chunk.length
    } else {
      this.ready.push(Buffer.from(`$${this.gatheredBytes}\r\n`))
      for (const each of this.gathered) this.ready.push(each)
      this.gathered = []
    }
  }
}
