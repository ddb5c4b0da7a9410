import { spend } from '../runtime/budget.js'
import { scanNumber } from '../runtime/numbers.js'
import { fail } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import { JSON_NULL, type Value } from '../runtime/values.js'

export interface JsonDecoding {
  readonly maxDepth: number
  /** Whether to take what `strtod` does but JSON does not: hexadecimals, leading zeros, a plus, inf and nan. */
  readonly invalidNumbers: boolean
}

// Tokens go by the names that cjson's messages give them.
const PUNCTUATION = new Map(
  Object.entries({
    '{': 'T_OBJ_BEGIN',
    '}': 'T_OBJ_END',
    '[': 'T_ARR_BEGIN',
    ']': 'T_ARR_END',
    ':': 'T_COLON',
    ',': 'T_COMMA',
    '\0': 'T_END',
  }),
)
const WORDS = [
  ['true', 'T_BOOLEAN', true],
  ['false', 'T_BOOLEAN', false],
  ['null', 'T_NULL', JSON_NULL],
] as const
const SCALARS = new Set(['T_STRING', 'T_NUMBER', 'T_BOOLEAN', 'T_NULL'])
const ESCAPES = new Map(
  Object.entries({ '"': '"', '\\': '\\', '/': '/', b: '\b', t: '\t', n: '\n', f: '\f', r: '\r' }),
)
const PLAIN_TEXT = /[^"\\\0]*/y
const UNICODE_ESCAPE =
  /\\u([dD][89abAB][\da-fA-F]{2})\\u([dD][c-fC-F][\da-fA-F]{2})|\\u(?![dD][89a-fA-F])([\da-fA-F]{4})/y
const INVALID_NUMBER = /^(?:\+|-?(?:0[x\d]|inf|nan))/i

// Not `JSON.parse`: strings are bytes here, keys must go into tables in their order, and errors must read as cjson's.
class JsonDecoder {
  private offset = 0
  private depth = 0
  /** The kind of the last token, or what is wrong with it. */
  private token = ''
  private tokenStart = 0
  private scalar: Value

  constructor(
    private readonly json: string,
    private readonly settings: JsonDecoding,
  ) {}

  document(): Value {
    this.advance()
    const value = this.value()
    return this.advance() === 'T_END' ? value : this.expected('the end')
  }

  private expected(what: string): never {
    fail(`Expected ${what} but found ${this.token} at character ${this.tokenStart + 1}`)
  }

  private value(): Value {
    if (SCALARS.has(this.token)) return this.scalar
    const isObject = this.token === 'T_OBJ_BEGIN'
    if (!isObject && this.token !== 'T_ARR_BEGIN') this.expected('value')
    if (++this.depth > this.settings.maxDepth) {
      fail(`Found too many nested data structures (${this.depth}) at character ${this.offset}`)
    }
    const table = new LuaTable()
    const closing: string = isObject ? 'T_OBJ_END' : 'T_ARR_END'
    for (let count = 1, hasMore = this.advance() !== closing; hasMore; count++) {
      table.set(isObject ? this.key() : count, this.value())
      hasMore = this.advance() === 'T_COMMA'
      if (hasMore) this.advance()
      else if (this.token !== closing) this.expected(`comma or ${isObject ? 'object' : 'array'} end`)
    }
    this.depth--
    return table
  }

  private key(): Value {
    const key = this.token === 'T_STRING' ? this.scalar : this.expected('object key string')
    if (this.advance() !== 'T_COLON') this.expected('colon')
    this.advance()
    return key
  }

  private advance(): string {
    const { json } = this
    let character
    while (' \t\n\r'.includes((character = json[this.offset] ?? '\0'))) this.offset++
    spend(1)
    this.tokenStart = this.offset
    const punctuation = PUNCTUATION.get(character)
    if (punctuation) this.offset++
    return (this.token = punctuation ?? (character === '"' ? this.readString() : this.readWordOrNumber()))
  }

  private readWordOrNumber(): string {
    for (const [word, token, value] of WORDS) {
      if (!this.json.startsWith(word, this.offset)) continue
      this.offset += word.length
      this.scalar = value
      return token
    }
    const rest = this.json.slice(this.offset)
    const isRefused = INVALID_NUMBER.test(rest) && !this.settings.invalidNumbers
    if (!/^[-\d]/.test(rest) && (isRefused || !INVALID_NUMBER.test(rest))) return 'invalid token'
    const scanned = isRefused ? undefined : scanNumber(rest)
    if (scanned === undefined) return 'invalid number'
    this.offset += scanned.length
    this.scalar = scanned.value
    return 'T_NUMBER'
  }

  private readString(): string {
    const { json } = this
    let text = ''
    for (this.offset++; ; spend(1)) {
      PLAIN_TEXT.lastIndex = this.offset
      PLAIN_TEXT.test(json)
      text += json.slice(this.offset, (this.offset = PLAIN_TEXT.lastIndex))
      if (json[this.offset] === '"') break
      const escaped = json[this.offset] === '\\' ? this.readEscape() : undefined
      if (escaped === undefined) {
        this.tokenStart = this.offset
        if (json[this.offset] !== '\\') return 'unexpected end of string'
        return json[this.offset + 1] === 'u' ? 'invalid unicode escape code' : 'invalid escape code'
      }
      text += escaped
    }
    this.offset++
    this.scalar = text
    return 'T_STRING'
  }

  private readEscape(): string | undefined {
    const simple = ESCAPES.get(this.json.charAt(this.offset + 1))
    if (simple !== undefined) {
      this.offset += 2
      return simple
    }
    UNICODE_ESCAPE.lastIndex = this.offset
    const units = UNICODE_ESCAPE.exec(this.json)?.slice(1).filter(Boolean)
    if (units === undefined) return undefined
    this.offset = UNICODE_ESCAPE.lastIndex
    return Buffer.from(String.fromCharCode(...units.map((unit) => parseInt(unit, 16)))).toString('latin1')
  }
}

export function decodeJson(json: string, settings: JsonDecoding): Value {
  if (json.length >= 2 && json.slice(0, 2).includes('\0'))
    fail('JSON parser does not support UTF-16 or UTF-32')
  return new JsonDecoder(json, settings).document()
}
