import { compile, type Compiled } from './compiler/compile.js'
import { tostring } from './library/base.js'
import { createGlobals } from './library/globals.js'
import { endBudget, ScriptStopped, startBudget } from './runtime/budget.js'
import { first } from './runtime/calls.js'
import { currentSite, errorValue, NATIVE, type Site, stack } from './runtime/stack.js'
import { LuaTable } from './runtime/table.js'
import { asString, type LuaFunction, type Value } from './runtime/values.js'

const BETWEEN_RUNS = new LuaTable()

/** An error that a script did not catch, or that it was not allowed to. */
export class ScriptFailure extends Error {
  constructor(
    /** A table such as `redis.error_reply` makes. */
    readonly error: LuaTable,
    readonly site: Site,
  ) {
    super('The script failed')
  }
}

function asErrorTable(error: Value): LuaTable {
  return error instanceof LuaTable ? error : LuaTable.of({ err: `ERR ${asString(tostring(error)) ?? ''}` })
}

/** A Lua state. It knows nothing of the engine: `redis` is a library like any other. */
export class Interpreter {
  private readonly globals: LuaTable
  private readonly stringMetatable: LuaTable
  private readonly setKeys: (keys: LuaTable) => void
  private readonly setArguments: (args: LuaTable) => void

  constructor(redis: Record<string, Value>) {
    const { globals, stringMetatable } = createGlobals(redis)
    this.globals = globals
    this.stringMetatable = stringMetatable
    this.setKeys = globals.setterOf('KEYS')
    this.setArguments = globals.setterOf('ARGV')
  }

  /** Throws a `LuaSyntaxError`, or `ScriptStopped` if the script is too large for the heap. */
  compile(source: string): Compiled {
    startBudget(0)
    try {
      return compile(source, this.globals)
    } finally {
      endBudget()
    }
  }

  /**
   * Runs a script and then `finish` on its result, both within the time limit (0 for none).
   * Throws a `ScriptFailure`.
   */
  run<T>(
    main: LuaFunction,
    keys: string[],
    args: string[],
    limitMs: number,
    finish: (result: Value) => T,
  ): T {
    this.setKeys(LuaTable.list(keys))
    this.setArguments(LuaTable.list(args))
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
      // They may be large, and the next script a long way off.
      this.setKeys(BETWEEN_RUNS)
      this.setArguments(BETWEEN_RUNS)
    }
  }
}

function failureOf(thrown: unknown): ScriptFailure {
  try {
    const error = errorValue(thrown)
    return new ScriptFailure(asErrorTable(error), currentSite())
  } catch (uncatchable) {
    if (!(uncatchable instanceof ScriptStopped)) throw uncatchable
    // A library function has no line to show, but the script that called it has.
    const site = stack.sites.findLast((each, depth) => depth <= stack.depth && each !== NATIVE)
    return new ScriptFailure(asErrorTable(uncatchable.message), site ?? currentSite())
  }
}
