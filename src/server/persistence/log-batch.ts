import type { LogFile } from './log-file.js'

// Text is turned into bytes in pieces, because a batch may be longer than a string can be.
const LONGEST_TEXT = 1024 * 1024

/** The commands that go to the disk together, and those who wait for them. */
export class LogBatch {
  hold: { release(): void; abort(): void } | undefined
  isSealed = false
  private text = ''
  private chunks: Buffer[] = []
  private chunksSize = 0
  private readonly waiters: { resolve(): void; reject(error: Error): void }[] = []

  constructor(readonly file: LogFile) {}

  get size(): number {
    return this.chunksSize + this.text.length
  }

  get isAwaited(): boolean {
    return this.waiters.length > 0
  }

  add(argv: readonly string[]): void {
    this.text += `*${argv.length}\r\n`
    for (const argument of argv) {
      this.text += `$${argument.length}\r\n`
      if (this.text.length + argument.length > LONGEST_TEXT) {
        this.addChunk(this.text)
        this.addChunk(argument)
        this.text = '\r\n'
      } else this.text += `${argument}\r\n`
    }
  }

  whenSynced(): Promise<void> {
    return new Promise((resolve, reject) => this.waiters.push({ resolve, reject }))
  }

  /** Hands the bytes to the file, once. */
  seal(): void {
    this.isSealed = true
    this.addChunk(this.text)
    this.text = ''
    for (const chunk of this.chunks.splice(0)) this.file.add(chunk)
  }

  succeed(): void {
    for (const waiter of this.waiters) waiter.resolve()
    this.hold?.release()
  }

  /** The writes have run but are not safe, so neither "OK" nor an error would be true: their clients are cut off. */
  fail(error: Error): void {
    for (const waiter of this.waiters.splice(0)) waiter.reject(error)
    const { hold } = this
    this.hold = undefined
    hold?.abort()
  }

  private addChunk(text: string): void {
    if (text === '') return
    this.chunks.push(Buffer.from(text, 'latin1'))
    this.chunksSize += text.length
  }
}
