import { constants } from 'node:buffer'
import { parseInteger } from '../numbers/integers.js'
import { ByteQueue } from './byte-queue.js'
import { splitArguments } from './split-arguments.js'
import { argumentWeight, requestWeight } from './weight.js'

/** Input that is not RESP. The stream cannot be read any further. */
export class ProtocolError extends Error {}

/** A request that there is no memory for. The rest of it is skipped as it comes, and the next one is read as usual. */
export class RequestRefused extends Error {
  constructor(readonly commandName = '') {
    super('The request is too large')
  }
}

/** Read at each use, so the answers may change between requests. */
export interface RequestLimits {
  readonly longestBulk: number
  readonly isAuthenticated: boolean
  /** Asked now and then as a request grows. `heapWeight` is the part of its weight that V8's heap bears. */
  admitsRequest?(heapWeight: number): boolean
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
const WEIGHT_BETWEEN_QUESTIONS = 64 * 1024
/** Node keeps a longer string from a `Buffer` outside the heap. */
const LONGEST_HEAP_STRING = 1024 * 1024

const CR = 13
const LF = 10
const STAR = 42
const DOLLAR = 36
const UNREAD = -1

/** Reads requests, as arrays of bulk strings or as inline commands, from bytes cut up in any way. */
export class RequestParser {
  /** How many bytes the requests returned so far took up. */
  consumed = 0
  /** The weight of the request being read, with all of an argument that has begun; then of the one last returned. */
  weight = 0
  private readonly input = new ByteQueue()
  private unfinished: string[] | undefined
  private filled = 0
  private argumentCount = 0
  private bulkLength = UNREAD
  private askAt = WEIGHT_BETWEEN_QUESTIONS
  private offHeapWeight = 0
  private isSkipping = false
  private refusal: RequestRefused | undefined

  constructor(private readonly limits = NO_LIMITS) {}

  /** Bytes received and not yet returned as a request. */
  get pendingBytes(): number {
    return this.input.taken + this.input.length - this.consumed
  }

  /** The weight of a request that has begun and not ended. */
  get unfinishedWeight(): number {
    return this.unfinished === undefined ? 0 : this.weight
  }

  /** Bytes received that are no part of that weight. */
  get waitingBytes(): number {
    return Math.max(0, this.input.length - Math.max(0, this.bulkLength))
  }

  /** Gives up the unfinished request. The next call of `next` throws `RequestRefused`. */
  refuse(): void {
    this.refusal = new RequestRefused(this.unfinished?.[0])
    this.unfinished = undefined
    this.isSkipping = true
    // From here on it counts the line end too.
    if (this.bulkLength !== UNREAD) this.bulkLength += 2
    this.skipBulk()
  }

  /** Lets go of memory that an earlier, larger input took. */
  trim(): void {
    this.input.trim()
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
      if (this.isSkipping && !this.skipRefused()) return undefined
      if (input.length === 0) return undefined
      if (input.at(0) !== STAR) return this.readInline()
      if (!this.readArgumentCount()) return undefined
      argv = new Array<string>(Math.min(this.argumentCount, MOST_RESERVED_ARGUMENTS))
      this.weight = this.offHeapWeight = 0
      this.askAt = WEIGHT_BETWEEN_QUESTIONS
    }
    const isWhole = this.readArguments(argv)
    this.unfinished = isWhole ? undefined : argv
    return isWhole ? argv : undefined
  }

  private readArguments(argv: string[]): boolean {
    const { input } = this
    for (; this.filled < this.argumentCount; this.filled++) {
      if (this.bulkLength === UNREAD) {
        if (!this.readBulkLength()) return false
        if ((this.weight += argumentWeight(this.bulkLength)) > this.askAt) this.askForRoom(argv)
      }
      const length = this.bulkLength
      if (input.length < length + 2) return false
      argv[this.filled] = input.text(0, length)
      input.skip(length + 2)
      this.bulkLength = UNREAD
    }
    return true
  }

  private askForRoom(argv: string[]): void {
    this.unfinished = argv
    this.askAt = this.weight + WEIGHT_BETWEEN_QUESTIONS
    if (this.bulkLength > LONGEST_HEAP_STRING) this.offHeapWeight += argumentWeight(this.bulkLength)
    if (this.limits.admitsRequest?.(this.weight - this.offHeapWeight) ?? true) return
    this.refuse()
    this.skipRefused()
  }

  /** Throws the refusal if it is still due. Gives whether the refused request has ended. */
  private skipRefused(): boolean {
    const { refusal } = this
    this.refusal = undefined
    if (refusal) throw refusal
    while (this.filled < this.argumentCount) {
      if (this.bulkLength === UNREAD) {
        if (!this.readBulkLength()) return false
        this.bulkLength += 2
      }
      if (!this.skipBulk()) return false
    }
    this.isSkipping = false
    return true
  }

  /** Skips what has come of the present argument, and gives whether that was all of it. */
  private skipBulk(): boolean {
    const { input } = this
    if (this.bulkLength === UNREAD) return true
    const count = Math.min(this.bulkLength, input.length)
    input.skip(count)
    this.consumed = input.taken
    if ((this.bulkLength -= count) > 0) return false
    this.bulkLength = UNREAD
    this.filled++
    return true
  }

  private readInline(): string[] | undefined {
    const end = this.findLineEnd(LF, 'too big inline request')
    if (end < 0) return undefined
    const hasReturn = end > 0 && this.input.at(end - 1) === CR
    const argv = splitArguments(this.input.text(0, hasReturn ? end - 1 : end))
    if (argv === undefined) throw new ProtocolError('unbalanced quotes in request')
    this.input.skip(end + 1)
    this.weight = requestWeight(argv)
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
