const PAGE_BYTES = 128

/** What the pages of a buffer held before they first changed. */
export class PageImages {
  private readonly images = new Map<number, string>()
  private whole: Buffer | undefined = undefined

  constructor(readonly buffer: Buffer) {}

  /** Comes before any change to the bytes from `start` up to `end`. */
  keep(start: number, end: number): void {
    if (this.whole) return
    for (let at = start - (start % PAGE_BYTES); at < end; at += PAGE_BYTES) {
      if (!this.images.has(at)) this.images.set(at, this.buffer.toString('latin1', at, at + PAGE_BYTES))
    }
  }

  /** As `keep` for all bytes, in one step. */
  keepAll(): void {
    this.whole ??= Buffer.from(this.buffer)
  }

  rollBack(): void {
    // The pages come second: they were saved before the whole was.
    this.whole?.copy(this.buffer)
    for (const [at, image] of this.images) this.buffer.write(image, at, 'latin1')
  }
}
