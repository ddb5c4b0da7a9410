export { connect, type ConnectOptions, type Holdfast } from './connect.js'
export { connectRedlock } from './connect-redlock.js'

export type { Clock, Timer } from './base/clock.js'
export type { Duration } from './base/duration.js'
export { HoldfastError, type ErrorCode } from './base/errors.js'
export type { Random } from './base/random.js'

export type { EventName, HoldfastEvents, Listener, Stats, Tally } from './client/events.js'
export type { CloseOptions } from './client/lifecycle.js'
export type { NodeRedisClient } from './client/node-redis.js'
export type { EpochCause } from './client/topology/epoch.js'
export type { IoredisClient, Target } from './client/target.js'

export type * from './patterns/bloom/public.js'
export type * from './patterns/cache/public.js'
export type * from './patterns/limiter/public.js'
export type * from './patterns/lock/public.js'
export type * from './patterns/once/public.js'
