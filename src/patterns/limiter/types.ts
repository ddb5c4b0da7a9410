import type { Duration } from '../../base/duration.js'
import type { Decision } from './decision.js'
import type { Rule } from './rule.js'
import type { OutagePolicy } from './store.js'

/** Whose allowance is meant: a user, an address, an API token. 7, 7n and '7' are one key. */
export type LimiterKey = string | number | bigint

export interface LimiterOptions {
  /**
   * Who decides while Redis is unavailable: this process by the same rule, or a fixed answer.
   * Default: `'local'`.
   */
  whenUnavailable?: OutagePolicy
}

export interface TakeOptions {
  /** A whole number of at least 1; a refund may also be 0. Default: `1`. */
  cost?: number | undefined
  /**
   * Stands in for the limiter's rules in this call. What the key has used carries over. A rule with another `per` or
   * `algorithm` starts from the usage of the stored rule nearest in period. A key remembers its 16 latest rules.
   */
  rule?: Rule | readonly Rule[] | undefined
}

export interface WaitOptions extends TakeOptions {
  /** Ends the wait with the signal's reason. */
  signal?: AbortSignal | undefined
  /**
   * If the next slot is further off, the call rejects with `RATE_LIMITED`. Default: `Infinity`. That is at once if
   * this process can tell, and otherwise by `maxWait`. A caller that is held back after a stall already has its slot,
   * and may resume later.
   */
  maxWait?: Duration | undefined
}

export interface RefundOptions extends TakeOptions {
  /**
   * The decision that made the charge. Its cost and rule are then the defaults. The refund goes where the charge went,
   * also across an outage, and lifts a block that began meanwhile. A window gives back that charge, if it still counts.
   */
  decision?: Decision | undefined
}

/** Registered, so that a limiter made through `require` fits a middleware made through `import`. */
export const WARN: unique symbol = Symbol.for('holdfast.warn')

/** Each call works detached. */
export interface Limiter {
  readonly name: string
  /**
   * Charges the cost to every rule, or to none.
   * @example const { allowed, retryAfterMs } = await api.take(user.id)
   */
  take: (key: LimiterKey, cost?: number | TakeOptions) => Promise<Decision>
  /**
   * Whether `take` would pass, without charging.
   * @example const { remaining } = await api.peek(user.id)
   */
  peek: (key: LimiterKey, cost?: number | TakeOptions) => Promise<Decision>
  /**
   * Resolves when the cost fits, and charges it then. Callers go in order, and between processes nearly so. The
   * first claims its cost in Redis, so `take` cannot starve it. The claim of a dead process lapses within 2.5 s.
   * @example await partner.wait('all', { maxWait: '30s' })
   */
  wait: (key: LimiterKey, cost?: number | WaitOptions) => Promise<Decision>
  /**
   * Gives a cost back, up to the full allowance. It is dropped if Redis holds the charge and is unavailable.
   * @example await api.refund(user.id, estimate - actual)
   */
  refund: (key: LimiterKey, cost?: number | RefundOptions) => Promise<void>
  /**
   * Forgets what the key has used, and lifts its block. Rejects with `UNAVAILABLE` in an outage.
   * @example await logins.reset(email)
   */
  reset: (key: LimiterKey) => Promise<void>
  /** Lets the middleware warn through the instance's events. */
  readonly [WARN]: (code: string, message: string) => void
}

export interface LimiterFactory {
  /**
   * A rate limiter. Limiters of one name share their counts, in every process.
   * @example const logins = limiter('login', { limit: 5, per: '1m' })
   * @example const api = limiter('api', [{ limit: 10, per: '1s' }, { limit: 1000, per: '1h' }])
   */
  (name: string, rules: (Rule & LimiterOptions) | readonly Rule[], options?: LimiterOptions): Limiter
}
