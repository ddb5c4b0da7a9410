import { NOT_FLOAT, NOT_INTEGER, syntaxError } from '../errors.js'
import { parseDouble } from '../numbers/doubles.js'
import { INT64_MAX, parseInt64, parseInteger } from '../numbers/integers.js'
import { ReplyError } from '../resp/reply.js'

const UINT64_MAX = 2n ** 64n - 1n

function required<T>(value: T | undefined, message: string): T {
  if (value === undefined) throw new ReplyError(message)
  return value
}

/** A cursor over a request's arguments. Each reader throws Redis's error; running out is a syntax error. */
export class Arguments {
  constructor(
    readonly argv: readonly string[],
    public position = 1,
  ) {}

  get remaining(): number {
    return this.argv.length - this.position
  }

  get done(): boolean {
    return this.position >= this.argv.length
  }

  peek(): string | undefined {
    return this.argv[this.position]
  }

  string(): string {
    if (this.done) throw syntaxError()
    return this.argv[this.position++]!
  }

  key(): string {
    return this.string()
  }

  /** The next argument in upper case. */
  keyword(): string {
    return this.string().toUpperCase()
  }

  /** Takes the next argument if it is `keyword`, in any letter case. */
  accept(keyword: string): boolean {
    const next = this.peek()
    const isNext = next?.length === keyword.length && next.toUpperCase() === keyword
    if (isNext) this.position++
    return isNext
  }

  /** A 64-bit integer, rounded past 2^53. */
  integer(message = NOT_INTEGER): number {
    return required(parseInteger(this.string()), message)
  }

  int64(message = NOT_INTEGER): bigint {
    return required(parseInt64(this.string()), message)
  }

  integerIn(min: number | bigint, max: number | bigint, message?: string): number {
    const value = this.integer(message)
    const exact = Number.isSafeInteger(value) ? value : BigInt(this.argv[this.position - 1]!)
    if (exact >= min && exact <= max) return value
    const shown = (end: number | bigint) => (end >= INT64_MAX ? INT64_MAX : end)
    throw new ReplyError(message ?? `ERR value is out of range, value must between ${min} and ${shown(max)}`)
  }

  /** An integer of zero or more. */
  count(message = 'ERR value is out of range, must be positive'): number {
    return this.integerIn(0, INT64_MAX, message)
  }

  double(message = NOT_FLOAT): number {
    return required(parseDouble(this.string()), message)
  }

  /** A timeout given in seconds, as milliseconds. 0 is for ever. */
  timeoutSeconds(): number {
    const milliseconds = this.double('ERR timeout is not a float or out of range') * 1000
    // Less the error of the multiplication, so that 1.1 s is not rounded up to 1101 ms.
    return checkedTimeout(Math.ceil(milliseconds * (1 - Number.EPSILON)))
  }

  timeoutMs(): number {
    return checkedTimeout(this.integer('ERR timeout is not an integer or out of range'))
  }

  /** A cursor of the SCAN family, read as C's `strtoul` does. */
  cursor(): number {
    const text = this.string()
    const [, sign, digits = '0'] = /^([+-]?)0*(\d{1,20})$/.exec(text) ?? []
    if ((sign === undefined && text !== '') || BigInt(digits) > UINT64_MAX)
      throw new ReplyError('ERR invalid cursor')
    return Number(BigInt.asUintN(64, sign === '-' ? -BigInt(digits) : BigInt(digits)))
  }

  take(count: number): string[] {
    if (count > this.remaining) throw syntaxError()
    return this.argv.slice(this.position, (this.position += count))
  }

  rest(): string[] {
    return this.take(this.remaining)
  }

  end(): void {
    if (!this.done) throw syntaxError()
  }
}

function checkedTimeout(milliseconds: number): number {
  if (milliseconds < 0) throw new ReplyError('ERR timeout is negative')
  return Math.abs(milliseconds)
}
