import { getHeapStatistics } from 'node:v8'
import {
  anyAt,
  type Arguments,
  badArgument,
  int32At,
  MAX_VALUES,
  optionAt,
  stringAt,
  tableAt,
} from '../runtime/arguments.js'
import { spend } from '../runtime/budget.js'
import { all, callFrom, first, metamethod, metatableOf, protectedCall } from '../runtime/calls.js'
import { identityOf } from '../runtime/hash-part.js'
import { next, nextItem } from '../runtime/iteration.js'
import { index, rawAssign, requireWritable } from '../runtime/operators.js'
import { fail, LuaError, NATIVE, position } from '../runtime/stack.js'
import { LuaTable } from '../runtime/table.js'
import {
  asNumber,
  asString,
  isTruthy,
  JSON_NULL,
  rawEquals,
  type Results,
  typeName,
  untilZeroByte,
  type Value,
} from '../runtime/values.js'

const UINT64_MAX = 2n ** 64n - 1n
const COLLECTOR_OPTIONS = ['stop', 'restart', 'collect', 'count', 'step', 'setpause', 'setstepmul']
const COLLECTOR_DEFAULT_SETTING = 200

export function tostring(value: Value): Value {
  const handler = typeof value === 'object' ? metamethod(value, '__tostring') : undefined
  if (handler !== undefined) return first(callFrom(NATIVE, handler, value))
  if (typeof value === 'object' || typeof value === 'function') {
    return `${typeName(value)}: 0x${(identityOf(value) * 16).toString(16).padStart(12, '0')}`
  }
  if (typeof value === 'boolean') return String(value)
  return value === JSON_NULL ? 'userdata: (nil)' : (asString(value) ?? 'nil')
}

/** `strtoul`, which wraps a negative number around. */
function parseInBase(text: string, base: number): number | undefined {
  const [, sign, spelt] = /^[ \t-\r]*([+-]?)([\da-z]+)[ \t-\r]*(?:\0|$)/i.exec(text) ?? []
  if (spelt === undefined) return undefined
  let value = 0n
  for (const character of base === 16 ? spelt.replace(/^0x(?=.)/i, '') : spelt) {
    const digit = parseInt(character, base)
    if (Number.isNaN(digit)) return undefined
    if (value <= UINT64_MAX) value = value * BigInt(base) + BigInt(digit)
    spend(1)
  }
  return Number(value > UINT64_MAX ? UINT64_MAX : BigInt.asUintN(64, sign === '-' ? -value : value))
}

function unpack(...args: Arguments): Results {
  const table = tableAt(args, 0)
  const from = int32At(args, 1, 1)
  const to = args[2] === undefined ? table.length() : int32At(args, 2)
  if (to - from + 1 + args.length > MAX_VALUES) fail('too many results to unpack')
  const values: Value[] = []
  for (let key = from; key <= to; key++) values.push(table.get(key))
  spend(values.length >> 4)
  return values
}

function select(...args: Arguments): Results {
  if (typeof args[0] === 'string' && args[0].startsWith('#')) return args.length - 1
  const wanted = int32At(args, 0)
  const start = wanted < 0 ? args.length + wanted : wanted
  return start >= 1 ? args.slice(start) : badArgument(0, 'index out of range')
}

/** Redis's own `pcall`: for an error that is a table, such as that of a command, it gives the message. */
function pcall(...args: Arguments): Results {
  // Given nothing, Redis calls the `true` that it has set aside as the first result.
  const outcome = protectedCall(args.length > 0 ? args[0] : true, args.slice(1))
  if (!(outcome instanceof LuaError)) return [true, ...all(outcome)]
  if (!(outcome.value instanceof LuaTable)) return [false, outcome.value]
  const message = index(outcome.value, 'err', NATIVE)
  return asString(message) === undefined ? [false, outcome.value, message] : [false, message]
}

function xpcall(...args: Arguments): Results {
  const handler = anyAt(args, 1)
  const outcome = protectedCall(args[0], [])
  if (!(outcome instanceof LuaError)) return [true, ...all(outcome)]
  // An error in the handler goes to the handler too, until Lua gives up.
  for (let { value } = outcome, tries = 0; typeof handler === 'function' && tries < 200; tries++) {
    const handled = protectedCall(handler, [value])
    if (!(handled instanceof LuaError)) return [false, first(handled)]
    value = handled.value
  }
  return [false, 'error in error handling']
}

function setmetatable(...args: Arguments): Results {
  const table = tableAt(args, 0)
  const metatable = args[1]
  if (args.length < 2 || !(metatable === undefined || metatable instanceof LuaTable)) {
    badArgument(1, 'nil or table expected')
  }
  if (metamethod(table, '__metatable') !== undefined) fail('cannot change a protected metatable')
  requireWritable(table, NATIVE)
  table.metatable = metatable
  return table
}

const kilobytesInUse = () => getHeapStatistics().used_heap_size / 1024

/** The collector is V8's, which takes no orders. */
function collectgarbage(...args: Arguments): Results {
  const option = optionAt(args, 0, COLLECTOR_OPTIONS, 'collect')
  int32At(args, 1, 0)
  if (option === 'count') return kilobytesInUse()
  if (option === 'step') return true
  return option.startsWith('set') ? COLLECTOR_DEFAULT_SETTING : 0
}

export const baseFunctions: Record<string, Value> = {
  _VERSION: 'Lua 5.1',
  collectgarbage,
  pcall,
  select,
  setmetatable,
  unpack,
  xpcall,
  // As in Lua 5.1, this is not the very function that `pairs` gives.
  next: (...args) => next(...args),
  pairs: (...args) => [next, tableAt(args, 0), undefined],
  ipairs: (...args) => [nextItem, tableAt(args, 0), 0],
  type: (...args) => typeName(anyAt(args, 0)),
  tostring: (...args) => tostring(anyAt(args, 0)),
  gcinfo: () => Math.floor(kilobytesInUse()),
  assert: (...args) =>
    isTruthy(anyAt(args, 0)) ? args : fail(untilZeroByte(stringAt(args, 1, 'assertion failed!'))),
  getmetatable: (...args) => metamethod(anyAt(args, 0), '__metatable') ?? metatableOf(args[0]),
  rawequal: (...args) => rawEquals(anyAt(args, 0), anyAt(args, 1)),
  rawget: (...args) => tableAt(args, 0).get(anyAt(args, 1)),
  rawset(...args) {
    rawAssign(tableAt(args, 0), anyAt(args, 1), anyAt(args, 2), NATIVE)
    return args[0]
  },
  tonumber(...args) {
    const base = int32At(args, 1, 10)
    if (base === 10) return asNumber(anyAt(args, 0))
    const text = stringAt(args, 0)
    return base >= 2 && base <= 36 ? parseInBase(text, base) : badArgument(1, 'base out of range')
  },
  error(...args) {
    const level = int32At(args, 1, 1)
    const message = level > 0 ? asString(args[0]) : undefined
    throw new LuaError(message === undefined ? args[0] : position(level) + message)
  },
}
