import type { Clock, Timer } from '../../base/clock.js'
import type { Inbox } from '../../client/inbox.js'
import { LinkedList, type ListNode } from '../../base/linked-list.js'

/** Three checks fit in the 2 s after which Redis takes an instance's waiters for dead. */
const CHECK_MS = 600
/** For a user who has no channels, and so gets no wake-ups. */
const POLL_MS = 25

/** Why a waiter should ask again. Redis sends `turn`. */
export type WakeReason = 'turn' | 'check' | 'recall'

export interface LocalWaiter {
  readonly wake: (reason: WakeReason) => void
  /** No other instance's waiter was directly ahead of it in Redis. */
  readonly followsOwn: boolean
}

interface Queue {
  readonly waiters: LinkedList<LocalWaiter>
  timer: Timer | undefined
  checkDueAt: number
  hasRecalled: boolean
}

/**
 * This instance's waiters, by lock. Only the oldest of a lock checks with Redis. That keeps all of them alive there, and
 * finds what no message tells: a holder that expired, a foreign one that left, a wake-up that was lost.
 */
export class LocalWaiters {
  private readonly queues = new Map<string, Queue>()

  constructor(
    private readonly clock: Clock,
    private readonly inbox: Inbox,
  ) {}

  join(name: string, waiter: LocalWaiter): ListNode<LocalWaiter> {
    let queue = this.queues.get(name)
    if (queue === undefined) {
      queue = { waiters: new LinkedList(), timer: undefined, checkDueAt: Infinity, hasRecalled: false }
      this.queues.set(name, queue)
    }
    return queue.waiters.push(waiter)
  }

  leave(name: string, place: ListNode<LocalWaiter>): void {
    const queue = this.queues.get(name)!
    queue.waiters.remove(place)
    if (queue.waiters.first) return
    queue.timer?.cancel()
    this.queues.delete(name)
  }

  checkNow(name: string): void {
    this.queues.get(name)?.waiters.first?.wake('check')
  }

  /** This instance is releasing the lock. A waiter that is likely to be next asks in the same write, ahead of its message. */
  wakeSuccessor(name: string): void {
    const next = this.queues.get(name)?.waiters.first
    if (next && (next.followsOwn || this.inbox.isDeaf)) next.wake('turn')
  }

  checkWithin(name: string, delayMs: number): void {
    const queue = this.queues.get(name)!
    const boundedMs = Math.min(delayMs, this.inbox.isDeaf ? POLL_MS : CHECK_MS)
    const dueAt = this.clock.monotonic() + boundedMs
    if (dueAt >= queue.checkDueAt) return
    queue.timer?.cancel()
    queue.checkDueAt = dueAt
    queue.timer = this.clock.setTimer(boundedMs, () => {
      queue.checkDueAt = Infinity
      queue.hasRecalled = false
      this.checkWithin(name, CHECK_MS)
      this.checkNow(name)
    })
  }

  /** Redis had dropped a waiter. It drops them from the front, so if that is the oldest, the others must ask too. */
  recallAfter(name: string, dropped: ListNode<LocalWaiter>): void {
    const queue = this.queues.get(name)!
    if (queue.hasRecalled || dropped.ahead) return
    queue.hasRecalled = true
    for (const waiter of queue.waiters) if (waiter !== dropped.item) waiter.wake('recall')
  }
}
