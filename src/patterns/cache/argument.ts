import { createHash } from 'node:crypto'
import { isDate } from 'node:util/types'
import { badArgument } from '../../base/arguments.js'

/** Starts the text of every argument that does not stand for itself. */
const ENCODED = '='
const LONGEST_TEXT = 200
/** Past this, an argument most likely holds itself. */
const MOST_LEVELS = 32
const NEEDS_QUOTES = /^=|\p{Surrogate}/u
const BARE_FIELD = /^\w+$/
const KINDS = 'a string, number, bigint, boolean, null, Date, or an array or plain object of those'

function prototypeCount(value: object): number {
  const prototype = Object.getPrototypeOf(value) as object | null
  return prototype === null ? 0 : 1 + prototypeCount(prototype)
}

/**
 * Whether its key tells all that there is to it, which a Date with a time zone's would not. Prototypes are counted, since
 * it may come from another realm, as under Jest, or have none, as a parsed query does.
 */
function isPlain(value: object): boolean {
  if (Object.getOwnPropertySymbols(value).length > 0) return false
  const members = Array.isArray(value) ? value.length : isDate(value) ? 0 : undefined
  if (members === undefined) return prototypeCount(value) <= 1
  return prototypeCount(value) === 2 && Object.keys(value).length <= members
}

/** `path` holds the steps to `value`, for the error. Parentheses, since a cluster would place a key by its braces. */
function encode(value: unknown, name: string, path: (string | number)[]): string {
  if (typeof value === 'string') return JSON.stringify(value)
  if (typeof value === 'bigint') return `${value}n`
  if (value === null || typeof value === 'boolean') return String(value)
  if (typeof value === 'number' && !Number.isNaN(value)) return String(value)
  if (typeof value !== 'object') throw refusal(name, path, KINDS, value)
  if (!isPlain(value))
    throw refusal(name, path, `${KINDS}, with no class, symbol or field added to it`, value)
  if (isDate(value)) {
    if (Number.isNaN(value.getTime())) throw refusal(name, path, 'a valid Date', NaN)
    return value.toISOString()
  }
  if (path.length >= MOST_LEVELS)
    throw refusal(name, path.slice(0, 1), `at most ${MOST_LEVELS} levels deep, and not hold itself`, value)

  const encodeAt = (member: unknown, step: string | number) => encode(member, name, [...path, step])
  if (Array.isArray(value)) return `[${Array.from(value, encodeAt).join()}]`
  const fields: string[] = []
  for (const field of Object.keys(value).sort()) {
    const member = (value as Record<string, unknown>)[field]
    if (member !== undefined)
      fields.push(`${BARE_FIELD.test(field) ? field : JSON.stringify(field)}:${encodeAt(member, field)}`)
  }
  return `(${fields.join()})`
}

function refusal(name: string, path: (string | number)[], takes: string, got: unknown) {
  const steps = path.map((step) =>
    typeof step === 'string' && BARE_FIELD.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  )
  return badArgument(`${name}'s argument${steps.join('')}`, takes, got)
}

/** The key of a call: `product:7`, `list:=(page:2,shop:"a")`, or `list:=#` and a hash of that. */
export function keyOfCall(name: string, argument: unknown): string {
  const standsForItself =
    typeof argument === 'string'
      ? !NEEDS_QUOTES.test(argument)
      : typeof argument === 'bigint' || (typeof argument === 'number' && !Number.isNaN(argument))
  const text = standsForItself ? String(argument) : ENCODED + encode(argument, name, [])
  if (text.length <= LONGEST_TEXT) return `${name}:${text}`
  return `${name}:${ENCODED}#${createHash('sha256').update(text).digest('base64url')}`
}

/** The loader runs later. Were the caller to change its argument by then, another's value would get this key. */
export function snapshotOf(argument: unknown): unknown {
  if (typeof argument !== 'object' || argument === null) return argument
  if (Array.isArray(argument)) return argument.map(snapshotOf)
  if (isDate(argument)) return new Date(argument)
  const copy: Record<string, unknown> = { ...argument }
  for (const field of Object.keys(copy)) copy[field] = snapshotOf(copy[field])
  return copy
}
