// The types that `holdfast` exports for this pattern.
export type {
  Cache,
  CacheAside,
  CacheMany,
  CacheOptions,
  GuardOfMany,
  InvalidateOptions,
  UpdateOptions,
  WriteContext,
} from './api.js'
export type { CacheTypes, ClassCodec } from './classes.js'
export type { ReadOptions } from './policy.js'
