import { type Arguments, badArgument, numberAt, stringAt } from '../runtime/arguments.js'
import {
  formatFixed,
  formatGeneral,
  formatScientific,
  isNegative,
  toInt64,
  toUint64,
} from '../runtime/numbers.js'
import { fail } from '../runtime/stack.js'
import { escapeTable, TextBuilder } from '../runtime/text-builder.js'
import { untilZeroByte } from '../runtime/values.js'

interface Directive {
  readonly flags: string
  readonly width: number
  readonly precision: number | undefined
  readonly conversion: string
}

const DIRECTIVE = /([-+ #0]*)(\d*)(?:\.(\d*))?([^]?)/y
const MAX_FLAGS = 5
const MAX_DIGITS = 2
// Lua copies a string this long as it is, past any zero byte.
const LONG_STRING = 100
const RADIXES: Record<string, number> = { o: 8, x: 16, X: 16 }
const QUOTED: Record<string, string> = { '"': '\\"', '\\': '\\\\', '\n': '\\\n', '\r': '\\r', '\0': '\\000' }
const ESCAPES = escapeTable((character) => QUOTED[character])

/** `string.format`. */
export function format(...args: Arguments): string {
  const template = stringAt(args, 0)
  const result = new TextBuilder()
  let copied = 0
  for (let percent, at = 0; (percent = template.indexOf('%', copied)) >= 0;) {
    if (template[percent + 1] === '%') {
      result.add(template.slice(copied, percent + 1))
      copied = percent + 2
      continue
    }
    if (++at >= args.length) badArgument(at, 'no value')
    if (percent > copied) result.add(template.slice(copied, percent))
    DIRECTIVE.lastIndex = percent + 1
    const [, flags = '', width = '', precision, conversion = ''] = DIRECTIVE.exec(template) ?? []
    copied = DIRECTIVE.lastIndex
    if (flags.length > MAX_FLAGS) fail('invalid format (repeated flags)')
    if (Math.max(width.length, precision?.length ?? 0) > MAX_DIGITS)
      fail('invalid format (width or precision too long)')
    const directive = {
      flags,
      width: Number(width),
      precision: precision === undefined ? undefined : Number(precision),
      conversion,
    }
    if (conversion === 'q') addQuoted(result, stringAt(args, at))
    else result.add(convert(directive, args, at))
  }
  result.add(template.slice(copied))
  return result.finish()
}

function addQuoted(result: TextBuilder, text: string): void {
  result.add('"')
  result.addEscaped(text, ESCAPES)
  result.add('"')
}

function convert(directive: Directive, args: Arguments, at: number): string {
  const { conversion, precision } = directive
  if (/[diouxX]/.test(conversion)) return formatInteger(directive, numberAt(args, at))
  if (/[eEfgG]/.test(conversion)) return formatFloat(directive, numberAt(args, at))
  if (conversion === 'c')
    return untilZeroByte(pad(directive, '', String.fromCharCode(numberAt(args, at) & 255)))
  if (conversion !== 's') fail(`invalid option '%${untilZeroByte(conversion)}' to 'format'`)
  const text = stringAt(args, at)
  if (precision === undefined && text.length >= LONG_STRING) return text
  return pad(directive, '', untilZeroByte(text).slice(0, precision))
}

function pad({ flags, width }: Directive, prefix: string, body: string, mayUseZeros = false): string {
  if (flags.includes('-')) return (prefix + body).padEnd(width)
  if (mayUseZeros && flags.includes('0')) return prefix + body.padStart(width - prefix.length, '0')
  return (prefix + body).padStart(width)
}

function signOf({ flags }: Directive, isBelowZero: boolean): string {
  if (isBelowZero) return '-'
  return flags.includes('+') ? '+' : flags.includes(' ') ? ' ' : ''
}

function formatInteger(directive: Directive, value: number): string {
  const { conversion, flags, precision } = directive
  const isSigned = conversion === 'd' || conversion === 'i'
  const integer =
    Number.isSafeInteger(value) && value >= 0 ? value : isSigned ? toInt64(value) : toUint64(value)
  let digits = (integer < 0 ? -integer : integer).toString(RADIXES[conversion])
  let prefix = isSigned ? signOf(directive, integer < 0) : ''
  if (flags.includes('#') && RADIXES[conversion] === 16 && digits !== '0') prefix = '0x'
  if (precision !== undefined) digits = (digits === '0' ? '' : digits).padStart(precision, '0')
  if (flags.includes('#') && conversion === 'o' && !digits.startsWith('0')) digits = `0${digits}`
  const text = pad(directive, prefix, digits, precision === undefined)
  return conversion === 'X' ? text.toUpperCase() : text
}

function formatFloat(directive: Directive, value: number): string {
  const { conversion, flags, precision = 6 } = directive
  const magnitude = Math.abs(value)
  const isAlternate = flags.includes('#')
  let body: string
  if (!Number.isFinite(value)) body = Number.isNaN(value) ? 'nan' : 'inf'
  else {
    if (conversion === 'f') body = formatFixed(magnitude, precision)
    else if (conversion.toLowerCase() === 'e') body = formatScientific(magnitude, precision)
    else body = formatGeneral(magnitude, precision || 1, isAlternate)
    if (isAlternate && !body.includes('.')) body = body.replace(/e|$/, '.$&')
  }
  const text = pad(directive, signOf(directive, isNegative(value)), body, Number.isFinite(value))
  return conversion === 'E' || conversion === 'G' ? text.toUpperCase() : text
}
