import { RequestParser } from '../../engine/resp/request-parser.js'

export interface StreamTarget {
  /** Runs one command, or one whole transaction. */
  apply(commands: readonly string[][]): void
  /** Takes the very bytes of what has been applied. */
  record(bytes: string): void
  acknowledge(): void
}

/**
 * Reads a primary's stream. A transaction is neither applied nor counted before its EXEC, so a cut at any byte leaves
 * data and offset at a point from which the stream can be taken up again.
 */
export class StreamReader {
  private readonly parser = new RequestParser()
  private unrecorded: Buffer[] = []
  private recordedCount = 0
  private appliedCount = 0
  private transaction: string[][] | undefined

  constructor(private readonly target: StreamTarget) {}

  push(chunk: Buffer): void {
    this.unrecorded.push(chunk)
    this.parser.push(chunk)
    try {
      for (let argv = this.parser.next(); argv; argv = this.parser.next()) this.read(argv)
    } finally {
      this.record()
    }
  }

  private read(argv: string[]): void {
    const name = argv[0]?.toUpperCase()
    if (name === 'MULTI') this.transaction = []
    if (name === 'REPLCONF') {
      this.record()
      if (argv[1]?.toUpperCase() === 'GETACK') this.target.acknowledge()
    } else if (this.transaction) {
      if (name !== undefined) this.transaction.push(argv)
      if (name === 'EXEC') {
        this.target.apply(this.transaction)
        this.transaction = undefined
      }
    } else if (name !== undefined) this.target.apply([argv])
    if (this.transaction === undefined) this.appliedCount = this.parser.consumed
  }

  private record(): void {
    const count = this.appliedCount - this.recordedCount
    if (count === 0) return
    const bytes = this.unrecorded.length === 1 ? this.unrecorded[0]! : Buffer.concat(this.unrecorded)
    this.unrecorded = count < bytes.length ? [bytes.subarray(count)] : []
    this.recordedCount = this.appliedCount
    // In pieces, because a transaction can be longer than a string.
    for (let start = 0; start < count; start += 2 ** 20) {
      this.target.record(bytes.toString('latin1', start, Math.min(count, start + 2 ** 20)))
    }
  }
}
