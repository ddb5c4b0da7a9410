import { HoldfastError } from '../../base/errors.js'
import type { Activity } from '../../client/lifecycle.js'
import { Lease } from '../lease/lease.js'
import type { Claim } from './claim.js'
import type { Desk } from './surroundings.js'

/** A lock as Redis has granted it. All re-entries by the call chain share one. */
export class Grant implements Activity {
  readonly lease: Lease
  readonly grantedAt: number
  private lossError: HoldfastError | undefined
  private watchers: Set<(error: HoldfastError) => void> | undefined

  /** `sentAt` is when the request that got it was sent, on the monotonic clock. */
  constructor(
    private readonly desk: Desk,
    readonly claim: Claim,
    readonly token: number,
    sentAt: number,
  ) {
    this.grantedAt = desk.clock.monotonic()
    this.lease = new Lease(desk, {
      subject: `the lock "${claim.name}"`,
      ttlMs: claim.terms.ttlMs,
      sentAt,
      renew: () => desk.arbiter.renew(claim),
      onLost: (error) => this.onLost(error),
    })
    desk.lifecycle.begin(this)
  }

  get loss(): HoldfastError | undefined {
    return this.lease.loss ?? this.lossError
  }

  watch(watcher: (error: HoldfastError) => void): void {
    ;(this.watchers ??= new Set()).add(watcher)
  }

  unwatch(watcher: (error: HoldfastError) => void): void {
    this.watchers?.delete(watcher)
  }

  /** `close` has run out of time. The key stays until its lease ends, since the work may still be running. */
  abort(): void {
    this.lease.lose('the instance was closed while the work still ran')
  }

  async release(): Promise<void> {
    const { arbiter, clock, events, lifecycle, rooms } = this.desk
    const { name } = this.claim
    this.lease.end()
    const durationMs = clock.monotonic() - this.grantedAt
    if (this.lossError) {
      // The key may still be ours, but the caller need not wait for a Redis that has already failed it.
      void arbiter.withdraw(this.claim).then(() => lifecycle.end(this))
      return
    }
    const wasHeld = await arbiter.release(this.claim, rooms.get(name)?.wakeSuccessor())
    lifecycle.end(this)
    // A release that was so slow that the lease ran out meanwhile says nothing about the work.
    if (wasHeld || this.lease.remainingMs <= 0) events.emit('lock:released', { name, durationMs })
    else this.onLost(new HoldfastError('LOCK_LOST', `Lost the lock "${name}": it is gone from Redis`))
  }

  private onLost(error: HoldfastError): void {
    this.lossError = error
    this.desk.events.emit('lock:lost', { name: this.claim.name, error })
    this.watchers?.forEach((watcher) => watcher(error))
  }
}
