import { types } from 'node:util'
import { budget, outOfMemory, refuel } from './budget.js'
import type { LuaTable } from './table.js'
import type { Value } from './values.js'

export interface Chunk {
  /** The name that the chunk was loaded under, such as `@user_script`. */
  readonly source: string
  /** The same as messages show it, such as `user_script`. */
  readonly label: string
}

/** Where a value came from, for messages such as "attempt to index local 'a'". */
export interface Origin {
  readonly kind: 'local' | 'upvalue' | 'global' | 'field' | 'method' | 'iterator'
  readonly name: string
}

/** A place in a script where something can fail or call. */
export interface Site {
  readonly chunk: Chunk
  readonly line: number
  readonly kind: 'operator' | 'call' | 'tail call'
  /** The function called, the table indexed or the first operand. */
  readonly left: Origin | undefined
  readonly right: Origin | undefined
}

/** Inside a library function. */
export const NATIVE: Site = {
  chunk: { source: '=[C]', label: '[C]' },
  line: -1,
  kind: 'operator',
  left: undefined,
  right: undefined,
}

const MAX_DEPTH = 20_000
const ALWAYS_SHALLOW_DEPTH = 5
/** As arguments these take 64 KiB of the stack. */
const HEADROOM = new Array<number>(8192).fill(0)

/**
 * The running thread. Scripts are synchronous, so one serves all engines.
 * An error leaves it as it is: whoever catches the error can still see where it arose, and then resets it.
 */
export const stack = {
  depth: 0,
  /** For each active function, the site that it last called from. */
  sites: [NATIVE],
  /** Calls in progress that came through a library function or a metamethod. */
  reentries: 0,
  stringMetatable: undefined as LuaTable | undefined,
}

export class LuaError extends Error {
  constructor(readonly value: Value) {
    super(typeof value === 'string' ? value : 'Lua error')
  }
}

/** The first thing that a compiled function does. Gives its depth. */
export function enter(): number {
  if (stack.depth + 1 >= MAX_DEPTH) throw new LuaError(`${position(1)}stack overflow`)
  if (--budget.fuel < 0) refuel()
  return ++stack.depth
}

/** Overflows the JavaScript stack now if little of it is left, so that the next few calls are sure not to. */
export function requireHeadroom(): void {
  if (stack.depth + stack.reentries > ALWAYS_SHALLOW_DEPTH) Reflect.apply(currentSite, undefined, HEADROOM)
}

/** Where the running library function was called from. */
export function currentSite(): Site {
  return stack.sites[stack.depth] ?? NATIVE
}

/** The prefix of a message: level 1 is the caller of the running library function, level 2 its caller. */
export function position(level: number): string {
  const depth = stack.depth + 1 - level
  const site = stack.sites[depth] ?? NATIVE
  // A function that made a tail call to another Lua function is gone.
  return level > 1 && site.kind === 'tail call' && stack.sites[depth + 1] !== NATIVE ? '' : prefix(site)
}

function prefix(site: Site): string {
  return site === NATIVE ? '' : `${site.chunk.label}:${site.line}: `
}

/** An error of the language itself. */
export function failAt(site: Site, message: string): never {
  if (site !== NATIVE) stack.sites[stack.depth] = site
  throw new LuaError(prefix(site) + message)
}

/** An error of a library function, blamed on its caller. */
export function fail(message: string): never {
  throw new LuaError(position(1) + message)
}

/** The Lua value of something thrown. Throws it again if scripts must not catch it. */
export function errorValue(thrown: unknown): Value {
  if (thrown instanceof LuaError) return thrown.value
  // Not `instanceof`: under Jest, compiled code and this module belong to different realms.
  if (!types.isNativeError(thrown) || thrown.name !== 'RangeError') throw thrown
  if (thrown.message === 'Invalid string length') outOfMemory()
  if (!thrown.message.includes('call stack')) throw thrown
  // The innermost function may not have got as far as a call of its own.
  if (stack.depth > 1) stack.depth--
  return `${position(1)}stack overflow`
}
