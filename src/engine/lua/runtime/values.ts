import { charged } from './budget.js'
import type { Coroutine } from './coroutine.js'
import { formatNumber, parseNumber } from './numbers.js'
import type { Site } from './stack.js'
import { LuaTable } from './table.js'

/** The only userdata there is: `cjson.null`. */
export const JSON_NULL = Symbol('cjson.null')

/** `undefined` is nil. A string holds one byte in each character. */
export type Value =
  undefined | boolean | number | string | LuaTable | LuaFunction | Coroutine | typeof JSON_NULL

/** One result is itself, so it costs nothing. Any other number of them is an array, which no one may change. */
export type Results = Value | readonly Value[]

export interface LuaFunction {
  (...args: Value[]): Results | PendingCall
  /** The same function in a form that can be suspended, if it was compiled for coroutines. */
  steps?: (...args: Value[]) => Steps
}

/** Yields each call that it wants made, and is resumed with the results. */
export type Steps = Generator<PendingCall, Results | PendingCall, Results>

/** A call that a function leaves to its caller, so that it takes no room on the JavaScript stack. */
export class PendingCall {
  constructor(
    readonly callee: LuaFunction,
    readonly args: readonly Value[],
    readonly site: Site,
  ) {}
}

export const NO_RESULTS: readonly Value[] = []

export const isMany = Array.isArray as (results: unknown) => results is readonly Value[]

export function isTruthy(value: Value): boolean {
  return value !== undefined && value !== false
}

/** Equality without metamethods. */
export function rawEquals(left: Value, right: Value): boolean {
  return (typeof left === 'string' ? charged(left) : left) === right
}

export function typeName(value: Value): string {
  if (value === undefined) return 'nil'
  if (value === JSON_NULL) return 'userdata'
  if (typeof value === 'object') return value instanceof LuaTable ? 'table' : 'thread'
  return typeof value
}

/** A number, or a string that spells one. */
export function asNumber(value: Value): number | undefined {
  if (typeof value === 'number') return value
  return typeof value === 'string' ? parseNumber(charged(value)) : undefined
}

/** A string, or a number spelt out. */
export function asString(value: Value): string | undefined {
  if (typeof value === 'string') return charged(value)
  return typeof value === 'number' ? formatNumber(value) : undefined
}

/** What C code sees of a string: the part before the first zero byte. */
export function untilZeroByte(text: string): string {
  const end = charged(text).indexOf('\0')
  return end < 0 ? text : text.slice(0, end)
}
