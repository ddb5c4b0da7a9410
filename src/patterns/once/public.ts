// The types that `holdfast` exports for this pattern.
import type { Duration } from '../../base/duration.js'

export interface OnceOptions {
  /** How long the result is kept, and an attempt that gave none is remembered. */
  keep: Duration
  /**
   * What the call asks for, such as a request's body. The same key with another one is `CONFLICT`. Default: none. Only
   * its hash is stored. A call with none conflicts too, and an attempt that failed still counts.
   */
  fingerprint?: string
  /** The lease. It is renewed while the work runs, so it is how long a dead process blocks others. Default: `'30s'`. */
  ttl?: Duration
  /** How long to wait for another caller's attempt, or for Redis. Default: `'1m'`. */
  wait?: Duration
  /** Ends the wait, with the signal's reason. It has no effect once the work has started. Default: none. */
  signal?: AbortSignal
}

export interface OnceContext {
  /** Aborts, with `LOCK_LOST`, by the time that another attempt could start. */
  readonly signal: AbortSignal
  /** The fencing token: above that of every earlier attempt. */
  readonly token: number
  /** An earlier attempt may have had its effect, so look for that before causing it again. */
  readonly mayHaveRun: boolean
}

export type OnceWork<Result> = (context: OnceContext) => Result | PromiseLike<Result>

/**
 * Runs the work unless it has completed under this key within `keep`, and gives what the first completed work gave.
 * @example await once(`charge:${id}`, ({ mayHaveRun }) => charge(order, { mayHaveRun }), { keep: '24h' })
 */
export type Once = <Result>(key: string, work: OnceWork<Result>, options: OnceOptions) => Promise<Result>
