import { refusal } from './handshake.js'

export const MARK_LENGTH = 40
/** Where a snapshot from this server says how much memory its data takes. */
export const DATA_SIZE_FIELD = 'holdfast-data-bytes'

/** Finds the end of a snapshot on the wire. The header gives its length, or else a mark that will follow it. */
export class SnapshotReceiver {
  private readonly mark: Buffer | undefined
  private remaining = 0
  /** The last bytes so far, kept back because they may be the mark. */
  private tail: Buffer = Buffer.alloc(0)

  constructor(
    header: string,
    private readonly take: (bytes: Buffer) => void,
  ) {
    const [, mark, length] = /^\$(?:EOF:(.{40})|(\d{1,16}))$/.exec(header) ?? []
    if (mark !== undefined) this.mark = Buffer.from(mark, 'latin1')
    else if (length !== undefined) this.remaining = Number(length)
    else throw refusal('the request for a snapshot', header)
  }

  /** Once the snapshot is whole, gives the bytes that came after it. */
  push(chunk: Buffer): Buffer | undefined {
    if (this.mark === undefined) {
      const part = chunk.subarray(0, this.remaining)
      this.take(part)
      this.remaining -= part.length
      return this.remaining === 0 ? chunk.subarray(part.length) : undefined
    }
    const bytes = Buffer.concat([this.tail, chunk])
    this.take(bytes.subarray(0, Math.max(0, bytes.length - MARK_LENGTH)))
    this.tail = bytes.subarray(-MARK_LENGTH)
    // The primary sends nothing after the mark until it is acknowledged.
    return this.tail.equals(this.mark) ? Buffer.alloc(0) : undefined
  }
}
