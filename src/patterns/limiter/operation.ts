import type { Clock } from '../../base/clock.js'
import { isCounted, neverAdmits, type ResolvedRule } from './rule.js'

/** A `revoke` is the refund of a known charge. It also lifts a block, since the refusal that began it counted that charge. */
export type Action = 'take' | 'peek' | 'wait' | 'cancel' | 'refund' | 'revoke' | 'reset'

/** Who is waiting, for a `wait` and its `cancel`. */
export interface WaitTerms {
  readonly id: number
  readonly waitedMs: number
  /** How much longer the caller will wait. */
  readonly maxWaitMs: number
  /** For a `cancel`: what the wait was answered with. */
  readonly ticket: number
}

/** What to do to a key. All the plain takes of one limiter share one operation. */
export class Operation {
  /** The rules that a store is asked about. */
  readonly counted: readonly ResolvedRule[]
  readonly isQuestion: boolean
  /** It can never pass, so a store is asked only what remains. */
  readonly isHopeless: boolean
  /** The longest block that its decision can show. */
  readonly blockMs: number
  private json: string | undefined

  constructor(
    readonly action: Action,
    readonly rules: readonly ResolvedRule[],
    readonly cost: number,
    readonly waiter?: WaitTerms,
    /** For a `revoke`: its charge is at least this old. */
    readonly ageMs = 0,
  ) {
    this.counted = rules.filter(isCounted)
    this.isQuestion = action === 'take' || action === 'peek' || action === 'wait'
    this.isHopeless = this.isQuestion && rules.some((rule) => neverAdmits(rule, cost))
    this.blockMs = this.isQuestion && !this.isHopeless ? Math.max(...rules.map(({ blockMs }) => blockMs)) : 0
  }

  /** What a store carries out. */
  get effective(): Operation {
    return this.isHopeless ? new Operation('peek', this.counted, 1) : this
  }

  /** As lua/apply.lua takes it, with the calendars' boundaries around `time`, or else around the clock's. */
  encode(clock: Pick<Clock, 'now'>, time?: number): string {
    if (this.json !== undefined) return this.json
    const json = JSON.stringify(this.effective.fields(time ?? clock.now()))
    if (!this.counted.some(({ calendar }) => calendar)) this.json = json
    return json
  }

  private fields(time: number): unknown[] {
    const { action, cost, waiter, counted } = this
    const [first, second] = counted
    // Redis spends more on decoding a number than on the bucket's arithmetic.
    if (action === 'take' && first?.tag === 0 && first.blockMs === 0 && !second)
      return [cost, first.perMs, first.limit, first.capacity]
    const terms = waiter ? [waiter.id, waiter.waitedMs, waiter.maxWaitMs, waiter.ticket] : this.ageMs
    const rules = counted.flatMap(({ tag, perMs, limit, capacity, blockMs, calendar }) => [
      ...[tag, perMs, limit, capacity, blockMs],
      calendar?.boundariesAround(time) ?? 0,
    ])
    return [action, cost, terms, ...rules]
  }
}
