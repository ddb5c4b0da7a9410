import { charged, reserve } from './budget.js'
import { callFrom, failOnType, first, metamethod } from './calls.js'
import { power } from './power.js'
import { failAt, type Site } from './stack.js'
import { LuaTable } from './table.js'
import { asNumber, asString, isTruthy, rawEquals, typeName, type Value } from './values.js'

// What compiled code calls for an operator, or for the part of it that is too rare to write out in place.

const MAX_METATABLE_CHAIN = 100
const LONG_STRING_BYTES = 1 << 16

export function index(target: Value, key: Value, site: Site): Value {
  if (target instanceof LuaTable) {
    const value = target.get(key)
    if (value !== undefined || target.metatable === undefined) return value
  }
  return indexThroughMetatables(target, key, site)
}

function indexThroughMetatables(target: Value, key: Value, site: Site): Value {
  for (let step = 0; step < MAX_METATABLE_CHAIN; step++) {
    const value = target instanceof LuaTable ? target.get(key) : undefined
    if (value !== undefined) return value
    const handler = metamethod(target, '__index')
    if (handler === undefined) {
      if (target instanceof LuaTable) return undefined
      failOnType(site, 'index', target, step === 0 ? site.left : undefined)
    }
    if (typeof handler === 'function') return first(callFrom(site, handler, target, key))
    target = handler
  }
  failAt(site, 'loop in gettable')
}

export function assign(target: Value, key: Value, value: Value, site: Site): void {
  if (target instanceof LuaTable && target.metatable === undefined) rawAssign(target, key, value, site)
  else assignThroughMetatables(target, key, value, site)
}

function assignThroughMetatables(target: Value, key: Value, value: Value, site: Site): void {
  for (let step = 0; step < MAX_METATABLE_CHAIN; step++) {
    const handler = metamethod(target, '__newindex')
    if (target instanceof LuaTable) {
      const old = target.get(key)
      if (old !== undefined || handler === undefined) return rawAssign(target, key, value, site)
      // Lua checks the key and makes room for it before it looks for a handler.
      rawAssign(target, key, undefined, site)
    } else if (handler === undefined) failOnType(site, 'index', target, step === 0 ? site.left : undefined)
    if (typeof handler === 'function') return void callFrom(site, handler, target, key, value)
    target = handler
  }
  failAt(site, 'loop in settable')
}

export function requireWritable(table: LuaTable, site: Site): void {
  if (table.isReadOnly) failAt(site, 'Attempt to modify a readonly table')
}

export function rawAssign(table: LuaTable, key: Value, value: Value, site: Site): void {
  requireWritable(table, site)
  if (key === undefined) failAt(site, 'table index is nil')
  if (key !== key) failAt(site, 'table index is NaN')
  table.set(key, value)
}

const ARITHMETIC = {
  __add: (a: number, b: number) => a + b,
  __sub: (a: number, b: number) => a - b,
  __mul: (a: number, b: number) => a * b,
  __div: (a: number, b: number) => a / b,
  __mod: (a: number, b: number) => a - Math.floor(a / b) * b,
  __pow: power,
  __unm: (a: number) => -a,
}

export type ArithmeticEvent = keyof typeof ARITHMETIC

export function arithmetic(event: ArithmeticEvent, left: Value, right: Value, site: Site): Value {
  const a = asNumber(left)
  const b = asNumber(right)
  if (a !== undefined && b !== undefined) return ARITHMETIC[event](a, b)
  return callBinaryHandler(event, left, right, site, 'perform arithmetic on', a === undefined)
}

export function concatenate(left: Value, right: Value, site: Site): Value {
  const a = asString(left)
  const b = asString(right)
  if (a === undefined || b === undefined) {
    return callBinaryHandler('__concat', left, right, site, 'concatenate', a === undefined)
  }
  if (a.length + b.length < LONG_STRING_BYTES) return a + b
  // `+` would put off the copying to some later moment, when nothing checks that there is room.
  reserve(a.length + b.length)
  return [a, b].join('')
}

function callBinaryHandler(
  event: string,
  left: Value,
  right: Value,
  site: Site,
  action: string,
  blameLeft: boolean,
) {
  const handler = metamethod(left, event) ?? metamethod(right, event)
  if (handler !== undefined) return first(callFrom(site, handler, left, right))
  return blameLeft ? failOnType(site, action, left, site.left) : failOnType(site, action, right, site.right)
}

export function length(value: Value, site: Site): number {
  if (value instanceof LuaTable) return value.length()
  return typeof value === 'string' ? value.length : failOnType(site, 'get length of', value, site.left)
}

/** A comparison has a handler only if both sides agree on it. */
function compareByHandler(event: string, left: Value, right: Value, site: Site): boolean | undefined {
  const handler = metamethod(left, event)
  if (handler === undefined || handler !== metamethod(right, event)) return undefined
  return isTruthy(first(callFrom(site, handler, left, right)))
}

export function equals(left: Value, right: Value, site: Site): boolean {
  if (rawEquals(left, right)) return true
  if (!(left instanceof LuaTable && right instanceof LuaTable)) return false
  return compareByHandler('__eq', left, right, site) ?? false
}

export function lessThan(left: Value, right: Value, site: Site): boolean {
  if (typeof left === 'number' && typeof right === 'number') return left < right
  if (typeof left === 'string' && typeof right === 'string') return charged(left) < right
  return compareByHandler('__lt', left, right, site) ?? failToCompare(left, right, site)
}

export function lessOrEqual(left: Value, right: Value, site: Site): boolean {
  if (typeof left === 'string' && typeof right === 'string') return charged(left) <= right
  return (
    compareByHandler('__le', left, right, site) ??
    !(compareByHandler('__lt', right, left, site) ?? failToCompare(left, right, site))
  )
}

function failToCompare(left: Value, right: Value, site: Site): never {
  const [a, b] = [typeName(left), typeName(right)]
  // Lua tells the names apart by their third letter, so a string and a thread pass for two strings.
  failAt(site, a[2] === b[2] ? `attempt to compare two ${a} values` : `attempt to compare ${a} with ${b}`)
}

export function loopBound(value: Value, role: string, site: Site): number {
  return asNumber(value) ?? failAt(site, `'for' ${role} must be a number`)
}
