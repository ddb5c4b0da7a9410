import type { Events } from '../../client/events.js'
import type { Inbox } from '../../client/inbox.js'
import type { Lifecycle } from '../../client/lifecycle.js'
import type { Sources } from '../../client/retry.js'
import type { LockRequest } from './request.js'

export interface Granted {
  readonly outcome: 'granted'
  readonly token: number
  /** Redis had the request in its queue or its holds already. */
  readonly wasKnown: boolean
}

export interface Busy {
  readonly outcome: 'busy'
  /** The request's place in the queue. */
  readonly ticket: number
  /** When the lock may come free with no message to say so. */
  readonly checkInMs: number
  /** Who is in the way, for `describeHolder`. Only a request that did not queue is told. */
  readonly holder: string
  /** It has just joined the queue, with no other instance's waiter directly ahead. */
  readonly followsOwn?: boolean
  readonly wasKnown: boolean
}

/** Redis may have forgotten a holder, so it grants nothing for `waitMs`. With 0, only this answer is in doubt. */
export interface Recovering {
  readonly outcome: 'recovering'
  readonly waitMs: number
  /** The error for a call whose wait ends sooner. Absent where the delay is so short that every call sits it out. */
  readonly error?: () => Error
}

export type Answer = Granted | Busy | Recovering

/** Decides who holds a lock: one Redis, or a majority of several. Every call is safe to repeat. */
export interface LockBackend {
  /** Where a queued request hears that its turn has come. */
  readonly inbox: Inbox
  nextId(): string
  /** A request that is refused stays in the queue if it may, and leaves it otherwise. */
  acquire(request: LockRequest, mayQueue: boolean): Promise<Answer>
  /** Gives false if the hold is gone. */
  renew(request: LockRequest, ttlMs: number): Promise<boolean>
  /**
   * Removes all traces of a request that has ended, and gives false if its hold was gone already. Never rejects: what
   * cannot be done now is done when Redis is back.
   */
  release(request: LockRequest): Promise<boolean>
  forceRelease(name: string, token: number): Promise<boolean>
}

/** What locks need of their instance, which has one client or, for RedLock, several. */
export interface LockDeps extends Sources {
  readonly events: Events
  readonly lifecycle: Lifecycle
  readonly timeoutMs: number
}
