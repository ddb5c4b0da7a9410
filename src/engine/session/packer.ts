const BLOCK_BYTES = 16 * 1024
const EMPTY = Buffer.alloc(0)

/** Joins small writes into blocks outside the heap, where each would take many times its length while it waits. */
export class Packer {
  private block = EMPTY
  private start = 0
  private end = 0

  constructor(private readonly emit: (bytes: Buffer) => void) {}

  /** What has been added and not yet emitted. */
  get length(): number {
    return this.end - this.start
  }

  add(bytes: string | Buffer): void {
    if (this.end + bytes.length > this.block.length) {
      this.flush()
      if (bytes.length > BLOCK_BYTES / 4)
        return this.emit(typeof bytes === 'string' ? Buffer.from(bytes, 'latin1') : bytes)
      this.block = Buffer.allocUnsafeSlow(BLOCK_BYTES)
      this.start = this.end = 0
    }
    this.end +=
      typeof bytes === 'string'
        ? this.block.write(bytes, this.end, 'latin1')
        : bytes.copy(this.block, this.end)
  }

  flush(): void {
    if (this.length === 0) return
    const bytes = this.block.subarray(this.start, this.end)
    this.start = this.end
    this.emit(bytes)
  }
}
