import { constants } from 'node:buffer'

const STAR = 0x2a
const DOLLAR = 0x24
const HASH = 0x23
const CR = 0x0d
const LF = 0x0a
const ZERO = 0x30
const MOST_DIGITS = 10
const LONGEST_ANNOTATION = 1024

export class LogDamage extends Error {
  constructor(
    /** The first byte that cannot be right. */
    readonly offset: number,
    expected: string,
  ) {
    super(`expected ${expected}`)
  }
}

/**
 * Reads the commands of an append-only file from chunks. Unlike a client's input, a log holds only arrays of bulk
 * strings and `#` annotations, and anything else is damage, so this is stricter than the request parser.
 */
export class LogParser {
  /** Where the last whole record ends. */
  recordEnd: number
  private buffer: Buffer = Buffer.alloc(0)
  private position = 0
  private arrived: Buffer[] = []
  /** How much of a long argument has not arrived. It is gathered first, so that it is copied once. */
  private missing = 0
  private argv: string[] = []
  private argumentCount = 0

  constructor(private bufferOffset = 0) {
    this.recordEnd = bufferOffset
  }

  /** Where the first argument that is not whole starts. */
  get offset(): number {
    return this.bufferOffset + this.position
  }

  /** How many arguments of the command that is being read follow the one at `offset`. */
  get laterArguments(): number {
    return Math.max(0, this.argumentCount - this.argv.length - 1)
  }

  feed(chunk: Buffer): void {
    this.arrived.push(chunk)
    if ((this.missing -= chunk.length) > 0) return
    const rest = this.buffer.subarray(this.position)
    this.buffer =
      rest.length === 0 && this.arrived.length === 1 ? chunk : Buffer.concat([rest, ...this.arrived])
    this.bufferOffset += this.position
    this.position = this.missing = 0
    this.arrived = []
  }

  /** The next command, or `undefined` until more has been fed. Throws `LogDamage`. */
  next(): string[] | undefined {
    if (this.missing > 0) return undefined
    if (this.argumentCount === 0) {
      while (this.buffer[this.position] === HASH) if (!this.skipAnnotation()) return undefined
      const start = this.offset
      const count = this.readHeader(STAR)
      if (count === undefined) return undefined
      if (count === 0) throw new LogDamage(start, 'a command with a name')
      this.argumentCount = count
    }
    while (this.argv.length < this.argumentCount) if (!this.readArgument()) return undefined
    const { argv } = this
    this.argv = []
    this.argumentCount = 0
    this.recordEnd = this.offset
    return argv
  }

  private skipAnnotation(): boolean {
    const line = this.buffer.subarray(this.position, this.position + LONGEST_ANNOTATION)
    const end = line.indexOf(LF)
    if (end < 0 && line.length === LONGEST_ANNOTATION)
      throw this.damage(this.position + line.length, 'a line break')
    if (end < 0) return false
    this.position += end + 1
    this.recordEnd = this.offset
    return true
  }

  private readArgument(): boolean {
    const start = this.position
    const length = this.readHeader(DOLLAR)
    if (length === undefined) return false
    if (length > constants.MAX_STRING_LENGTH) throw this.damage(start, 'an argument under 512 MB')
    const end = this.position + length
    if (!this.holdsLineBreak(end)) {
      this.missing = end + 2 - this.buffer.length
      this.position = start
      return false
    }
    this.argv.push(this.buffer.toString('latin1', this.position, end))
    this.position = end + 2
    return true
  }

  private readHeader(marker: number): number | undefined {
    const { buffer, position } = this
    if (position === buffer.length) return undefined
    if (buffer[position] !== marker) throw this.damage(position, `"${String.fromCharCode(marker)}"`)
    let value = 0
    let at = position + 1
    for (; at < buffer.length && at <= position + MOST_DIGITS; at++) {
      const digit = buffer[at]! - ZERO
      if (digit < 0 || digit > 9) break
      value = value * 10 + digit
    }
    if (at === position + 1 && at < buffer.length) throw this.damage(at, 'a length')
    if (!this.holdsLineBreak(at)) return undefined
    this.position = at + 2
    return value
  }

  private holdsLineBreak(at: number): boolean {
    const { buffer } = this
    if (at + 2 > buffer.length) return false
    if (buffer[at] === CR && buffer[at + 1] === LF) return true
    throw this.damage(buffer[at] === CR ? at + 1 : at, 'a line break')
  }

  private damage(at: number, expected: string): LogDamage {
    return new LogDamage(this.bufferOffset + at, expected)
  }
}
