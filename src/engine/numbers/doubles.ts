import { DECIMAL, parseInfinity, parseWrittenFloat } from './float-syntax.js'
import { parseInteger } from './integers.js'

const PRECISION = 17
const NON_ZERO_DIGITS = /^[^eE]*[1-9]/

/** Reads a double as Redis does: all that `strtod` takes, but for NaN, spaces, overflow and underflow. */
export function parseDouble(text: string): number | undefined {
  // Most scores are whole, and those need no regular expression.
  const integer = parseInteger(text)
  if (integer !== undefined) return integer
  if (!DECIMAL.test(text)) return parseInfinity(text) ?? parseHexadecimal(text)
  const value = Number(text)
  return !Number.isFinite(value) || (value === 0 && NON_ZERO_DIGITS.test(text)) ? undefined : value
}

function parseHexadecimal(text: string): number | undefined {
  const written = parseWrittenFloat(text)
  if (written === undefined) return undefined
  if (written.digits === 0n) return text.startsWith('-') ? -0 : 0
  // Scaled in two steps, since the power alone may be out of range where the product is not.
  const half = Math.trunc(written.exponent / 2)
  const value = Number(written.digits) * 2 ** half * 2 ** (written.exponent - half)
  return Number.isFinite(value) && value !== 0 ? value : undefined
}

/** C's `%.17g`, which is how Redis 7.0 prints a score. */
export function formatDouble(value: number): string {
  if (Number.isSafeInteger(value)) return Object.is(value, -0) ? '-0' : String(value)
  if (Number.isNaN(value)) return 'nan'
  if (value < 0) return `-${formatDouble(-value)}`
  if (value === Infinity) return 'inf'
  // Most values are written without an exponent and need no care in rounding.
  if (value >= 1e-4 && !mayBeTie(value)) return withoutTrailingZeros(value.toPrecision(PRECISION))

  const [mantissa = '', power] = roundHalfEven(value).split('e')
  const digits = mantissa.replace('.', '').replace(/0+$/, '')
  const exponent = Number(power)
  if (exponent < -4 || exponent >= PRECISION) {
    return `${withPoint(digits, 1)}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`
  }
  return exponent < 0 ? `0.${'0'.repeat(-exponent - 1)}${digits}` : withPoint(digits, exponent + 1)
}

/** Also without the point, if nothing is left after it. */
export function withoutTrailingZeros(decimal: string): string {
  let end = decimal.length
  if (decimal[end - 1] !== '0' || !decimal.includes('.')) return decimal
  while (decimal[end - 1] === '0') end--
  return decimal.slice(0, decimal[end - 1] === '.' ? end - 1 : end)
}

function withPoint(digits: string, wholeDigits: number): string {
  if (digits.length <= wholeDigits) return digits.padEnd(wholeDigits, '0')
  return `${digits.slice(0, wholeDigits)}.${digits.slice(wholeDigits)}`
}

// JavaScript rounds an exact half up, and C to the even digit. Only a short binary fraction can be such a half.
function mayBeTie(value: number): boolean {
  return value >= 2 ** 53 || Number.isInteger(value * 2 ** 26)
}

function roundHalfEven(value: number): string {
  const tie = mayBeTie(value) && /^(.{17}[02468])50+(e.*)$/.exec(value.toExponential(60))
  return tie ? `${tie[1]}${tie[2]}` : value.toExponential(PRECISION - 1)
}
