/** What an array costs before its first item, and for each item, on a 64-bit V8. */
export const ARRAY_BYTES = 48
export const SLOT_BYTES = 8

// An array that grows in place reserves 16 spare slots, more than most collections ever hold.
const COPY_BELOW = 16

/** The array with the items put in at `index`: an exact-sized copy while it is short, else the same array. */
export function withInserted<T>(array: T[], index: number, ...items: T[]): T[] {
  if (array.length < COPY_BELOW) return array.toSpliced(index, 0, ...items)
  if (index === array.length) array.push(...items)
  else array.splice(index, 0, ...items)
  return array
}

/** Where `key` is in an array of keys and values in turn, or -1. */
export function indexOfKey(pairs: readonly unknown[], key: string): number {
  for (let index = 0; index < pairs.length; index += 2) if (pairs[index] === key) return index
  return -1
}
