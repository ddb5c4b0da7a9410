const BLOCK_SIZE = 16 * 1024

/** The latest bytes of the replication stream. It takes memory as it fills, and gives it back in whole blocks. */
export class Backlog {
  private readonly blocks: Buffer[] = []
  /** Bytes used in the last block. */
  private filled = BLOCK_SIZE

  constructor(private capacity: number) {}

  /** At least the capacity, once that much has been appended, unless memory ran short. */
  get length(): number {
    return (this.blocks.length - 1) * BLOCK_SIZE + this.filled
  }

  append(bytes: string): void {
    for (let taken = 0; taken < bytes.length;) {
      if (this.filled === BLOCK_SIZE) {
        this.blocks.push(this.dropOldest() ?? Buffer.allocUnsafeSlow(BLOCK_SIZE))
        this.filled = 0
      }
      const part = bytes.slice(taken, taken + BLOCK_SIZE - this.filled)
      this.blocks.at(-1)!.write(part, this.filled, 'latin1')
      this.filled += part.length
      taken += part.length
    }
  }

  /** The last `count` bytes, in pieces. */
  *tail(count: number): Generator<string> {
    const start = this.length - count
    for (let index = Math.floor(start / BLOCK_SIZE); index < this.blocks.length; index++) {
      const end = index === this.blocks.length - 1 ? this.filled : BLOCK_SIZE
      yield this.blocks[index]!.toString('latin1', Math.max(0, start - index * BLOCK_SIZE), end)
    }
  }

  /** What it holds beyond the block that is being filled. */
  get spareBytes(): number {
    return Math.max(0, this.blocks.length - 1) * BLOCK_SIZE
  }

  dropOlderHalf(): void {
    this.blocks.splice(0, this.blocks.length >> 1)
  }

  resize(capacity: number): void {
    this.capacity = capacity
    while (this.dropOldest());
  }

  private dropOldest(): Buffer | undefined {
    const canSpare = this.blocks.length > 1 && this.length - BLOCK_SIZE >= this.capacity
    return canSpare ? this.blocks.shift() : undefined
  }
}
