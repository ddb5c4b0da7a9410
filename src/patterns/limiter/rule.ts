import ms from 'ms'
import { badArgument, requireName, requireOneOf, requireOptions } from '../../base/arguments.js'
import { parseLifetime, type Duration } from '../../base/duration.js'
import { CALENDAR_UNITS, calendarOf, type Calendar, type CalendarUnit } from './calendar.js'

const ALGORITHMS = ['token-bucket', 'sliding-window', 'leaky-bucket', 'fixed-window'] as const

export type Algorithm = (typeof ALGORITHMS)[number]

interface CommonRule {
  /** How much may pass in each period. `0` refuses everything, and `Infinity` nothing. */
  limit: number
  /**
   * Once this rule has refused a `take`, the key is refused for this long. Default: no block. `peek`, `wait` and a
   * cost that can never pass start no block.
   */
  blockFor?: Duration
  /** Shown in headers. Default: the limiter's name, with the period if there are several rules (`api-1h`). */
  name?: string
}

interface RateRule extends CommonRule {
  per: Duration
  /** How much a token bucket lets through at once. Default: `limit`. */
  burst?: number
  /** Default: `'token-bucket'`. */
  algorithm?: Algorithm
  calendar?: never
  timeZone?: never
}

interface CalendarRule extends CommonRule {
  /** The count starts again at midnight, or at midnight before the first of the month. */
  calendar: CalendarUnit
  /**
   * An IANA name, such as `'Europe/Berlin'`. Default: `'UTC'`. A change takes effect when the key's current period
   * ends.
   */
  timeZone?: string
  algorithm?: 'fixed-window'
  per?: never
  burst?: never
}

/**
 * @example { limit: 100, per: '1m', burst: 20 }
 * @example { limit: 10_000, calendar: 'month', timeZone: 'America/New_York' }
 */
export type Rule = RateRule | CalendarRule

export interface ResolvedRule {
  readonly name: string
  readonly algorithm: Algorithm
  readonly limit: number
  /** For a calendar, 24 hours or 30 days. */
  readonly perMs: number
  readonly calendar: Calendar | undefined
  /** The most that can pass at once. */
  readonly capacity: number
  readonly blockMs: number
  /** With `perMs`, finds the rule's usage in a key. */
  readonly tag: number
}

export const RULE_OPTIONS = ['limit', 'per', 'burst', 'algorithm', 'calendar', 'timeZone', 'blockFor', 'name']

const MOST_RULES = 8
/** The most that a header can carry, and exact in a double when doubled. */
const LARGEST_AMOUNT = 999_999_999_999_999
export const CENTURY_MS = ms('100y')
const NOMINAL_MS = { day: ms('1d'), month: ms('30d') }

/** Part of the stored format. A tag modulo 3 is the kind of meter: a token bucket, a window or a leaky bucket. */
const FIRST_TAGS = {
  'token-bucket': 0,
  'sliding-window': 1,
  'leaky-bucket': 2,
  'fixed-window': 25,
  calendar: 49,
}

/** Rules that are alike in kind and period are told apart by their order. */
function tagOf(kind: keyof typeof FIRST_TAGS, perMs: number, earlier: readonly ResolvedRule[]): number {
  const alike = earlier.filter(
    (other) => (other.calendar ? 'calendar' : other.algorithm) === kind && other.perMs === perMs,
  )
  return FIRST_TAGS[kind] + 3 * alike.length
}

const isAmount = (value: unknown): value is number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= LARGEST_AMOUNT

/** Whether the rule needs a count. Any other refuses everything, or nothing. */
export const isCounted = ({ limit }: { limit: number }) => limit > 0 && limit < Infinity

/** A window counts each charge for a time of its own, where a bucket has one level for all. */
export const isWindow = ({ algorithm }: ResolvedRule) => algorithm.endsWith('window')

/** Whether no amount of waiting would let the cost through. */
export const neverAdmits = ({ algorithm, limit, capacity }: ResolvedRule, cost: number) =>
  cost > (algorithm === 'leaky-bucket' ? limit : capacity)

function requireLimit(limit: unknown): number {
  if (isAmount(limit) || limit === 0 || limit === Infinity) return limit
  throw badArgument('limit', 'a whole number from 0 with at most 15 digits, or Infinity', limit)
}

function capacityOf({ burst }: Rule, algorithm: Algorithm, limit: number, perMs: number): number {
  if (burst !== undefined && algorithm !== 'token-bucket') {
    throw badArgument('burst', `left out of a '${algorithm}' rule`, burst)
  }
  if (burst !== undefined && burst !== limit && !isAmount(burst)) {
    throw badArgument('burst', 'a whole number of at least 1, with at most 15 digits', burst)
  }
  if (!isCounted({ limit })) return limit
  if (burst === undefined) return algorithm === 'leaky-bucket' ? 1 : limit
  if ((burst / limit) * perMs <= CENTURY_MS) return burst
  throw badArgument('burst', 'small enough to refill within 100 years', burst)
}

function periodOf({ per, calendar, timeZone, algorithm }: Rule) {
  if (calendar === undefined) {
    if (timeZone !== undefined) throw badArgument('timeZone', 'left out of a rule with no calendar', timeZone)
    const perMs = parseLifetime('per', per)
    return { algorithm: requireOneOf('algorithm', algorithm ?? 'token-bucket', ALGORITHMS), perMs }
  }
  const unit = requireOneOf('calendar', calendar, CALENDAR_UNITS)
  if (per !== undefined) throw badArgument('per', 'left out of a rule with a calendar', per)
  return {
    algorithm: requireOneOf('the algorithm of a calendar', algorithm ?? 'fixed-window', ['fixed-window']),
    perMs: NOMINAL_MS[unit],
    calendar: calendarOf(unit, timeZone),
  }
}

export function resolveRules(limiterName: string, given: Rule | readonly Rule[]): ResolvedRule[] {
  const rules = [given].flat()
  if (rules.length === 0 || rules.length > MOST_RULES) {
    throw badArgument('rule', `a rule or a list of 1 to ${MOST_RULES} rules`, given)
  }
  const resolved: ResolvedRule[] = []
  for (const rule of rules) {
    requireOptions('rule', rule, RULE_OPTIONS)
    const limit = requireLimit(rule.limit)
    const { algorithm, perMs, calendar } = periodOf(rule)
    const name =
      rule.name ?? (rules.length === 1 ? limiterName : `${limiterName}-${rule.calendar ?? ms(perMs)}`)
    resolved.push({
      name: requireName("a rule's name", name),
      algorithm,
      limit,
      perMs,
      calendar,
      capacity: capacityOf(rule, algorithm, limit, perMs),
      blockMs: parseLifetime('blockFor', rule.blockFor ?? 0, { zero: true }),
      tag: tagOf(calendar ? 'calendar' : algorithm, perMs, resolved),
    })
  }
  return resolved
}
