import { int32At, tableAt } from './arguments.js'
import { all, callFrom } from './calls.js'
import { failAt, NATIVE, type Site } from './stack.js'
import { LuaTable } from './table.js'
import { type LuaFunction, NO_RESULTS, type Value } from './values.js'

export const next: LuaFunction = (...args) => {
  const table = tableAt(args, 0)
  const previous = args[1] === undefined ? -1 : table.positionOf(args[1])
  if (previous < 0 && args[1] !== undefined) failAt(NATIVE, "invalid key to 'next'")
  const position = table.seek(previous + 1)
  return position < 0 ? undefined : [table.keyAt(position), table.valueAt(position)]
}

export const nextItem: LuaFunction = (...args) => {
  const key = int32At(args, 1) + 1
  const value = tableAt(args, 0).get(key)
  return value === undefined ? NO_RESULTS : [key, value]
}

/** The state of a generic `for`. It walks `pairs` and `ipairs` itself, without a call or a look-up for each step. */
export class Iteration {
  key: Value
  value: Value = undefined
  /** All that the iterator last gave, for loops with more than two variables. */
  results = NO_RESULTS
  private readonly walked: LuaTable | undefined
  private position = 0

  constructor(
    private readonly iterator: Value,
    private readonly state: Value,
    control: Value,
    private readonly site: Site,
  ) {
    this.key = control
    const isFromStart = iterator === next ? control === undefined : iterator === nextItem && control === 0
    this.walked = isFromStart && state instanceof LuaTable ? state : undefined
  }

  advance(): boolean {
    const table = this.walked
    if (table === undefined) {
      this.results = all(callFrom(this.site, this.iterator, this.state, this.key))
      this.key = this.results[0]
      this.value = this.results[1]
      return this.key !== undefined
    }
    if (this.iterator === nextItem) {
      this.key = ++this.position
      this.value = table.get(this.position)
      return this.value !== undefined
    }
    const position = table.seek(this.position)
    if (position < 0) return false
    this.key = table.keyAt(position)
    this.value = table.valueAt(position)
    this.position = position + 1
    return true
  }
}
