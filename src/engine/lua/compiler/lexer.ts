import { spend } from '../runtime/budget.js'
import { parseNumber } from '../runtime/numbers.js'
import { TextBuilder } from '../runtime/text-builder.js'
import { untilZeroByte } from '../runtime/values.js'

export class LuaSyntaxError extends Error {}

export interface Token {
  /** `<name>`, `<number>`, `<string>`, `<eof>`, or the keyword or symbol itself. */
  readonly type: string
  /** How a message quotes it. */
  readonly text: string
  readonly value?: string | number
}

const KEYWORDS = new Set(
  'and break do else elseif end false for function if in local nil not or repeat return then true until while'.split(
    ' ',
  ),
)
const ESCAPES = new Map(Object.entries({ a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }))
const END: Token = { type: '<eof>', text: '<eof>' }

const SPACE = /[ \t\v\f]+/y
const NEWLINE = /\r\n?|\n\r?/y
const REST_OF_LINE = /[^\r\n]*/y
const NAME = /[A-Za-z_]\w*/y
const NUMBER = /\.?\d[\d.]*(?:[eE][+-]?)?\w*/y
const SYMBOL = /\.{1,3}|[=<>~]=|[^]/y
const LONG_OPENING = /\[=*/y
const LONG_TEXT = /[^\]\r\n]+/y
const QUOTED_TEXT = /[^'"\\\r\n]+|['"]/y
const BYTE_ESCAPE = /\d{1,3}/y

/** Reads tokens on demand, so that the first error in the text is the one reported. */
export class Lexer {
  token = END
  /** The line that reading has reached. */
  line = 1
  /** The line on which the token before this one ended. */
  previousLine = 1
  private ahead: Token | undefined
  private offset = 0

  constructor(
    private readonly source: string,
    private readonly label: string,
  ) {
    this.advance()
  }

  /** Moves on, and gives the token that it leaves behind. */
  advance(): Token {
    const { token } = this
    spend(1)
    this.previousLine = this.line
    this.token = this.ahead ?? this.read()
    this.ahead = undefined
    return token
  }

  peek(): Token {
    return (this.ahead ??= this.read())
  }

  at(type: string): boolean {
    return this.token.type === type
  }

  accept(type: string): boolean {
    if (!this.at(type)) return false
    this.advance()
    return true
  }

  expect(type: string): Token {
    return this.at(type) ? this.advance() : this.fail(`'${type}' expected`)
  }

  expectClosing(type: string, opening: string, openingLine: number): void {
    if (this.at(type) || openingLine === this.line) this.expect(type)
    else this.fail(`'${type}' expected (to close '${opening}' at line ${openingLine})`)
  }

  /** An empty `near` leaves that part of the message out. */
  fail(message: string, near = this.token.text): never {
    const place = near === '' ? '' : ` near '${untilZeroByte(near)}'`
    throw new LuaSyntaxError(`${this.label}:${this.line}: ${message}${place}`)
  }

  private take(pattern: RegExp): string | undefined {
    const start = (pattern.lastIndex = this.offset)
    if (!pattern.test(this.source)) return undefined
    this.offset = pattern.lastIndex
    return this.source.slice(start, this.offset)
  }

  private takeNewline(): boolean {
    if (this.take(NEWLINE) === undefined) return false
    this.line++
    return true
  }

  private read(): Token {
    this.skipBlanks()
    const character = this.source[this.offset]
    if (character === undefined) return END
    if (character === '"' || character === "'") return this.readQuoted(character)
    if (character === '[') return this.readBracket()

    const name = this.take(NAME)
    if (name !== undefined) return { type: KEYWORDS.has(name) ? name : '<name>', text: name }
    const numeral = this.take(NUMBER)
    if (numeral !== undefined) {
      return {
        type: '<number>',
        text: numeral,
        value: parseNumber(numeral) ?? this.fail('malformed number', numeral),
      }
    }
    const symbol = this.take(SYMBOL) ?? character
    const code = symbol.charCodeAt(0)
    return { type: symbol, text: code === 0 ? '' : code < 32 || code === 127 ? `char(${code})` : symbol }
  }

  private skipBlanks(): void {
    for (;;) {
      if (this.take(SPACE) !== undefined || this.takeNewline()) continue
      if (!this.source.startsWith('--', this.offset)) return
      this.offset += 2
      const opening = this.take(LONG_OPENING)
      if (opening !== undefined && this.source[this.offset] === '[') this.readLong(opening, 'comment')
      else this.take(REST_OF_LINE)
    }
  }

  private readBracket(): Token {
    const opening = this.take(LONG_OPENING) ?? '['
    if (this.source[this.offset] === '[') return this.readLong(opening, 'string')
    return opening === '[' ? { type: '[', text: '[' } : this.fail('invalid long string delimiter', opening)
  }

  /** Starts at the second bracket. */
  private readLong(opening: string, what: string): Token {
    const closing = `]${opening.slice(1)}]`
    const text = new TextBuilder()
    this.offset++
    this.takeNewline()
    while (!this.source.startsWith(closing, this.offset)) {
      if (this.offset >= this.source.length) this.fail(`unfinished long ${what}`, END.text)
      text.add(this.takeNewline() ? '\n' : (this.take(LONG_TEXT) ?? this.source.charAt(this.offset++)))
    }
    const value = text.finish()
    this.offset += closing.length
    return { type: '<string>', text: `${opening}[${value}${closing}`, value }
  }

  private readQuoted(quote: string): Token {
    const text = new TextBuilder()
    const soFar = () => quote + text.finish()
    this.offset++
    for (let character; (character = this.source[this.offset]) !== quote;) {
      if (character === undefined) this.fail('unfinished string', END.text)
      if (character === '\\') text.add(this.readEscape(soFar))
      else text.add(this.take(QUOTED_TEXT) ?? this.fail('unfinished string', soFar()))
    }
    const value = text.finish()
    this.offset++
    return { type: '<string>', text: quote + value + quote, value }
  }

  private readEscape(soFar: () => string): string {
    this.offset++
    if (this.takeNewline()) return '\n'
    const digits = this.take(BYTE_ESCAPE)
    if (digits !== undefined) {
      return Number(digits) > 255
        ? this.fail('escape sequence too large', soFar())
        : String.fromCharCode(Number(digits))
    }
    const character = this.source.charAt(this.offset++)
    return ESCAPES.get(character) ?? character
  }
}
