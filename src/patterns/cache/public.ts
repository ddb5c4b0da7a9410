// The types that `holdfast` exports for this pattern.
export type {
  Cache,
  CacheAside,
  CacheDefine,
  CacheMany,
  CacheOptions,
  CallOptions,
  ClearOptions,
  Defined,
  DefineOptions,
  GuardOfDefined,
  GuardOfMany,
  InspectOptions,
  InvalidateOptions,
  UpdateOptions,
  WriteContext,
} from './api.js'
export type { CacheTypes, ClassCodec } from './classes.js'
export type { ClearProgress } from './clearer.js'
export type { DependencyState, EntryState, MissReason, VersionState } from './inspector.js'
export type { ReadOptions } from './policy.js'
export type { Tags } from './tags.js'
