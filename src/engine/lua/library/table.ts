import { type Arguments, functionAt, int32At, stringAt, tableAt } from '../runtime/arguments.js'
import { spend } from '../runtime/budget.js'
import { callFrom, first } from '../runtime/calls.js'
import { lessThan, requireWritable } from '../runtime/operators.js'
import { fail, NATIVE } from '../runtime/stack.js'
import type { LuaTable } from '../runtime/table.js'
import { TextBuilder } from '../runtime/text-builder.js'
import { asString, isTruthy, NO_RESULTS, type Results, typeName, type Value } from '../runtime/values.js'

function put(table: LuaTable, key: number, value: Value): void {
  requireWritable(table, NATIVE)
  spend(1)
  table.set(key, value)
}

function concat(...args: Arguments): string {
  const separator = stringAt(args, 1, '')
  const table = tableAt(args, 0)
  const result = new TextBuilder()
  for (let key = int32At(args, 2, 1), last = int32At(args, 3, table.length()); key <= last; key++) {
    const value = table.get(key)
    result.add(
      asString(value) ?? fail(`invalid value (${typeName(value)}) at index ${key} in table for 'concat'`),
    )
    if (key < last && separator !== '') result.add(separator)
  }
  return result.finish()
}

function insert(...args: Arguments): Results {
  const table = tableAt(args, 0)
  if (args.length !== 2 && args.length !== 3) fail("wrong number of arguments to 'insert'")
  const end = table.length() + 1
  const position = args.length === 2 ? end : int32At(args, 1)
  for (let key = end; key > position; key--) put(table, key, table.get(key - 1))
  put(table, position, args[args.length - 1])
  return NO_RESULTS
}

function remove(...args: Arguments): Results {
  const table = tableAt(args, 0)
  const last = table.length()
  const position = int32At(args, 1, last)
  if (position < 1 || position > last) return NO_RESULTS
  const removed = table.get(position)
  for (let key = position; key < last; key++) put(table, key, table.get(key + 1))
  put(table, last, undefined)
  return removed
}

/** Quicksort with a median of three, comparing in Lua's order: the sort is not stable, and ties must fall alike. */
function sort(...args: Arguments): Results {
  const table = tableAt(args, 0)
  const order = args[1] === undefined ? undefined : functionAt(args, 1)

  function precedes(a: Value, b: Value): boolean {
    spend(1)
    return order ? isTruthy(first(callFrom(NATIVE, order, a, b))) : lessThan(a, b, NATIVE)
  }

  function swap(a: number, b: number): void {
    const value = table.get(a)
    put(table, a, table.get(b))
    put(table, b, value)
  }

  function swapIfReversed(a: number, b: number): boolean {
    const isReversed = precedes(table.get(b), table.get(a))
    if (isReversed) swap(a, b)
    return isReversed
  }

  /** Gives the pivot's final place. */
  function partition(low: number, middle: number, high: number): number {
    const pivot = table.get(middle)
    swap(middle, high - 1)
    for (let up = low, down = high - 1; ; swap(up, down)) {
      while (precedes(table.get(++up), pivot)) if (up > high) fail('invalid order function for sorting')
      while (precedes(pivot, table.get(--down))) if (down < low) fail('invalid order function for sorting')
      if (down < up) {
        swap(high - 1, up)
        return up
      }
    }
  }

  function sortRange(low: number, high: number): void {
    while (low < high) {
      swapIfReversed(low, high)
      if (high - low === 1) return
      const middle = (low + high) >>> 1
      if (!swapIfReversed(low, middle)) swapIfReversed(middle, high)
      if (high - low === 2) return
      const pivot = partition(low, middle, high)
      if (pivot - low < high - pivot) {
        sortRange(low, pivot - 1)
        low = pivot + 1
      } else {
        sortRange(pivot + 1, high)
        high = pivot - 1
      }
    }
  }

  sortRange(1, table.length())
  return NO_RESULTS
}

/** Stops at the first call that gives something. */
function visit(args: Arguments, entries: Iterable<[Value, Value]>): Results {
  const visitor = functionAt(args, 1)
  for (const [key, value] of entries) {
    const result = first(callFrom(NATIVE, visitor, key, value))
    if (result !== undefined) return result
  }
  return NO_RESULTS
}

function* itemsOf(table: LuaTable): Generator<[Value, Value]> {
  for (let key = 1, last = table.length(); key <= last; key++, spend(1)) yield [key, table.get(key)]
}

export const tableLibrary: Record<string, Value> = {
  ...{ concat, insert, remove, sort },
  foreach: (...args) => visit(args, tableAt(args, 0).entries()),
  foreachi: (...args) => visit(args, itemsOf(tableAt(args, 0))),
  getn: (...args) => tableAt(args, 0).length(),
  setn: (...args) => tableAt(args, 0) && fail("'setn' is obsolete"),
  maxn(...args) {
    let largest = 0
    for (const [key] of tableAt(args, 0).entries())
      if (typeof key === 'number' && key > largest) largest = key
    return largest
  },
}
