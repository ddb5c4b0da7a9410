import { withoutTrailingZeros } from '../../numbers/doubles.js'

// Numbers to and from text, as the C library does it.

const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?/i
const HEXADECIMAL = /^[+-]?0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?/i
const NOT_FINITE = /^[+-]?(?:(inf(?:inity)?)|nan(?:\(\w*\))?)/i
const LEADING_SPACE = /^[ \t-\r]*/
const NOTHING_MORE = /^[ \t-\r]*(?:\0|$)/
const MAX_EXACT_DIGITS = 15
const MAX_HEX_DIGITS = 30

/** `strtod`: the number that `text` starts with, and how many characters it takes. */
export function scanNumber(text: string): { value: number; length: number } | undefined {
  const sign = text.startsWith('-') ? -1 : 1
  let match = HEXADECIMAL.exec(text)
  if (match) {
    const [whole, integer = '', fraction = '', power = '0'] = match
    const digits = (integer + fraction).replace(/^0+/, '')
    const kept = digits.slice(0, MAX_HEX_DIGITS)
    const exponent = Number(power) + 4 * (digits.length - kept.length - fraction.length)
    return { value: sign * scaleByPowerOfTwo(Number(`0x0${kept}`), exponent), length: whole.length }
  }
  match = DECIMAL.exec(text)
  if (match) return { value: Number(match[0]), length: match[0].length }
  match = NOT_FINITE.exec(text)
  return match ? { value: match[1] ? sign * Infinity : NaN, length: match[0].length } : undefined
}

/** The number that a whole string spells, with any white space around it. */
export function parseNumber(text: string): number | undefined {
  const plain = parsePlainNumber(text)
  if (plain !== undefined) return plain
  const trimmed = text.replace(LEADING_SPACE, '')
  const scanned = scanNumber(trimmed)
  return scanned && NOTHING_MORE.test(trimmed.slice(scanned.length)) ? scanned.value : undefined
}

/** Only digits, with at most one point between them. */
function parsePlainNumber(text: string): number | undefined {
  let value = 0
  let hasPoint = false
  for (let at = 0; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 48
    if (digit >= 0 && digit <= 9) value = value * 10 + digit
    else if (at > 0 && !hasPoint && text[at] === '.') hasPoint = true
    else return undefined
  }
  if (hasPoint || text.length > MAX_EXACT_DIGITS) return Number(text)
  return text.length > 0 ? value : undefined
}

/** `ldexp`. In steps, since the power alone may overflow where the product does not. */
export function scaleByPowerOfTwo(value: number, exponent: number): number {
  const bounded = Math.max(-3000, Math.min(3000, exponent))
  const third = Math.trunc(bounded / 3)
  return value * 2 ** third * 2 ** third * 2 ** (bounded - 2 * third)
}

/** A cast to `long long`. Out of range C leaves it to the processor; this saturates, as ARM does. */
export function toInt64(value: number): bigint {
  if (Number.isNaN(value)) return 0n
  return value >= 2 ** 63 ? 2n ** 63n - 1n : BigInt(Math.trunc(Math.max(value, -(2 ** 63))))
}

/** A cast to `unsigned long long`. A negative number wraps around, as on x86. */
export function toUint64(value: number): bigint {
  if (value >= 2 ** 64) return 2n ** 64n - 1n
  return value >= 0 ? BigInt(Math.trunc(value)) : BigInt.asUintN(64, toInt64(value))
}

export function isNegative(value: number): boolean {
  return value < 0 || Object.is(value, -0)
}

/** `%.14g`, which is how Lua spells a number, or the same with another precision. */
export function formatNumber(value: number, precision = 14): string {
  const magnitude = Math.abs(value)
  if (precision >= 14 && Number.isInteger(value) && value !== 0) {
    if (magnitude < (precision > MAX_EXACT_DIGITS ? 2 ** 53 : 1e14)) return String(value)
  }
  if (Number.isNaN(value)) return 'nan'
  const sign = isNegative(value) ? '-' : ''
  return sign + (magnitude === Infinity ? 'inf' : formatGeneral(magnitude, precision))
}

/** `%g` of a finite number without a sign. */
export function formatGeneral(magnitude: number, precision: number, keepZeros = false): string {
  const scientific = formatScientific(magnitude, precision - 1)
  const mark = scientific.indexOf('e')
  const exponent = Number(scientific.slice(mark + 1))
  const trim = keepZeros ? (text: string) => text : withoutTrailingZeros
  if (exponent < -4 || exponent >= precision) return trim(scientific.slice(0, mark)) + scientific.slice(mark)
  const digits = scientific.charAt(0) + scientific.slice(2, mark)
  if (exponent < 0) return trim(`0.${'0'.repeat(-exponent - 1)}${digits}`)
  if (exponent === precision - 1) return digits
  return trim(`${digits.slice(0, exponent + 1)}.${digits.slice(exponent + 1)}`)
}

/** `%e` of a finite number without a sign. */
export function formatScientific(magnitude: number, decimals: number): string {
  let text = magnitude.toExponential(decimals)
  let mark = text.indexOf('e')
  if (isTie(magnitude, decimals - Number(text.slice(mark + 1)))) {
    const [digits = '', exponent = ''] = magnitude.toExponential(decimals + 1).split('e')
    const even = roundedDownToEven(digits)
    if (even !== undefined) text = `${even}e${exponent}`
    mark = text.indexOf('e')
  }
  return text.length - mark > 3 ? text : `${text.slice(0, mark + 2)}0${text.slice(mark + 2)}`
}

/** `%f` of a finite number without a sign. */
export function formatFixed(magnitude: number, decimals: number): string {
  if (magnitude >= 1e21) return `${BigInt(magnitude)}${(0).toFixed(decimals).slice(1)}`
  const even = isTie(magnitude, decimals) ? roundedDownToEven(magnitude.toFixed(decimals + 1)) : undefined
  return even ?? magnitude.toFixed(decimals)
}

// JavaScript rounds an exact half up, and C to the even digit.
function isTie(magnitude: number, decimals: number): boolean {
  if ((magnitude * 2 ** (decimals + 1)) % 2 !== 1) return false
  return decimals >= 0 || BigInt(magnitude) % 5n ** BigInt(-decimals) === 0n
}

function roundedDownToEven(digits: string): string | undefined {
  const kept = digits.replace(/\.?5$/, '')
  return kept !== digits && Number(kept.at(-1)) % 2 === 0 ? kept : undefined
}
