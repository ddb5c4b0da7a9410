import type { Order } from './order.js'

/** Where a key stands under one rule. */
export interface RuleStatus {
  name: string
  limit: number
  perMs: number
  remaining: number
  /** 0 unless this rule refuses. */
  retryAfterMs: number
  resetAfterMs: number
}

export interface Decision {
  allowed: boolean
  /** Of the rule that has least left. */
  limit: number
  /** How much more would pass right now. */
  remaining: number
  /** When the same call will pass, unless others come first. 0 if it is allowed. */
  retryAfterMs: number
  /** When the whole allowance is back under every rule. */
  resetAfterMs: number
  /** Redis was unavailable, so this process decided alone. */
  degraded: boolean
  /** In the order of the rules. */
  rules: RuleStatus[]
}

/** For each rule: what remains, the ms until the cost fits, and the ms until the key is idle. */
export type Readings = readonly number[]

export const READINGS_PER_RULE = 3

/** How long after the readings were taken every rule lets the cost through. */
export function delayOf({ rules }: Order, readings: Readings, offset: number): number {
  let delayMs = 0
  for (let index = 0; index < rules.length; index++) {
    delayMs = Math.max(delayMs, readings[offset + index * READINGS_PER_RULE + 1]!)
  }
  return delayMs
}

/** A reservation's decision describes the key as of its slot. */
export function decisionOf(order: Order, readings: Readings, offset: number, degraded: boolean): Decision {
  const delayMs = delayOf(order, readings, offset)
  const allowed = delayMs <= order.maxWaitMs
  const rules = order.rules.map(({ name, limit, perMs }, index): RuleStatus => {
    const at = offset + index * READINGS_PER_RULE
    const retryAfterMs = allowed ? 0 : readings[at + 1]!
    const resetAfterMs = readings[at + 2]! - (allowed ? delayMs : 0)
    return {
      name,
      limit,
      perMs,
      remaining: readings[at]!,
      retryAfterMs,
      resetAfterMs: Math.max(0, resetAfterMs),
    }
  })
  let { limit, remaining, resetAfterMs } = rules[0]!
  for (const rule of rules) {
    if (rule.remaining < remaining) ({ limit, remaining } = rule)
    resetAfterMs = Math.max(resetAfterMs, rule.resetAfterMs)
  }
  return { allowed, limit, remaining, retryAfterMs: allowed ? 0 : delayMs, resetAfterMs, degraded, rules }
}
