import ms from 'ms'
import { badArgument, requireName, requireOneOf, requireOptions } from '../../base/arguments.js'
import { parseLifetime, type Duration } from '../../base/duration.js'
import { HoldfastError } from '../../base/errors.js'

/** The order is part of the stored format. */
const ALGORITHMS = ['token-bucket', 'sliding-window', 'leaky-bucket'] as const

export type Algorithm = (typeof ALGORITHMS)[number]

/** @example { limit: 100, per: '1m', burst: 20 } */
export interface Rule {
  /** How much may pass in each `per`. */
  limit: number
  per: Duration
  /** How much a token bucket lets through at once. Default: `limit`. */
  burst?: number
  /** Default: `'token-bucket'`. */
  algorithm?: Algorithm
  /** Shown in headers. Default: the limiter's name, with the period if there are several rules (`api-1h`). */
  name?: string
}

export interface ResolvedRule {
  readonly name: string
  readonly algorithm: Algorithm
  readonly limit: number
  readonly perMs: number
  /** The most that can pass at once. */
  readonly capacity: number
  /** With `perMs`, finds the rule's usage in a key: the algorithm, plus 3 for each earlier rule that is alike in both. */
  readonly tag: number
}

export const RULE_OPTIONS = ['limit', 'per', 'burst', 'algorithm', 'name']

const MOST_RULES = 8
/** The most that a header can carry, and exact in a double when doubled. */
const LARGEST_AMOUNT = 999_999_999_999_999
export const CENTURY_MS = ms('100y')

function requireAmount(name: string, value: unknown): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= LARGEST_AMOUNT)
    return value
  throw badArgument(name, 'a whole number of at least 1, with at most 15 digits', value)
}

function capacityOf({ burst }: Rule, algorithm: Algorithm, limit: number, perMs: number): number {
  if (burst === undefined) return algorithm === 'leaky-bucket' ? 1 : limit
  if (algorithm !== 'token-bucket') throw badArgument('burst', `left out of a '${algorithm}' rule`, burst)
  if ((requireAmount('burst', burst) / limit) * perMs <= CENTURY_MS) return burst
  throw badArgument('burst', 'small enough to refill within 100 years', burst)
}

export function resolveRules(limiterName: string, given: Rule | readonly Rule[]): ResolvedRule[] {
  const rules = [given].flat()
  if (rules.length === 0 || rules.length > MOST_RULES) {
    throw badArgument('rule', `a rule or a list of 1 to ${MOST_RULES} rules`, given)
  }
  const resolved: ResolvedRule[] = []
  for (const rule of rules) {
    requireOptions('rule', rule, RULE_OPTIONS)
    const limit = requireAmount('limit', rule.limit)
    const perMs = parseLifetime('per', rule.per)
    const algorithm = requireOneOf('algorithm', rule.algorithm ?? 'token-bucket', ALGORITHMS)
    const alike = resolved.filter((other) => other.algorithm === algorithm && other.perMs === perMs)
    const name = rule.name ?? (rules.length === 1 ? limiterName : `${limiterName}-${ms(perMs)}`)
    resolved.push({
      name: requireName("a rule's name", name),
      algorithm,
      limit,
      perMs,
      capacity: capacityOf(rule, algorithm, limit, perMs),
      tag: ALGORITHMS.indexOf(algorithm) + ALGORITHMS.length * alike.length,
    })
  }
  return resolved
}

/** Refuses a cost that no amount of waiting would let through. */
export function requireCost(cost: unknown, rules: readonly ResolvedRule[]): number {
  const amount = requireAmount('cost', cost)
  for (const rule of rules) {
    const most = rule.algorithm === 'leaky-bucket' ? rule.limit : rule.capacity
    if (amount <= most) continue
    const reason = `the rule ${JSON.stringify(rule.name)} never lets more through at once`
    throw new HoldfastError('BAD_ARGUMENT', `cost must be at most ${most}, since ${reason}; got ${amount}`)
  }
  return amount
}
