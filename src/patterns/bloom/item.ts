import { hash } from 'node:crypto'
import { badArgument, requireName } from '../../base/arguments.js'

/** What a filter holds. The number 7, the bigint 7n and the string '7' are one item. */
export type BloomItem = string | number | bigint

/** Items in one script call: about 2 ms of Redis's time at the default rate. */
export const SLICE_ITEMS = 256

const FINGERPRINT_DIGITS = 16

export function requireItem(name: string, value: unknown): string {
  if (typeof value === 'string') return requireName(name, value)
  // A larger number has lost digits, so it is not the item that its text once was.
  const isExact = typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER
  if (isExact || typeof value === 'bigint') return String(value)
  throw badArgument(name, 'a non-empty string, a bigint or a number below 2^53', value)
}

/** The first 8 bytes of each item's SHA-256, end to end. Part of the stored format. */
export function fingerprints(items: readonly string[]): Buffer {
  return Buffer.from(items.map((item) => hash('sha256', item).slice(0, FINGERPRINT_DIGITS)).join(''), 'hex')
}
