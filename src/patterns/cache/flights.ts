import { offAbort, onAbort } from '../../base/abort.js'
import type { Clock, Timer } from '../../base/clock.js'
import { carriesTags, type TagVersion } from './entry.js'
import type { Policy } from './policy.js'

/** One attempt of this process to get a missing value. Other callers that miss the same key follow it. */
export class Flight {
  /** The lease that it holds or waits for. */
  leaseId = ''

  constructor(
    readonly key: string,
    /** When it began to hold or wait for that lease. */
    public since: number,
  ) {}
}

/** How a flight ended. Each caller has a ticket, numbered in order of arrival. */
export interface Outcome {
  /** Callers up to this ticket came before the load began, so no write that they know of can be missing from it. */
  readonly loadedAfter: number
  /** Callers up to this ticket came before Redis vouched for the value, as far as `tags` go. */
  readonly vouchedUpTo: number
  readonly tags: readonly TagVersion[]
  /** The value, for the flight's leader only. */
  readonly value?: unknown
  /** The value, for followers to copy. Missing if it cannot be copied. */
  readonly payload?: string | undefined
  /** Redis was unavailable. */
  readonly isCapped?: boolean
  readonly failure?: { readonly error: unknown }
}

/** A follower is served by an outcome, or must try again, or has waited too long for a flight. */
export type Turn = Outcome | 'again' | Flight

interface Follower {
  readonly ticket: number
  readonly policy: Policy
  readonly resume: (turn: Turn) => void
}

interface Route {
  /** Older flights that were overtaken may still be running too. */
  readonly current: Flight
  readonly followers: Set<Follower>
}

function serves(outcome: Outcome, { ticket, policy }: Follower): boolean {
  return (
    ticket <= outcome.loadedAfter || (ticket <= outcome.vouchedUpTo && carriesTags(outcome.tags, policy.tags))
  )
}

/** Lets the callers of one process share a load, but never one that may be older than a write they know of. */
export class Flights {
  lastTicket = 0
  private readonly routes = new Map<string, Route>()

  /** `ended` sends every follower away, so that none keeps a closed process alive. */
  constructor(
    private readonly clock: Clock,
    ended: AbortSignal,
  ) {
    onAbort(ended, () => {
      for (const { followers } of this.routes.values()) for (const { resume } of followers) resume('again')
    })
  }

  takeTicket(): number {
    return ++this.lastTicket
  }

  current(key: string): Flight | undefined {
    return this.routes.get(key)?.current
  }

  /** Starts a flight, which takes over the followers of any other. */
  async lead(key: string, fly: (flight: Flight) => Promise<Outcome>): Promise<Outcome> {
    const flight = new Flight(key, this.clock.monotonic())
    const followers = this.routes.get(key)?.followers ?? new Set()
    this.routes.set(key, { current: flight, followers })
    let outcome: Outcome | undefined
    try {
      return (outcome = await fly(flight))
    } finally {
      this.land(flight, outcome)
    }
  }

  /** Waits on the current flight. An aborted signal gives `'again'`. */
  follow(key: string, ticket: number, policy: Policy): Promise<Turn> {
    const { followers } = this.routes.get(key)!
    const { waitMs, signal } = policy
    return new Promise((resolve) => {
      let timer: Timer
      const resume = (turn: Turn) => {
        timer.cancel()
        offAbort(signal, leave)
        followers.delete(follower)
        resolve(turn)
      }
      const leave = () => resume('again')
      const follower = { ticket, policy, resume }
      // Each loader gets `wait` of its own, so the followers of a hung one do not all start loads.
      const checkPatience = () => {
        const flight = this.current(key)!
        const remainingMs = flight.since + waitMs - this.clock.monotonic()
        if (remainingMs > 0) timer = this.clock.setTimer(remainingMs, checkPatience)
        else resume(flight)
      }
      timer = this.clock.setTimer(waitMs, checkPatience)
      onAbort(signal, leave)
      followers.add(follower)
    })
  }

  private land(flight: Flight, outcome: Outcome | undefined): void {
    const route = this.routes.get(flight.key)
    if (route === undefined) return
    const isCurrent = route.current === flight
    if (isCurrent) this.routes.delete(flight.key)
    // The error of a loader that was given up on is no answer for those who now wait for another.
    else if (outcome?.failure) return

    for (const follower of route.followers) {
      if (outcome && serves(outcome, follower)) follower.resume(outcome)
      else if (isCurrent) follower.resume('again')
    }
  }
}
