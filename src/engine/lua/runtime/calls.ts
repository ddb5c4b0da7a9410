import { errorValue, failAt, LuaError, NATIVE, type Origin, type Site, stack } from './stack.js'
import { LuaTable } from './table.js'
import { isMany, type LuaFunction, PendingCall, type Results, typeName, type Value } from './values.js'

const MAX_REENTRIES = 200

export function metatableOf(value: Value): LuaTable | undefined {
  if (value instanceof LuaTable) return value.metatable
  return typeof value === 'string' ? stack.stringMetatable : undefined
}

export function metamethod(value: Value, event: string): Value {
  return metatableOf(value)?.get(event)
}

export function failOnType(site: Site, action: string, value: Value, origin: Origin | undefined): never {
  const what = `a ${typeName(value)} value`
  const isNamed = origin !== undefined && origin.kind !== 'iterator'
  failAt(site, `attempt to ${action} ${isNamed ? `${origin.kind} '${origin.name}' (${what})` : what}`)
}

/** The function that calling `value` runs. */
export function callable(value: Value, site: Site): LuaFunction {
  if (typeof value === 'function') return value
  const handler = metamethod(value, '__call')
  if (typeof handler !== 'function')
    failOnType(site, 'call', value, site.kind === 'operator' ? undefined : site.left)
  const bound: LuaFunction = (...args) => handler(value, ...args)
  const { steps } = handler
  if (steps) bound.steps = (...args) => steps(value, ...args)
  return bound
}

export function pend(callee: Value, args: readonly Value[], site: Site): PendingCall {
  return new PendingCall(callable(callee, site), args, site)
}

/** Makes the tail calls that a function left, if any. The function's frame is still there, and serves them all. */
export function settle(outcome: Results | PendingCall): Results {
  if (!(outcome instanceof PendingCall)) return outcome
  const { depth } = stack
  do {
    stack.depth = depth
    stack.sites[depth] = outcome.site
    outcome = outcome.callee(...outcome.args)
  } while (outcome instanceof PendingCall)
  stack.depth = depth - 1
  return outcome
}

export function first(outcome: Results | PendingCall): Value {
  const results = settle(outcome)
  return isMany(results) ? results[0] : results
}

export function all(results: Results): readonly Value[] {
  return isMany(results) ? results : [results]
}

export function countReentry(site: Site): void {
  if (++stack.reentries >= MAX_REENTRIES) failAt(site, 'C stack overflow')
}

/** Calls a metamethod or an iterator for the code at `site`, or anything for a library function (`NATIVE`). */
export function callFrom(site: Site, callee: Value, ...args: Value[]): Results {
  const { depth } = stack
  countReentry(site)
  if (site === NATIVE) stack.depth++
  stack.sites[stack.depth] = site
  const results = settle(callable(callee, site)(...args))
  stack.depth = depth
  stack.reentries--
  return results
}

/** Calls on behalf of a library function, and hands back the error if there is one. */
export function protectedCall(callee: Value, args: readonly Value[]): Results | LuaError {
  const { depth, reentries } = stack
  try {
    return callFrom(NATIVE, callee, ...args)
  } catch (thrown) {
    const error = thrown instanceof LuaError ? thrown : new LuaError(errorValue(thrown))
    stack.depth = depth
    stack.reentries = reentries
    return error
  }
}
