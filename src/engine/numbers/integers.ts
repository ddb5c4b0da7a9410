import { ReplyError } from '../resp/reply.js'

export const INT64_MAX = 2n ** 63n - 1n
export const INT64_MIN = -(2n ** 63n)

const MINUS = 45
const ZERO = 48
const LONGEST_INT64 = 20

/**
 * Reads a 64-bit integer as strictly as Redis does: no sign but a minus, no spaces, no leading zeros.
 * Past 2^53 the result is rounded, which suits counts and indexes; `parseInt64` is exact.
 */
export function parseInteger(text: string): number | undefined {
  const { length } = text
  if (length === 0 || length > LONGEST_INT64) return undefined
  const first = text.charCodeAt(0) === MINUS ? 1 : 0
  if (first === length) return undefined
  if (text.charCodeAt(first) === ZERO) return length === 1 ? 0 : undefined
  let value = 0
  for (let index = first; index < length; index++) {
    const digit = text.charCodeAt(index) - ZERO
    if (digit < 0 || digit > 9) return undefined
    value = value * 10 + digit
  }
  if (value > Number.MAX_SAFE_INTEGER) return isInt64(BigInt(text)) ? Number(text) : undefined
  return first === 1 ? -value : value
}

export function parseInt64(text: string): bigint | undefined {
  return parseInteger(text) === undefined ? undefined : BigInt(text)
}

export function isInt64(value: bigint): boolean {
  return value >= INT64_MIN && value <= INT64_MAX
}

/** The exact sum of two valid 64-bit integers. Throws Redis's error on overflow. */
export function addIntegers(left: string, right: string): number | bigint {
  // Two numbers of up to 15 digits add exactly in a double.
  if (left.length < 16 && right.length < 16) return parseInteger(left)! + parseInteger(right)!
  const sum = BigInt(left) + BigInt(right)
  if (!isInt64(sum)) throw new ReplyError('ERR increment or decrement would overflow')
  return sum
}
