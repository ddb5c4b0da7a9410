import type { ResolvedRule } from './rule.js'

/** What a key was like before a reservation, so that the reservation can be taken back. Only the script reads it. */
export type Ticket = readonly number[]

export type Action = 'take' | 'peek' | 'reserve' | 'cancel' | 'refund' | 'reset'

/** What to do to a key. All the plain calls of one limiter share one order. */
export class Order {
  /** As the script takes it. */
  readonly json: string

  constructor(
    readonly action: Action,
    readonly rules: readonly ResolvedRule[],
    readonly cost: number,
    /** How far ahead the charge may lie. */
    readonly maxWaitMs = 0,
    ticket: Ticket = [],
  ) {
    const terms = rules.flatMap(({ tag, perMs, limit, capacity }) => [tag, perMs, limit, capacity])
    this.json = JSON.stringify([action, cost, maxWaitMs, ticket, ...terms])
  }
}
