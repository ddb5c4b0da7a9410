import type { Clock, Timer } from '../../base/clock.js'
import type { Waiter } from '../../client/inbox.js'
import type { Claim } from './claim.js'
import { Line } from './line.js'
import { ALIVE_MS } from './queue-script.js'

/** Three checks fit in the time after which Redis takes the waiters for dead. */
const CHECK_MS = ALIVE_MS * 0.3

export interface Seat {
  readonly claim: Claim
  readonly waiter: Waiter
  /** No other instance's waiter was directly ahead of it in the queue. */
  readonly followsOwn: boolean
}

/**
 * This instance's waiters for one lock. Only the oldest checks with Redis. That keeps all of them alive there, and
 * finds what no message tells: a holder that expired, a foreign one that left, a wake-up that was lost.
 */
export class WaitingRoom {
  readonly line = new Line<Seat>()
  private timer: Timer | undefined
  private checkDueAt = Infinity
  private hasRecalled = false

  constructor(private readonly clock: Clock) {}

  checkWithin(delayMs: number): void {
    const boundedMs = Math.min(delayMs, CHECK_MS)
    const dueAt = this.clock.monotonic() + boundedMs
    if (dueAt >= this.checkDueAt) return
    this.timer?.cancel()
    this.checkDueAt = dueAt
    this.timer = this.clock.setTimer(boundedMs, () => this.check())
  }

  /** Redis had forgotten a waiter. It drops them from the front, so if that is the oldest, the others must ask too. */
  recallAfter(forgotten: Waiter): void {
    if (this.hasRecalled || forgotten !== this.line.first?.waiter) return
    this.hasRecalled = true
    for (const { waiter } of this.line) if (waiter !== forgotten) waiter.wake()
  }

  /** Wakes this instance's waiter if it is next, so that its request goes out with a release, and gives its claim. */
  wakeSuccessor(): Claim | undefined {
    const next = this.line.first
    if (!next?.followsOwn) return undefined
    next.waiter.wake('turn')
    return next.claim
  }

  close(): void {
    this.timer?.cancel()
  }

  private check(): void {
    this.checkDueAt = Infinity
    this.hasRecalled = false
    this.checkWithin(CHECK_MS)
    this.line.first?.waiter.wake()
  }
}
