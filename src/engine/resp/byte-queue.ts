const EMPTY: Buffer = Buffer.alloc(0)

// Up to here, building a string in JavaScript beats the call into Node.
const LONGEST_BUILT_TEXT = 18
const LONGEST_LOOPED_SEARCH = 16
/** The arguments for `String.fromCharCode`, one list for each length. */
const CODES = Array.from({ length: LONGEST_BUILT_TEXT + 1 }, (_, length) => Array.from({ length }, () => 0))

/** A buffer up to this size is kept however little of it is in use. */
const LARGEST_IDLE_BUFFER = 256 * 1024

const CR = 13
const ZERO = 48
const MOST_PLAIN_DIGITS = 8

/** Bytes that arrived and are not yet parsed. However they are cut up, each is copied and searched O(1) times. */
export class ByteQueue {
  /** How many bytes were ever taken. */
  taken = 0
  private buffer = EMPTY
  private start = 0
  private end = 0
  private searched = 0

  get length(): number {
    return this.end - this.start
  }

  /** Keeps `chunk` without copying where it can, so the caller must not reuse it. */
  push(chunk: Buffer): void {
    const { length } = this
    if (length === 0) return this.adopt(chunk, chunk.length)
    if (this.end + chunk.length > this.buffer.length) {
      const grown = Buffer.allocUnsafe(2 * length + chunk.length)
      this.adopt(grown, this.buffer.copy(grown, 0, this.start, this.end))
    }
    this.end += chunk.copy(this.buffer, this.end)
  }

  at(offset: number): number {
    return this.buffer[this.start + offset]!
  }

  /** The offset of the first `byte`, or -1. Goes on where the last search since a `skip` ended. */
  find(byte: number): number {
    const { buffer, start, end } = this
    let position = start + this.searched
    const loopEnd = Math.min(end, position + LONGEST_LOOPED_SEARCH)
    for (; position < loopEnd; position++) if (buffer[position] === byte) return position - start
    const found = buffer.subarray(position, end).indexOf(byte)
    this.searched = (found < 0 ? end : position + found) - start
    return found < 0 ? -1 : this.searched
  }

  /** A string of its own, never a slice that would keep a larger one alive. */
  text(from: number, to: number): string {
    const { buffer, start } = this
    if (to - from > LONGEST_BUILT_TEXT) return buffer.toString('latin1', start + from, start + to)
    const codes = CODES[to - from]!
    for (let index = 0; index < codes.length; index++) codes[index] = buffer[start + from + index]!
    return String.fromCharCode.apply(null, codes)
  }

  /** Takes a whole line of `marker` and a plain number above 0, such as `$12`. For any other it gives 0 and takes nothing. */
  takePlainHeader(marker: number): number {
    const { buffer, start } = this
    const last = Math.min(this.end - 2, start + 1 + MOST_PLAIN_DIGITS)
    if (last < start + 2 || buffer[start] !== marker || buffer[start + 1] === ZERO) return 0
    let value = 0
    let position = start + 1
    for (; position < last; position++) {
      const digit = buffer[position]! - ZERO
      if (digit < 0 || digit > 9) break
      value = value * 10 + digit
    }
    if (value === 0 || buffer[position] !== CR) return 0
    this.skip(position + 2 - start)
    return value
  }

  skip(count: number): void {
    this.start += count
    this.taken += count
    this.searched = 0
    if (this.start === this.end) this.adopt(EMPTY, 0)
  }

  /** Lets go of a large buffer of which little is left. */
  trim(): void {
    const { buffer, length } = this
    if (buffer.length > LARGEST_IDLE_BUFFER && length < buffer.length / 4)
      this.adopt(Buffer.from(buffer.subarray(this.start, this.end)), length)
  }

  takeRest(): Buffer {
    const rest = this.buffer.subarray(this.start, this.end)
    this.skip(rest.length)
    return rest
  }

  private adopt(buffer: Buffer, end: number): void {
    this.buffer = buffer
    this.start = 0
    this.end = end
  }
}
