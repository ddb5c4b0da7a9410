export { Cached, Locked } from './methods.js'
export { HOLDFAST, HoldfastModule, InjectHoldfast, type HoldfastModuleOptions } from './module.js'
export { RateLimit, type RateLimitOptions } from './rate-limit.js'
export { HoldfastThrottlerStorage } from './throttler-storage.js'
