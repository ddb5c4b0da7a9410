// The types that `holdfast` exports for this pattern.
export type { BloomFactory, BloomFilter } from './bloom.js'
export type { GuardOption } from './guard.js'
export type { BloomItem } from './item.js'
export type { BloomInfo, BloomOptions } from './layout.js'
export type { BloomSource, RebuildOptions } from './rebuild.js'
