import { parseInfinity, parseWrittenFloat } from './float-syntax.js'

// INCRBYFLOAT computes in C's long double, which is why 0.1 + 0.2 gives 0.3 there. This is IEEE binary128,
// the long double of ARM64. That of x86 is narrower, so Redis itself differs between the two in the last digits.
const SIGNIFICANT_BITS = 113
const LARGEST_EXPONENT = 16384
const SMALLEST_EXPONENT = -16494
const PRINTED_DECIMALS = 17

/** `mantissa × 2^exponent`. An infinity has the exponent `Infinity`. */
export interface LongDouble {
  readonly mantissa: bigint
  readonly exponent: number
}

const abs = (value: bigint) => (value < 0n ? -value : value)
const bitLength = (value: bigint) => abs(value).toString(2).length
const overflows = ({ mantissa, exponent }: LongDouble) => bitLength(mantissa) + exponent > LARGEST_EXPONENT

/** `numerator / denominator × 2^shift`, to the nearest integer; a half goes to the even one. */
function divide(numerator: bigint, denominator: bigint, shift: number): bigint {
  if (numerator < 0n) return -divide(-numerator, denominator, shift)
  if (shift > 0) numerator <<= BigInt(shift)
  else denominator <<= BigInt(-shift)
  const quotient = numerator / denominator
  const excess = 2n * (numerator % denominator) - denominator
  return excess > 0n || (excess === 0n && quotient % 2n === 1n) ? quotient + 1n : quotient
}

/** The long double nearest to `numerator / denominator × 2^scale`. */
function nearest(numerator: bigint, denominator: bigint, scale: number): LongDouble {
  let bits = bitLength(numerator) - bitLength(denominator)
  if (abs(numerator) << BigInt(Math.max(-bits, 0)) >= denominator << BigInt(Math.max(bits, 0))) bits++
  const exponent = Math.max(bits + scale - SIGNIFICANT_BITS, SMALLEST_EXPONENT)
  return { mantissa: divide(numerator, denominator, scale - exponent), exponent }
}

/** Gives `undefined` for what is no number, or too large or too small for the type. */
export function parseLongDouble(text: string): LongDouble | undefined {
  const infinity = parseInfinity(text)
  if (infinity !== undefined) return { mantissa: infinity < 0 ? -1n : 1n, exponent: Infinity }
  const written = parseWrittenFloat(text)
  if (written === undefined) return undefined
  const { digits, radix, exponent } = written
  if (digits === 0n) return { mantissa: 0n, exponent: 0 }
  if (Math.abs(exponent) > 3 * LARGEST_EXPONENT) return undefined
  const power = radix ** BigInt(Math.abs(exponent))
  const value = exponent < 0 ? nearest(digits, power, 0) : nearest(digits * power, 1n, 0)
  return value.mantissa === 0n || overflows(value) ? undefined : value
}

/** The sum as Redis stores it, with up to 17 decimals and no exponent, or `undefined` if it is not finite. */
export function addLongDoubles(left: LongDouble, right: LongDouble): string | undefined {
  if (left.exponent === Infinity || right.exponent === Infinity) return undefined
  const scale = Math.min(left.exponent, right.exponent)
  const aligned = ({ mantissa, exponent }: LongDouble) => mantissa << BigInt(exponent - scale)
  const sum = nearest(aligned(left) + aligned(right), 1n, scale)
  if (overflows(sum)) return undefined

  const scaled = divide(sum.mantissa * 10n ** BigInt(PRINTED_DECIMALS), 1n, sum.exponent)
  const digits = String(abs(scaled)).padStart(PRINTED_DECIMALS + 1, '0')
  const fraction = digits.slice(-PRINTED_DECIMALS).replace(/0+$/, '')
  return `${scaled < 0n ? '-' : ''}${digits.slice(0, -PRINTED_DECIMALS)}${fraction && '.'}${fraction}`
}
