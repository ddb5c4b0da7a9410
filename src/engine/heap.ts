import { getHeapSpaceStatistics } from 'node:v8'

/** V8 counts this in its limit, but keeps nothing there for long. */
export const YOUNG_GENERATION_BYTES = 48 * 1024 * 1024

/** How much can stay in a heap whose `heap_size_limit` is given. Every share of the heap is a share of this. */
export const lastingHeapBytes = (limit: number) => Math.max(limit - YOUNG_GENERATION_BYTES, limit / 4)

/** In whole pages, as V8 counts it against its limit. */
export function oldGenerationBytes(): number {
  const spaces = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('new_'))
  return spaces.reduce((sum, { space_size }) => sum + space_size, 0)
}
