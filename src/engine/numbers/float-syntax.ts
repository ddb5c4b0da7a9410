/** A finite number as it was written: `digits × radix^exponent`. */
export interface WrittenFloat {
  readonly digits: bigint
  readonly radix: 2n | 10n
  readonly exponent: number
}

export const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i
const HEXADECIMAL = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d+))?$/i
const INFINITE = /^[+-]?inf(?:inity)?$/i

/** Redis's buffer for a long double. It also bounds the arithmetic on big integers. */
const LONGEST_TEXT = 5 * 1024 - 1

export function parseInfinity(text: string): number | undefined {
  if (!INFINITE.test(text)) return undefined
  return text.startsWith('-') ? -Infinity : Infinity
}

/** Reads the finite forms that C's `strtod` takes, decimal and hexadecimal, without rounding. */
export function parseWrittenFloat(text: string): WrittenFloat | undefined {
  if (text.length > LONGEST_TEXT) return undefined
  const decimal = DECIMAL.exec(text)
  const match = decimal ?? HEXADECIMAL.exec(text)
  if (match === null) return undefined
  const [, sign, whole = '', fraction = '', exponent = '0'] = match
  const magnitude = BigInt((decimal ? '' : '0x') + whole + fraction)
  return {
    digits: sign === '-' ? -magnitude : magnitude,
    radix: decimal ? 10n : 2n,
    exponent: Number(exponent) - fraction.length * (decimal ? 1 : 4),
  }
}
