import ms from 'ms'
import { badArgument } from './arguments.js'

/** Milliseconds, or text with a unit: `250`, `'10m'`, `'1.5 hours'`. */
export type Duration = number | string

export interface DurationRules {
  zero?: boolean
  infinite?: boolean
}

/** A hundred years. Any point in time so far ahead is still exact in microseconds, in JavaScript and in Lua. */
const LONGEST_MS = 100 * 365.25 * 86_400_000

const ENDS_IN_UNIT = /[a-z]$/i

// Durations are parsed on every call, and programs use only a handful.
const parsedTexts = new Map<string, number>()
const MOST_PARSED_TEXTS = 256

function parseText(text: string): number {
  let parsed = parsedTexts.get(text)
  if (parsed === undefined) {
    parsed = ENDS_IN_UNIT.test(text) ? (ms(text as ms.StringValue) ?? NaN) : NaN
    if (parsedTexts.size < MOST_PARSED_TEXTS) parsedTexts.set(text, parsed)
  }
  return parsed
}

/** Whole milliseconds, at least 1 unless the rules allow zero. */
export function parseDuration(name: string, value: unknown, rules?: DurationRules): number {
  const parsed = typeof value === 'string' ? parseText(value) : value
  if (typeof parsed === 'number') {
    if (parsed > 0 && parsed <= LONGEST_MS) return Math.max(1, Math.round(parsed))
    if ((parsed === 0 && rules?.zero) || (parsed === Infinity && rules?.infinite)) return parsed
  }
  const range = `${rules?.zero ? 'of zero or more' : 'above zero'}, up to 100 years`
  const forms = `milliseconds or text with a unit, such as '10m'${rules?.infinite ? ', or Infinity' : ''}`
  throw badArgument(name, `a duration ${range}: ${forms}`, value)
}

/** A `ttl` or `per`. A small bare number is refused, because Redis users mean seconds by it. */
export function parseLifetime(name: string, value: unknown, rules?: DurationRules): number {
  if (typeof value === 'number' && value > 0 && value < 1000) {
    throw badArgument(name, `written with its unit when under 1000: '${value}s' or '${value}ms'`, value)
  }
  return parseDuration(name, value, rules)
}
