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
  readonly wasUnknown: boolean
}

export type Answer = Granted | Busy

export interface Asking {
  /** Whether a claim that is refused stays in the queue. Otherwise it leaves. */
  readonly mayQueue: boolean
  /** Others in this process are waiting for the lock already. */
  readonly isContended: boolean
}

/** Decides who holds a lock: one Redis, or a majority of several. Every call is safe to repeat. */
export interface Arbiter {
  /** Where a queued claim hears that its turn has come. */
  readonly inbox: Inbox
  nextId(): string
  ask(claim: Claim, asking: Asking): Promise<Answer>
  /** Gives false if the hold is gone. */
  renew(claim: Claim): Promise<boolean>
  /** Gives false if the hold was gone already. Never rejects: what cannot be done now is done when Redis is back. */
  release(claim: Claim): Promise<boolean>
  /** Removes whatever a claim that gave up may have left. Never rejects. */
  withdraw(claim: Claim): Promise<unknown>
}
