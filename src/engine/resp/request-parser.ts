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

const LONGEST_LINE = 64 * 1024
/** Redis takes 2^31 - 1, but V8 ends the process long before an array is that long. */
const MOST_ARGUMENTS = 2 ** 24
const MOST_UNAUTHENTICATED_ARGUMENTS = 10
const LONGEST_UNAUTHENTICATED_BULK = 16 * 1024

const CR = 13
const LF = 10
const STAR = 42
const DOLLAR = 36
const ZERO = 48
const UNREAD = -1

/** Reads requests, as arrays of bulk strings or as inline commands, from bytes cut up in any way. */
export class RequestParser {
  /** How many bytes the requests returned so far took up. */
  consumed = 0
  private readonly input = new ByteQueue()
  private argv: string[] = []
  private missingArguments = 0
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
    if (this.missingArguments === 0) {
      if (input.length === 0) return undefined
      if (input.at(0) !== STAR) return this.readInline()
      if (!this.readArgumentCount()) return undefined
    }
    for (; this.missingArguments > 0; this.missingArguments--) {
      if (this.bulkLength === UNREAD && !this.readBulkLength()) return undefined
      if (input.length < this.bulkLength + 2) return undefined
      this.argv.push(input.text(0, this.bulkLength))
      input.skip(this.bulkLength + 2)
      this.bulkLength = UNREAD
    }
    const { argv } = this
    this.argv = []
    return argv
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
    const end = this.findLineEnd(CR, 'too big mbulk count string')
    if (end < 0 || end + 2 > this.input.length) return false
    const count = this.takeHeader(end)
    if (count === undefined || count > MOST_ARGUMENTS) throw new ProtocolError('invalid multibulk length')
    if (count > MOST_UNAUTHENTICATED_ARGUMENTS && !this.limits.isAuthenticated) {
      throw new ProtocolError('unauthenticated multibulk length')
    }
    this.missingArguments = Math.max(count, 0)
    return true
  }

  private readBulkLength(): boolean {
    const { input, limits } = this
    const end = this.findLineEnd(CR, 'too big bulk count string')
    if (end < 0 || end + 2 > input.length) return false
    if (input.at(0) !== DOLLAR) throw new ProtocolError(`expected '$', got '${input.text(0, 1)}'`)
    const length = this.takeHeader(end) ?? -1
    if (length < 0 || length > limits.longestBulk || length > constants.MAX_STRING_LENGTH) {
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

  /** Takes a line such as `$12` and gives its number. Only an unusual one is made into a string first. */
  private takeHeader(end: number): number | undefined {
    const { input } = this
    let isPlain = end > 1 && end < 10 && input.at(1) !== ZERO
    let value = 0
    for (let offset = 1; isPlain && offset < end; offset++) {
      const digit = input.at(offset) - ZERO
      isPlain = digit >= 0 && digit <= 9
      value = value * 10 + digit
    }
    const number = isPlain ? value : parseInteger(input.text(1, end))
    input.skip(end + 2)
    return number
  }
}
