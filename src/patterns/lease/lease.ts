import type { Timer, TimerOptions } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import { retry, type Sources } from '../../client/retry.js'

export interface LeaseTerms extends TimerOptions {
  /** For the message of `LOCK_LOST`: `the lock "order:7"`. */
  subject: string
  ttlMs: number
  /** When the request that got the grant was sent, on the monotonic clock. */
  sentAt: number
  /** Makes the lease last for `ttlMs` from now, and gives false if it is gone. */
  renew: (ttlMs: number) => Promise<boolean>
  /** Renews at least this often, for a holder that must soon learn of a loss. Default: at each third of the ttl. */
  renewEveryMs?: number
  onLost?: ((error: HoldfastError) => void) | undefined
}

const RENEWALS_PER_TTL = 3

/** How long a holder may rely on a lease: its ttl, less the 1% that clocks may drift and 2 ms for Redis's rounding. */
export function validityMs(ttlMs: number): number {
  return ttlMs - ttlMs / 100 - 2
}

/**
 * Keeps a grant alive, and knows when it may have ended without a word from Redis. Locks, cache fills and cache
 * writes all hold one. Validity is counted from the send, since the reply may be slow.
 */
export class Lease {
  private deadline: number
  private endsAt = Infinity
  private renewalTimer: Timer | undefined
  private deadlineTimer: Timer | undefined
  private isOver = false
  private lossError: HoldfastError | undefined

  constructor(
    private readonly sources: Sources,
    private readonly terms: LeaseTerms,
  ) {
    this.deadline = terms.sentAt + validityMs(terms.ttlMs)
    this.scheduleRenewal(terms.sentAt)
  }

  /** Why the lease is lost, if it is. Reads the clock: after a pause, the user's code may run before our timers. */
  get loss(): HoldfastError | undefined {
    if (!this.isOver && this.remainingMs <= 0) this.expire()
    return this.lossError
  }

  get remainingMs(): number {
    return this.deadline - this.sources.clock.monotonic()
  }

  /** After `maxHoldMs` from now, renewals extend the lease no further. They still find out if it is gone. */
  limitTo(maxHoldMs: number): void {
    this.endsAt = this.sources.clock.monotonic() + maxHoldMs + this.terms.ttlMs
  }

  /** Stops renewing. A lease that was valid until now is never reported lost. */
  end(): void {
    if (this.loss === undefined) this.stop()
  }

  lose(reason: string, cause?: unknown): void {
    if (this.isOver) return
    this.stop()
    const details = cause === undefined ? {} : { cause }
    this.lossError = new HoldfastError('LOCK_LOST', `Lost ${this.terms.subject}: ${reason}`, details)
    this.terms.onLost?.(this.lossError)
  }

  private stop(): void {
    this.isOver = true
    this.renewalTimer?.cancel()
    this.deadlineTimer?.cancel()
  }

  private expire(): void {
    this.lose(
      this.isPastMaxHold() ? 'it was held for longer than maxHold' : 'it could not be renewed in time',
    )
  }

  private isPastMaxHold(): boolean {
    return this.sources.clock.monotonic() >= this.endsAt - this.terms.ttlMs
  }

  private scheduleRenewal(renewedAt: number): void {
    const { clock } = this.sources
    const { ttlMs, renewEveryMs = Infinity } = this.terms
    const dueAt = Math.min(renewedAt + Math.min(ttlMs / RENEWALS_PER_TTL, renewEveryMs), this.deadline)
    this.renewalTimer = clock.setTimer(dueAt - clock.monotonic(), () => void this.renew(), this.terms)
  }

  private async renew(): Promise<void> {
    if (this.loss) return
    const { clock } = this.sources
    // Most holds end before their first renewal, so only now is a second timer worth its cost.
    this.deadlineTimer = clock.setTimer(this.remainingMs, () => this.expire(), this.terms)

    let sentAt = 0
    let ttlMs = 0
    const attempt = () => {
      sentAt = clock.monotonic()
      ttlMs = Math.floor(Math.min(this.terms.ttlMs, this.endsAt - sentAt))
      return this.loss || this.isOver ? Promise.resolve(false) : this.terms.renew(ttlMs)
    }
    try {
      if (!(await retry(this.sources, attempt, { until: this.deadline }))) this.lose('it is gone from Redis')
      if (this.loss || this.isOver) return
      this.deadline = Math.max(this.deadline, sentAt + validityMs(ttlMs))
    } catch (error) {
      // The lease still stands in Redis until its deadline, whatever refused the renewal.
      if (this.remainingMs <= 0) this.lose('it could not be renewed in time', error)
      if (this.isOver) return
    }
    this.deadlineTimer.cancel()
    this.scheduleRenewal(sentAt)
  }
}
