import { compile } from './compiler/compile.js'
import { tostring } from './library/base.js'
import { createGlobals } from './library/globals.js'
import { endBudget, ScriptStopped, startBudget } from './runtime/budget.js'
import { first } from './runtime/calls.js'
import { currentSite, errorValue, NATIVE, type Site, stack } from './runtime/stack.js'
import { LuaTable } from './runtime/table.js'
import { asString, type LuaFunction, type Value } from './runtime/values.js'

/** What V8 takes for a script, beside its text and its code. */
const SCRIPT_BYTES = 2048
/** The generated code is kept as text, and as bytecode with its feedback once it has run. */
const BYTES_PER_CODE_CHARACTER = 4

/** An error that a script did not catch, or that it was not allowed to. */
export class ScriptFailure extends Error {
  constructor(
    /** A table such as `redis.error_reply` makes. */
    readonly error: LuaTable,
    /** Absent if no Lua code was running, as when a library function is registered as a callback. */
    readonly site: Site | undefined,
    /** Present if the engine stopped the script. */
    readonly stop?: ScriptStopped,
  ) {
    super('The script failed')
  }
}

function asErrorTable(error: Value): LuaTable {
  return error instanceof LuaTable ? error : LuaTable.of({ err: `ERR ${asString(tostring(error)) ?? ''}` })
}

/** A Lua state. It knows nothing of the engine: `redis` is a library like any other. */
export class Interpreter {
  readonly globals: LuaTable
  private readonly stringMetatable: LuaTable

  /** `variables` are further globals, whose values can be replaced through `globals.setterOf`. */
  constructor(redis: Record<string, Value>, variables: Record<string, Value> = {}) {
    const { globals, stringMetatable } = createGlobals(redis, variables)
    this.globals = globals
    this.stringMetatable = stringMetatable
  }

  /**
   * Gives the chunk and an estimate of what it takes of the heap, with its text.
   * Throws a `LuaSyntaxError`, or `ScriptStopped` if it is too large for the heap.
   */
  compile(source: string, name: string, globals = this.globals): { main: LuaFunction; bytes: number } {
    startBudget(0)
    try {
      const { main, codeLength } = compile(source, globals, undefined, name)
      // Its constants may be a second copy of the text.
      return { main, bytes: SCRIPT_BYTES + 2 * source.length + codeLength * BYTES_PER_CODE_CHARACTER }
    } finally {
      endBudget()
    }
  }

  /** Runs `main` and then `finish` on its result, both within the time limit (0 for none). Throws a `ScriptFailure`. */
  run<T>(main: LuaFunction, limitMs: number, finish: (result: Value) => T): T {
    stack.stringMetatable = this.stringMetatable
    startBudget(limitMs)
    try {
      return finish(first(main()))
    } catch (thrown) {
      throw failureOf(thrown)
    } finally {
      endBudget()
      stack.depth = stack.reentries = 0
      stack.sites[0] = NATIVE
    }
  }
}

function failureOf(thrown: unknown): ScriptFailure {
  try {
    const error = errorValue(thrown)
    return new ScriptFailure(asErrorTable(error), stack.depth > 0 ? currentSite() : undefined)
  } catch (uncatchable) {
    if (!(uncatchable instanceof ScriptStopped)) throw uncatchable
    // A library function has no line to show, but the script that called it has.
    const site = stack.sites.findLast((each, depth) => depth <= stack.depth && each !== NATIVE)
    return new ScriptFailure(asErrorTable(uncatchable.message), site ?? currentSite(), uncatchable)
  }
}
