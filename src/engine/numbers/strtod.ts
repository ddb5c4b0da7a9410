import { parseDouble } from './doubles.js'
import { DECIMAL } from './float-syntax.js'

const SMALLEST_NORMAL = 2 ** -1022

/**
 * Reads a double where Redis calls `strtod` with few checks, as for a range of scores or in SORT: the text may be
 * empty (0), start with spaces and end at a NUL. Overflow and underflow pass too, unless `inRange` is set.
 */
export function parseLeniently(text: string, { inRange = false } = {}): number | undefined {
  const [cString = ''] = text.split('\0', 1)
  if (cString === '') return 0
  const written = cString.replace(/^[ \t-\r]+/, '')
  if (!inRange) return DECIMAL.test(written) ? Number(written) : parseDouble(written)
  const value = parseDouble(written)
  return value && Math.abs(value) < SMALLEST_NORMAL ? undefined : value
}
