import type { Clock } from '../../base/clock.js'
import { wait } from '../../base/wait.js'
import { carriesTags, freshMsFor, NONE, type Target } from './entry.js'
import type { CachedRead } from './store.js'

/** One attempt of this process to get a missing value. Other callers that miss the same key follow it. */
export interface Flight {
  /** The holder of the lease that it has or waits for. */
  holder: string
  /** When it began to hold or wait for that lease. */
  since: number
  /** Handed on to a flight that overtakes this one. */
  followers: Set<Follower> | undefined
}

/** How a flight ended. Each read has a ticket, numbered in the order in which they began. */
export interface Outcome {
  /** Callers up to this ticket came before the load began, so no write that they know of can be missing from it. */
  loadedAfter: number
  /** The value as Redis holds it. */
  stored?: CachedRead
  /** Callers up to this ticket came before Redis was asked, and confirmed `stored`. */
  confirmedAfter?: number
  /** The value, for the flight's leader only. */
  value?: unknown
  /** The value, for followers to copy. Missing if it cannot be copied. */
  payload?: string | undefined
  /** Redis was unavailable. */
  isInOutage?: boolean
  failure?: { readonly error: unknown }
}

/** What one caller does in either role. */
export interface Roles {
  lead(flight: Flight): Promise<Outcome>
  onFollow(): void
  /** Makes another caller's outcome this one's own. */
  adopt(outcome: Outcome): Promise<Outcome> | Outcome
}

/** `'rejected'`: the flight ended with no outcome. `undefined`: the follower has to look again. */
type FollowResult = Outcome | 'rejected' | undefined

interface Follower {
  readonly ticket: number
  readonly target: Target
  readonly resume: (result: FollowResult) => void
}

function serves({ loadedAfter, confirmedAfter = 0, stored }: Outcome, { ticket, target }: Follower): boolean {
  if (ticket <= loadedAfter) return true
  if (stored === undefined || ticket > confirmedAfter) return false
  return carriesTags(stored.entry, target.tags) && stored.ageMs < freshMsFor(stored.entry, target.policy)
}

/** Lets the callers of one process share a load, but never one that may be older than a write they know of. */
export class SingleFlight {
  lastTicket = 0
  /** The newest for each key. Older ones that were overtaken may still be running. */
  private readonly flights = new Map<string, Flight>()

  constructor(
    private readonly clock: Clock,
    private readonly ended: AbortSignal,
  ) {}

  isUnderWay(entryKey: string): boolean {
    return this.flights.has(entryKey)
  }

  /** Follows the key's flight, or leads one if there is none or it takes longer than `wait`. */
  async share(target: Target, ticket: number, roles: Roles): Promise<Outcome> {
    const { entryKey, policy } = target
    const arrivedAt = this.clock.monotonic()
    for (let now = arrivedAt; ; now = this.clock.monotonic()) {
      policy.signal?.throwIfAborted()
      this.ended.throwIfAborted()
      const current = this.flights.get(entryKey)
      // Each loader gets `wait` of its own, so the followers of a hung one do not all start loads.
      const patienceMs = current ? Math.max(arrivedAt, current.since) + policy.waitMs - now : 0
      if (current && patienceMs > 0) {
        roles.onFollow()
        const result = await this.follow(current, ticket, target, patienceMs)
        if (result === undefined) continue
        if (result !== 'rejected') return await roles.adopt(result)
        // Most likely all will be rejected too. Following each other, they would find that out one by one.
        return await roles.lead({ holder: '', since: this.clock.monotonic(), followers: undefined })
      }

      const flight = { holder: current?.holder ?? '', since: now, followers: current?.followers }
      this.flights.set(entryKey, flight)
      let outcome: Outcome | undefined
      try {
        return (outcome = await roles.lead(flight))
      } finally {
        this.settle(entryKey, flight, outcome)
      }
    }
  }

  private follow(flight: Flight, ticket: number, target: Target, patienceMs: number) {
    const followers = (flight.followers ??= new Set())
    return wait<FollowResult>(this.clock, patienceMs, [target.policy.signal, this.ended], (resume) => {
      const follower = { ticket, target, resume }
      followers.add(follower)
      return () => followers.delete(follower)
    })
  }

  private settle(entryKey: string, flight: Flight, outcome: Outcome | undefined): void {
    const current = this.flights.get(entryKey)
    if (current === flight) this.flights.delete(entryKey)
    // The error of a loader that was given up on is no answer for those who now wait for another.
    else if (outcome?.failure) return

    for (const follower of current?.followers ?? NONE) {
      if (outcome && serves(outcome, follower)) follower.resume(outcome)
      else if (current === flight) follower.resume(outcome ? undefined : 'rejected')
    }
  }
}
