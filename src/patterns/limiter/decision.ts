import type { Operation } from './operation.js'
import { isCounted, neverAdmits } from './rule.js'

/** Where a key stands under one rule. */
export interface RuleStatus {
  name: string
  limit: number
  /** For a calendar, 24 hours or 30 days. */
  perMs: number
  remaining: number
  /** 0 unless this rule refuses. */
  retryAfterMs: number
  /** When `remaining` next grows. 0 if nothing is used. */
  refillAfterMs: number
  resetAfterMs: number
}

export interface Decision {
  allowed: boolean
  /** Of the rule that has least left. */
  limit: number
  /** How much more would pass right now. */
  remaining: number
  /** When the same call will pass, unless others come first. 0 if it is allowed, `Infinity` if it never can be. */
  retryAfterMs: number
  /** When the whole allowance is back under every rule. */
  resetAfterMs: number
  /** Redis was unavailable, so this process decided alone. */
  degraded: boolean
  /** In the order of the rules. */
  rules: RuleStatus[]
}

/** As lua/apply.lua replies. */
export type Readings = readonly number[]

export const READINGS_PER_RULE = 4

export function decisionOf(operation: Operation, readings: Readings, degraded: boolean): Decision {
  let offset = 0
  const rules = operation.rules.map((rule): RuleStatus => {
    const { name, limit, perMs } = rule
    const status = {
      name,
      limit,
      perMs,
      remaining: limit,
      retryAfterMs: 0,
      refillAfterMs: 0,
      resetAfterMs: 0,
    }
    if (isCounted(rule)) {
      status.remaining = readings[offset++]!
      status.retryAfterMs = readings[offset++]!
      status.refillAfterMs = readings[offset++]!
      status.resetAfterMs = readings[offset++]!
    }
    if (operation.isHopeless && neverAdmits(rule, operation.cost)) status.retryAfterMs = Infinity
    return status
  })
  let { limit, remaining, retryAfterMs, resetAfterMs } = rules[0]!
  for (const rule of rules) {
    if (rule.remaining < remaining) ({ limit, remaining } = rule)
    retryAfterMs = Math.max(retryAfterMs, rule.retryAfterMs)
    resetAfterMs = Math.max(resetAfterMs, rule.resetAfterMs)
  }
  return { allowed: retryAfterMs === 0, limit, remaining, retryAfterMs, resetAfterMs, degraded, rules }
}
