import { toInt64 } from './numbers.js'
import { currentSite, fail } from './stack.js'
import { LuaTable } from './table.js'
import { asNumber, asString, type LuaFunction, typeName, type Value } from './values.js'

// How library functions read their arguments. `at` counts from 0.

export type Arguments = readonly Value[]

/** The most arguments and results that a library function can hold at once. */
export const MAX_VALUES = 8000

export function badArgument(at: number, problem: string): never {
  const site = currentSite()
  const callee = site.kind === 'operator' ? undefined : site.left
  const number = callee?.kind === 'method' ? at : at + 1
  if (callee?.kind === 'method' && number === 0) fail(`calling '${callee.name}' on bad self (${problem})`)
  fail(`bad argument #${number} to '${callee?.name ?? '?'}' (${problem})`)
}

export function badType(args: Arguments, at: number, expected: string): never {
  badArgument(at, `${expected} expected, got ${at < args.length ? typeName(args[at]) : 'no value'}`)
}

export function anyAt(args: Arguments, at: number): Value {
  return at < args.length ? args[at] : badArgument(at, 'value expected')
}

export function numberAt(args: Arguments, at: number): number {
  return asNumber(args[at]) ?? badType(args, at, 'number')
}

/** Truncated towards zero. Nil gives `fallback`, if there is one. */
export function integerAt(args: Arguments, at: number, fallback?: number): number {
  if (args[at] === undefined && fallback !== undefined) return fallback
  return Math.trunc(numberAt(args, at)) || 0
}

/** The same, cut down to a C `int`. */
export function int32At(args: Arguments, at: number, fallback?: number): number {
  const integer = integerAt(args, at, fallback)
  return Math.abs(integer) < 2 ** 63 ? integer | 0 : Number(BigInt.asIntN(32, toInt64(integer)))
}

export function stringAt(args: Arguments, at: number, fallback?: string): string {
  if (args[at] === undefined && fallback !== undefined) return fallback
  return asString(args[at]) ?? badType(args, at, 'string')
}

export function tableAt(args: Arguments, at: number): LuaTable {
  const value = args[at]
  return value instanceof LuaTable ? value : badType(args, at, 'table')
}

export function functionAt(args: Arguments, at: number): LuaFunction {
  const value = args[at]
  return typeof value === 'function' ? value : badType(args, at, 'function')
}

export function optionAt(args: Arguments, at: number, options: readonly string[], fallback?: string): string {
  const option = stringAt(args, at, fallback)
  return options.includes(option) ? option : badArgument(at, `invalid option '${option}'`)
}
