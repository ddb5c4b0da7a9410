import { requireOptions } from '../base/arguments.js'
import { systemClock } from '../base/clock.js'
import type { Decision, RuleStatus } from '../patterns/limiter/decision.js'

export interface HeaderOptions {
  /** Also give `X-RateLimit-Limit`, `-Remaining` and `-Reset` (a Unix time in seconds). Default: `false`. */
  legacyHeaders?: boolean | undefined
}

const LONGEST_NAME = 64
// A structured field's string is printable ASCII. Quotes and separators go too, for clients that merely split.
const UNSAFE_IN_NAME = /[^ -~]|["\\,;%]/gu

const seconds = (ms: number) => Math.ceil(ms / 1000)

/**
 * The draft's effective window: the time within which no more than what remains can be used. On a refusal it ends with
 * `Retry-After`, which must not come before it.
 */
const windowOf = ({ retryAfterMs, refillAfterMs }: RuleStatus) => retryAfterMs || refillAfterMs

/** What can never pass has no time. */
const timeParameter = (ms: number) => (ms === Infinity ? '' : `;t=${seconds(ms)}`)

const isTighter = (rule: RuleStatus, other: RuleStatus) =>
  (rule.retryAfterMs - other.retryAfterMs || other.remaining - rule.remaining) > 0

/** Gives the name as a header can carry it, unlike the others in the list. */
function addName(names: string[], given: string): string {
  const base = given.replace(UNSAFE_IN_NAME, encodeURIComponent).slice(0, LONGEST_NAME)
  let name = base
  for (let repeat = 2; names.includes(name); repeat++) name = `${base}-${repeat}`
  names.push(name)
  return name
}

/**
 * The headers for one decision, or for those of several stacked limiters: `RateLimit` and `RateLimit-Policy`
 * as in IETF draft 11, and `Retry-After` on a refusal that will end. A rule with no limit is left out.
 * @example
 * rateLimitHeaders(await logins.take(key))
 * // { RateLimit: '"login";r=4;t=12', 'RateLimit-Policy': '"login";q=5;w=60' }
 */
export function rateLimitHeaders(
  decisions: Decision | readonly Decision[],
  options: HeaderOptions = {},
): Record<string, string> {
  requireOptions('the options of rateLimitHeaders', options, ['legacyHeaders'])
  return headersOf([decisions].flat(), options.legacyHeaders)
}

export function headersOf(decisions: readonly Decision[], hasLegacy = false): Record<string, string> {
  const names: string[] = []
  let [state, policy] = ['', '']
  let tightest: RuleStatus | undefined
  for (const { rules } of decisions) {
    for (const rule of rules) {
      if (rule.limit === Infinity) continue
      const item = `${names.length === 0 ? '' : ', '}"${addName(names, rule.name)}"`
      state += `${item};r=${rule.remaining}${timeParameter(windowOf(rule))}`
      policy += `${item};q=${rule.limit};w=${seconds(rule.perMs)}`
      if (tightest === undefined || isTighter(rule, tightest)) tightest = rule
    }
  }
  if (tightest === undefined) return {}

  const headers: Record<string, string> = { RateLimit: state, 'RateLimit-Policy': policy }
  const { retryAfterMs, resetAfterMs } = tightest
  if (retryAfterMs > 0 && retryAfterMs < Infinity) headers['Retry-After'] = String(seconds(retryAfterMs))
  if (hasLegacy) {
    headers['X-RateLimit-Limit'] = String(tightest.limit)
    headers['X-RateLimit-Remaining'] = String(tightest.remaining)
    const resetAt = systemClock.now() + (retryAfterMs || resetAfterMs)
    if (resetAt < Infinity) headers['X-RateLimit-Reset'] = String(seconds(resetAt))
  }
  return headers
}
