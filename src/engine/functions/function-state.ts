import { LuaSyntaxError } from '../lua/compiler/lexer.js'
import { Interpreter, ScriptFailure } from '../lua/interpreter.js'
import { readOnly, strict } from '../lua/library/globals.js'
import { errorReplyOf } from '../lua/redis/error-tables.js'
import { raise } from '../lua/redis/library.js'
import type { Arguments } from '../lua/runtime/arguments.js'
import { ScriptStopped, ScriptTimedOut } from '../lua/runtime/budget.js'
import type { LuaTable } from '../lua/runtime/table.js'
import { NO_RESULTS, type Results, type Value } from '../lua/runtime/values.js'
import { ReplyError } from '../resp/reply.js'
import type { RegisteredFunction } from './libraries.js'
import { readRegistration } from './registration.js'

/** A function's record, its set of flags and its closure. */
const FUNCTION_BYTES = 512
const ONLY_IN_SCRIPTS = /^(replicate_commands|breakpoint|debug)$/
const ALSO_WHILE_LOADING = /^(log$|LOG_|REDIS_VERSION)/

const membersOf = (library: Record<string, Value>, keeps: (name: string) => boolean) =>
  Object.fromEntries(Object.entries(library).filter(([name]) => keeps(name)))

/**
 * The Lua state of all libraries. While one loads, its only global is a `redis` that can register and log. The same
 * code sees the usual globals when it is called, so it is compiled against a table that is empty until then.
 */
export class FunctionState {
  readonly interpreter: Interpreter
  private readonly globals = readOnly({})
  private readonly whileLoading: LuaTable
  /** What the library that is loading has registered so far, by lower-case name, as FCALL finds it. */
  private registered: Map<string, RegisteredFunction> | undefined

  constructor(redis: Record<string, Value>) {
    this.interpreter = new Interpreter(membersOf(redis, (name) => !ONLY_IN_SCRIPTS.test(name)))
    const loadingRedis = strict({
      ...membersOf(redis, (name) => ALSO_WHILE_LOADING.test(name)),
      register_function: (...args) => this.register(args),
    })
    this.whileLoading = readOnly({ __index: strict({ redis: loadingRedis }) })
  }

  /** Runs a library's code within `limitMs` (0 for no limit). Gives its functions, and what it takes of the heap. */
  load(source: string, limitMs: number): { functions: RegisteredFunction[]; bytes: number } {
    const registered = (this.registered = new Map<string, RegisteredFunction>())
    this.showGlobals(false)
    try {
      const { main, bytes } = this.interpreter.compile(source, '@user_function', this.globals)
      this.interpreter.run(main, limitMs, () => undefined)
      const functions = [...registered.values()]
      return { functions, bytes: functions.reduce((sum, each) => sum + bytesOf(each), bytes) }
    } catch (thrown) {
      throw asLoadError(thrown)
    } finally {
      this.registered = undefined
      this.showGlobals(true)
    }
  }

  private showGlobals(areShown: boolean): void {
    const usual = this.interpreter.globals
    for (const [name, value] of usual.entries()) this.globals.set(name, areShown ? value : undefined)
    this.globals.metatable = areShown ? usual.metatable : this.whileLoading
  }

  private register(args: Arguments): Results {
    const registered =
      this.registered ?? raise('redis.register_function can only be called on FUNCTION LOAD command')
    const added = readRegistration(args)
    const name = added.name.toLowerCase()
    if (registered.has(name)) raise('Function already exists in the library')
    registered.set(name, added)
    return NO_RESULTS
  }
}

function bytesOf({ name, description = '' }: RegisteredFunction): number {
  return FUNCTION_BYTES + name.length + description.length
}

function asLoadError(thrown: unknown): unknown {
  if (thrown instanceof LuaSyntaxError || thrown instanceof ScriptStopped)
    return new ReplyError(`ERR Error compiling function: ${thrown.message}`)
  if (!(thrown instanceof ScriptFailure)) return thrown
  const reason =
    thrown.stop instanceof ScriptTimedOut ? 'ERR FUNCTION LOAD timeout' : errorReplyOf(thrown.error).message
  return new ReplyError(`ERR Error registering functions: ${reason}`)
}
