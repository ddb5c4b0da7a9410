import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.js'
import { decisionOf } from './decision.js'
import { LocalStore, MOST_KEYS, SLACK_MS } from './local-store.js'
import { Operation } from './operation.js'
import type { Call } from './store.js'

/** As in Redis, so that the two counts agree. */
const EXACT_ENTRIES = 1000
const AT_ONCE = { id: 0, waitedMs: 0, maxWaitMs: 0, ticket: 0 }

/** Redis knows nothing of the callers of an outage, so counted with its own they would pass for a reset. */
const countOf = (key: string, isInOutage: boolean) => (isInOutage ? `local ${key}` : `shared ${key}`)

/**
 * Redis counts a caller when it grants the slot, but a stall can hold the reply back until the next slots are due too.
 * So the process also counts its callers as they resume, and holds back one that would break the rule.
 */
export class Pacer {
  private readonly resumed: LocalStore
  /** By key: the longest that a caller has resumed after asking. */
  private lags: LRUCache<string, number> | undefined

  constructor(private readonly clock: Clock) {
    this.resumed = new LocalStore(clock, EXACT_ENTRIES)
  }

  /** Counts a caller who has a slot and gives 0, or gives the ms for which it must still be held. */
  admit(call: Call, askedAt: number): number {
    const { counted, cost } = call.operation
    const key = countOf(call.key, call.outage !== undefined)
    // This process cannot know where Redis's fixed windows begin.
    const rules = counted.filter(({ algorithm }) => algorithm !== 'fixed-window')
    if (rules.length === 0) return 0
    this.lags ??= new LRUCache({ max: MOST_KEYS })
    const operation = new Operation('wait', rules, cost, AT_ONCE)
    const ask = () => decisionOf(operation, this.resumed.apply(key, operation), false).retryAfterMs
    const lagMs = Math.max(this.lags.get(key) ?? 0, this.clock.monotonic() - askedAt)
    this.lags.set(key, lagMs)

    const holdMs = ask()
    if (holdMs <= lagMs + SLACK_MS) return holdMs
    // No stall explains so long a hold. Redis knows better: the key was reset or refunded elsewhere.
    this.resumed.forget(key)
    return ask()
  }

  /** Follows a refund or a reset. */
  follow(key: string, operation: Operation): void {
    for (const count of [countOf(key, false), countOf(key, true)])
      if (this.lags?.has(count)) this.resumed.apply(count, operation)
  }
}
