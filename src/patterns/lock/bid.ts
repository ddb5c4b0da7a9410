import { untilAborted } from '../../base/abort.js'
import { unavailable } from '../../client/failures.js'
import type { Waiter } from '../../client/inbox.js'
import type { Activity } from '../../client/lifecycle.js'
import { backoffMs, retry } from '../../client/retry.js'
import { validityMs } from '../lease/lease.js'
import type { Answer, Busy } from './arbiter.js'
import type { Claim } from './claim.js'
import type { Place } from './line.js'
import type { Desk } from './surroundings.js'
import { WaitingRoom, type Seat } from './waiting-room.js'

/** How long a call waits, and what ends its wait sooner. */
export interface Patience {
  readonly startedAt: number
  readonly deadline: number
  readonly signal: AbortSignal | undefined
  /** Absent for a call made by running work, which `close` lets finish. */
  readonly closing: AbortSignal | undefined
}

/** Asks for one lock until it is granted or the wait is over, and leaves nothing behind if it is not. */
export class Bid implements Activity {
  /** When the last request was sent, on the monotonic clock. */
  sentAt = 0
  private mayQueue = false
  private isFirstRequest = true
  private openWaiter: Waiter | undefined
  private seat: { room: WaitingRoom; place: Place<Seat> } | undefined
  private wasWokenByMessage = false

  constructor(
    private readonly desk: Desk,
    private readonly claim: Claim,
    private readonly patience: Patience,
  ) {}

  async run(): Promise<Answer> {
    const { clock, lifecycle, timeoutMs } = this.desk
    const { startedAt, deadline, signal } = this.patience
    // Even a call that does not wait for the lock outlasts a dropped connection.
    const until = Math.max(deadline, startedAt + timeoutMs)
    const pause = (failures: number) => this.sleep(backoffMs(this.desk.random, failures), until)
    const { ttlMs } = this.claim.terms
    let wasLate = false
    let isGranted = false
    lifecycle.begin(this)
    try {
      for (;;) {
        const asking = retry(this.desk, () => this.ask(), { until, pause })
        const answer = await (signal ? untilAborted(asking, signal) : asking)
        if (answer === undefined) continue
        if (answer.wasUnknown) this.seat?.room.recallAfter(this.waiter)
        if (answer.outcome === 'busy') {
          if (!this.mayQueue) return answer
          this.takeSeat(answer).checkWithin(answer.checkInMs)
          await this.sleep(Infinity, deadline)
          continue
        }
        signal?.throwIfAborted()
        // A grant that is mostly spent on arrival is worth one more request. One that is spent is no grant.
        const now = clock.monotonic()
        isGranted = this.sentAt + validityMs(ttlMs) - now > (wasLate ? 0 : ttlMs / 3)
        if (isGranted) return answer
        if (wasLate && now >= until) throw unavailable(`its replies take longer than the ttl of ${ttlMs} ms`)
        if (wasLate) await pause(1)
        wasLate = true
      }
    } finally {
      this.leave(isGranted)
    }
  }

  /** The instance has closed. The next request says so. */
  abort(): void {
    this.openWaiter?.wake()
  }

  private get waiter(): Waiter {
    return (this.openWaiter ??= this.desk.arbiter.inbox.open(this.claim.id))
  }

  private ask(): Promise<Answer | undefined> {
    const { claim, isFirstRequest } = this
    const { arbiter } = this.desk
    this.patience.signal?.throwIfAborted()
    this.isFirstRequest = false
    this.sentAt = this.desk.clock.monotonic()
    const isPlain = claim.terms.mode === 'exclusive' && claim.terms.owner === undefined
    if (isFirstRequest && isPlain && arbiter.take && !this.desk.rooms.has(claim.name))
      return arbiter.take(claim)

    this.mayQueue = this.sentAt < this.patience.deadline
    // Opened before the request, or a wake-up could pass it by.
    this.openWaiter = this.waiter
    return arbiter.ask(claim, this.mayQueue)
  }

  private async sleep(longestMs: number, until: number): Promise<void> {
    const { signal, closing } = this.patience
    signal?.throwIfAborted()
    const sleepMs = Math.min(longestMs, until - this.desk.clock.monotonic())
    this.wasWokenByMessage = Boolean(await this.waiter.next(sleepMs, signal, closing))
    signal?.throwIfAborted()
    closing?.throwIfAborted()
  }

  private takeSeat({ followsOwn = false }: Busy): WaitingRoom {
    if (this.seat) return this.seat.room
    const room = this.desk.rooms.get(this.claim.name) ?? new WaitingRoom(this.desk.clock)
    this.desk.rooms.set(this.claim.name, room)
    this.claim.isQueued = true
    this.seat = { room, place: room.line.join({ claim: this.claim, waiter: this.waiter, followsOwn }) }
    return room
  }

  private leave(isGranted: boolean): void {
    const { lifecycle } = this.desk
    this.openWaiter?.close()
    if (this.seat) {
      const { room, place } = this.seat
      room.line.leave(place)
      if (room.line.first === undefined) {
        room.close()
        this.desk.rooms.delete(this.claim.name)
      } else if (isGranted && !this.wasWokenByMessage) {
        // This waiter's message never came, so the next one's may be lost too.
        room.line.first.waiter.wake()
      }
    }
    if (!isGranted) {
      this.claim.isWithdrawn = true
      void lifecycle.track(this.desk.arbiter.withdraw(this.claim))
    }
    lifecycle.end(this)
  }
}
