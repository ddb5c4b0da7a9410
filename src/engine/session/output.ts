import type { Sink } from '../resp/encoder.js'
import type { OutputLimit } from '../settings/output-limits.js'
import type { Transport } from './transport.js'

const PIECE_BYTES = 64 * 1024

/** Output that was taken from a session together, and is written together. */
export interface Parcel {
  readonly pieces: (string | Buffer)[]
  readonly bytes: number
}

/** The bytes on their way to one client: being gathered, held back for the log, or in the transport. */
export class Output implements Sink {
  private current = ''
  private pieces: (string | Buffer)[] = []
  private gatheredBytes = 0
  private heldBytes = 0
  private transportBytes = 0
  private overSoftLimitSince: number | undefined

  constructor(private readonly transport: Transport) {}

  /** All that the client has yet to read, as of the last write or `refresh`. */
  get backlog(): number {
    return this.gatheredBytes + this.heldBytes + this.transportBytes
  }

  get isAllWritten(): boolean {
    return this.gatheredBytes + this.heldBytes === 0
  }

  append(bytes: string): void {
    if (this.current.length + bytes.length > PIECE_BYTES) this.setPieceAside()
    this.current += bytes
    this.gatheredBytes += bytes.length
  }

  take(): Parcel {
    this.endPiece()
    const parcel = { pieces: this.pieces, bytes: this.gatheredBytes }
    this.heldBytes += this.gatheredBytes
    this.pieces = []
    this.gatheredBytes = 0
    return parcel
  }

  write({ pieces, bytes }: Parcel): void {
    this.heldBytes -= bytes
    for (let index = 0; index < pieces.length; index++) {
      this.transport.write(pieces[index]!)
      // Writing flattens a piece into a copy of all it refers to, which must not pile up.
      pieces[index] = ''
    }
    this.refresh()
  }

  refresh(): void {
    this.transportBytes = this.transport.bufferedBytes()
  }

  exceeds({ hard, soft, softSeconds }: OutputLimit, now: number): boolean {
    if (hard > 0 && this.backlog >= hard) return true
    if (soft > 0 && this.backlog >= soft) return now - (this.overSoftLimitSince ??= now) > softSeconds * 1000
    this.overSoftLimitSince = undefined
    return false
  }

  // Joined text takes some 64 bytes of heap for each part until it is written, which a long reply cannot afford.
  // A piece past the usual size is one stored value, and takes none.
  private setPieceAside(): void {
    const { current } = this
    if (current !== '')
      this.pieces.push(current.length > PIECE_BYTES ? current : Buffer.from(current, 'latin1'))
    this.current = ''
  }

  private endPiece(): void {
    if (this.current !== '') this.pieces.push(this.current)
    this.current = ''
  }
}
