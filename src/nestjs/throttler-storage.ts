import { badArgument } from '../base/arguments.js'
import type { Holdfast } from '../connect.js'
import type { LimiterOptions } from '../patterns/limiter/types.js'

/** As `@nestjs/throttler` defines it. Its times are seconds, although it passes milliseconds. */
interface ThrottlerRecord {
  totalHits: number
  timeToExpire: number
  isBlocked: boolean
  timeToBlockExpire: number
}

const seconds = (ms: number) => Math.ceil(ms / 1000)

/**
 * A storage for `@nestjs/throttler` 6. It counts as that package's own does, in a sliding window, but for all processes.
 * Each throttler is the limiter `throttler:<name>`, and the second argument takes a limiter's `whenUnavailable`.
 * @example
 * ThrottlerModule.forRootAsync({
 *   inject: [HOLDFAST],
 *   useFactory: (holdfast) => ({ throttlers: [{ limit: 10, ttl: 60_000 }], storage: new HoldfastThrottlerStorage(holdfast) }),
 * })
 */
export class HoldfastThrottlerStorage {
  constructor(
    private readonly holdfast: Pick<Holdfast, 'limiter'>,
    private readonly options: LimiterOptions = {},
  ) {
    if (typeof holdfast?.limiter !== 'function') throw badArgument('holdfast', 'made by connect', holdfast)
  }

  async increment(
    key: string,
    ttlMs: number,
    limit: number,
    blockMs: number,
    name: string,
  ): Promise<ThrottlerRecord> {
    // With their unit, since a limiter refuses a small bare number as seconds by mistake.
    const rule = { limit, per: `${ttlMs}ms`, blockFor: `${blockMs}ms`, algorithm: 'sliding-window' } as const
    const limiter = this.holdfast.limiter(`throttler:${name}`, rule, this.options)
    const { allowed, remaining, retryAfterMs, rules } = await limiter.take(key)
    if (allowed) {
      const timeToExpire = seconds(rules[0]!.refillAfterMs)
      return {
        totalHits: limit === Infinity ? 0 : limit - remaining,
        timeToExpire,
        isBlocked: false,
        timeToBlockExpire: 0,
      }
    }

    // The throttler counts afresh after a block. So hits that would outlast it go now, while it keeps everyone out.
    if (blockMs > 0 && blockMs < ttlMs && retryAfterMs >= blockMs) await limiter.refund(key, limit)
    const timeToBlockExpire = seconds(Math.min(retryAfterMs, blockMs || ttlMs))
    return { totalHits: limit + 1, timeToExpire: timeToBlockExpire, isBlocked: true, timeToBlockExpire }
  }
}
