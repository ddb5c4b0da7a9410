/** `count` neighbouring positions, from `start` upwards. */
export interface Span {
  start: number
  count: number
}

/** The positions from `first` to `last`, both included, where a negative one counts from the end. */
export function spanOfIndexes(first: number, last: number, size: number): Span {
  const start = Math.max(0, first < 0 ? first + size : first)
  const end = Math.min(size, (last < 0 ? last + size : last) + 1)
  return start < end ? { start, count: end - start } : { start: 0, count: 0 }
}
