import { constants } from 'node:buffer'
import { parseInteger } from '../numbers/integers.js'
import { ByteQueue } from './byte-queue.js'
import { splitArguments } from './split-arguments.js'

/** Input that is not RESP. The stream cannot be read any further. */
export class ProtocolError extends Error {}

/** Read at each use, so the answers may change between requests. */
export interface RequestLimits {
  readonly longestBulk: number
  readonly isAuthenticated: boolean
}

const NO_LIMITS: RequestLimits = { longestBulk: Infinity, isAuthenticated: true }

const { MAX_STRING_LENGTH } = constants
const LONGEST_LINE = 64 * 1024
/** Redis takes 2^31 - 1, but V8 ends the process long before an array is that long. */
const MOST_ARGUMENTS = 2 ** 24
/** Room for more is made as they come, since a count may be a lie. */
const MOST_RESERVED_ARGUMENTS = 64
const MOST_UNAUTHENTICATED_ARGUMENTS = 10
const LONGEST_UNAUTHENTICATED_BULK = 16 * 1024

const CR = 13
const LF = 10
const STAR = 42
const DOLLAR = 36
const UNREAD = -1

/** Reads requests, as arrays of bulk strings or as inline commands, from bytes cut up in any way. */
export class RequestParser {
  /** How many bytes the requests returned so far took up. */
  consumed = 0
  private readonly input = new ByteQueue()
  private unfinished: string[] | undefined
  private filled = 0
  private argumentCount = 0
  private bulkLength = UNREAD

  constructor(private readonly limits = NO_LIMITS) {}

  /** Bytes received and not yet returned as a request. */
  get pendingBytes(): number {
    return this.input.taken + this.input.length - this.consumed
  }

  push(chunk: Buffer): void {
    this.input.push(chunk)
  }

  /** The next whole request, which is empty for a blank line, or `undefined` until more bytes come. */
  next(): string[] | undefined {
    const request = this.read()
    if (request !== undefined) this.consumed = this.input.taken
    return request
  }

  private read(): string[] | undefined {
    const { input } = this
    let argv = this.unfinished
    if (argv === undefined) {
      if (input.length === 0) return undefined
      if (input.at(0) !== STAR) return this.readInline()
      if (!this.readArgumentCount()) return undefined
      argv = new Array<string>(Math.min(this.argumentCount, MOST_RESERVED_ARGUMENTS))
    }
    const isWhole = this.readArguments(argv)
    this.unfinished = isWhole ? undefined : argv
    return isWhole ? argv : undefined
  }

  private readArguments(argv: string[]): boolean {
    const { input } = this
    for (; this.filled < this.argumentCount; this.filled++) {
      if (this.bulkLength === UNREAD && !this.readBulkLength()) return false
      const length = this.bulkLength
      if (input.length < length + 2) return false
      argv[this.filled] = this.filled === 0 ? input.name(length) : input.text(0, length)
      input.skip(length + 2)
      this.bulkLength = UNREAD
    }
    return true
  }

  private readInline(): string[] | undefined {
    const end = this.findLineEnd(LF, 'too big inline request')
    if (end < 0) return undefined
    const hasReturn = end > 0 && this.input.at(end - 1) === CR
    const argv = splitArguments(this.input.text(0, hasReturn ? end - 1 : end))
    if (argv === undefined) throw new ProtocolError('unbalanced quotes in request')
    this.input.skip(end + 1)
    return argv
  }

  private readArgumentCount(): boolean {
    const count = this.input.takePlainHeader(STAR) || this.takeHeader(STAR, 'too big mbulk count string')
    if (count === undefined) return false
    if (!(count <= MOST_ARGUMENTS)) throw new ProtocolError('invalid multibulk length')
    if (count > MOST_UNAUTHENTICATED_ARGUMENTS && !this.limits.isAuthenticated) {
      throw new ProtocolError('unauthenticated multibulk length')
    }
    this.argumentCount = Math.max(count, 0)
    this.filled = 0
    return true
  }

  private readBulkLength(): boolean {
    const { input, limits } = this
    const length = input.takePlainHeader(DOLLAR) || this.takeHeader(DOLLAR, 'too big bulk count string')
    if (length === undefined) return false
    if (!(length >= 0 && length <= limits.longestBulk && length <= MAX_STRING_LENGTH)) {
      throw new ProtocolError('invalid bulk length')
    }
    if (length > LONGEST_UNAUTHENTICATED_BULK && !limits.isAuthenticated) {
      throw new ProtocolError('unauthenticated bulk length')
    }
    this.bulkLength = length
    return true
  }

  private findLineEnd(byte: number, tooLong: string): number {
    const end = this.input.find(byte)
    if (end < 0 && this.input.length > LONGEST_LINE) throw new ProtocolError(tooLong)
    return end
  }

  /** Takes a line such as `$-1` and gives its number: NaN if it has none, `undefined` until all of it is there. */
  private takeHeader(marker: number, tooLong: string): number | undefined {
    const { input } = this
    const end = this.findLineEnd(CR, tooLong)
    if (end < 0 || end + 2 > input.length) return undefined
    if (input.at(0) !== marker) {
      throw new ProtocolError(`expected '${String.fromCharCode(marker)}', got '${input.text(0, 1)}'`)
    }
    const number = parseInteger(input.text(1, end)) ?? NaN
    input.skip(end + 2)
    return number
  }
}
