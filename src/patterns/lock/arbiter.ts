import type { Inbox } from '../../client/inbox.js'
import type { Claim } from './claim.js'

export interface Granted {
  readonly outcome: 'granted'
  readonly token: number
  /** The claim was in no queue when the request came. */
  readonly wasUnknown: boolean
}

export interface Busy {
  readonly outcome: 'busy'
  /** When the lock may come free with no message to say so. */
  readonly checkInMs: number
  /** Who is in the way, for `describeHolder`. Only a claim that did not queue is told. */
  readonly holder: string
  /** The claim has just joined the queue, with no other instance's waiter directly ahead. */
  readonly followsOwn?: boolean
  readonly wasUnknown: boolean
}

export type Answer = Granted | Busy

/** Decides who holds a lock: one Redis, or a majority of several. Every call is safe to repeat. */
export interface Arbiter {
  /** Where a queued claim hears that its turn has come. */
  readonly inbox: Inbox
  nextId(): string
  /** A cheaper first request, for an exclusive claim with no owner. Gives nothing unless the lock is free. */
  take?(claim: Claim): Promise<Granted | undefined>
  /** A claim that is refused stays in the queue if it may, and leaves it otherwise. */
  ask(claim: Claim, mayQueue: boolean): Promise<Answer>
  /** Gives false if the hold is gone. */
  renew(claim: Claim): Promise<boolean>
  /**
   * Gives false if the hold was gone already. Never rejects: what cannot be done now is done when Redis is back.
   * A `successor` is about to ask by itself, so it is sent no message.
   */
  release(claim: Claim, successor?: Claim): Promise<boolean>
  /** Removes whatever a claim that gave up may have left. Never rejects. */
  withdraw(claim: Claim): Promise<unknown>
}
