import type { Timer } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import { retry, type Sources } from '../../client/retry.js'

export interface LeaseTerms {
  /** For the message of `LOCK_LOST`: `the lock "order:7"`. */
  subject: string
  ttlMs: number
  /** When the request that got the grant was sent, on the monotonic clock. */
  sentAt: number
  /** Extends the lease in Redis by `ttlMs`, and gives false if it is gone. It must never bring one back. */
  renew: () => Promise<boolean>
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
  private renewsUntil = Infinity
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

  /** Sends no renewal later than `maxHoldMs` from now. */
  limitTo(maxHoldMs: number): void {
    this.renewsUntil = this.sources.clock.monotonic() + maxHoldMs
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
    return this.sources.clock.monotonic() >= this.renewsUntil
  }

  private scheduleRenewal(renewedAt: number): void {
    const { clock } = this.sources
    const delayMs = renewedAt + this.terms.ttlMs / RENEWALS_PER_TTL - clock.monotonic()
    this.renewalTimer = clock.setTimer(delayMs, () => void this.renew())
  }

  private async renew(): Promise<void> {
    if (this.loss) return
    const { clock } = this.sources
    // Most holds end before their first renewal, so only now is a second timer worth its cost.
    this.deadlineTimer = clock.setTimer(this.remainingMs, () => this.expire())
    if (this.isPastMaxHold()) return

    let sentAt = 0
    const attempt = () => {
      sentAt = clock.monotonic()
      return this.loss || this.isOver ? Promise.resolve(false) : this.terms.renew()
    }
    try {
      if (!(await retry(this.sources, attempt, { until: this.deadline }))) this.lose('it is gone from Redis')
    } catch (error) {
      // The lease still stands in Redis until its deadline, whatever refused the renewal.
      if (this.remainingMs <= 0) this.lose('it could not be renewed in time', error)
      return
    }
    if (this.loss || this.isOver) return
    this.deadlineTimer.cancel()
    this.deadline = sentAt + validityMs(this.terms.ttlMs)
    this.scheduleRenewal(sentAt)
  }
}
