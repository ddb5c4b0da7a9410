export { connect, type ConnectOptions, type Holdfast } from './connect.js'
export { connectRedlock } from './connect-redlock.js'

export type { Clock, Timer } from './base/clock.js'
export type { Duration } from './base/duration.js'
export { HoldfastError, type ErrorCode } from './base/errors.js'
export type { Random } from './base/random.js'

export type { EventName, HoldfastEvents, Listener, Stats, Tally } from './client/events.js'
export type { CloseOptions } from './client/lifecycle.js'
export type { IoredisClient, Target } from './client/target.js'

export type { Decision, RuleStatus } from './patterns/limiter/decision.js'
export type { Algorithm, Rule } from './patterns/limiter/rule.js'
export type {
  Limiter,
  LimiterFactory,
  LimiterKey,
  LimiterOptions,
  RefundOptions,
  TakeOptions,
  WaitOptions,
} from './patterns/limiter/types.js'

export type {
  Cache,
  CacheAside,
  CacheMany,
  CacheOptions,
  GuardOfMany,
  InvalidateOptions,
  UpdateOptions,
  WriteContext,
} from './patterns/cache/api.js'
export type { CacheTypes, ClassCodec } from './patterns/cache/classes.js'
export type { ReadOptions } from './patterns/cache/policy.js'

export type {
  ExclusiveLock,
  Hold,
  Lock,
  LockContext,
  LockHolder,
  LockOptions,
  LockState,
  LockWork,
} from './patterns/lock/types.js'
export type { Redlock, RedlockOptions } from './patterns/redlock/index.js'

export type { BloomFactory, BloomFilter } from './patterns/bloom/bloom.js'
export type { GuardOption } from './patterns/bloom/guard.js'
export type { BloomItem } from './patterns/bloom/item.js'
export type { BloomInfo, BloomOptions } from './patterns/bloom/layout.js'
export type { BloomSource, RebuildOptions } from './patterns/bloom/rebuild.js'
