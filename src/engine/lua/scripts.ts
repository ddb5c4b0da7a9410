import type { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import { type Reply, ReplyError } from '../resp/reply.js'
import { luaTimeLimit } from '../settings/general.js'
import { LuaSyntaxError } from './compiler/lexer.js'
import { Interpreter, ScriptFailure } from './interpreter.js'
import { errorReplyOf } from './redis/error-tables.js'
import { redisLibrary, sha1 } from './redis/library.js'
import { ScriptRun } from './redis/script-run.js'
import { readShebang, type ScriptFlags } from './redis/shebang.js'
import { ReplyMaker } from './redis/to-reply.js'
import { ScriptStopped } from './runtime/budget.js'
import { LuaTable } from './runtime/table.js'
import type { LuaFunction } from './runtime/values.js'

const BETWEEN_RUNS = new LuaTable()

/** A script, or a call of a function. */
export interface Program {
  /** As errors show it. For a script, its SHA-1 digest. */
  readonly name: string
  readonly flags: ScriptFlags | undefined
  readonly main: LuaFunction
}

export interface Script extends Program {
  /** An estimate of what it takes of the heap. */
  readonly bytes: number
}

interface EvalState {
  readonly interpreter: Interpreter
  readonly setKeys: (keys: LuaTable) => void
  readonly setArguments: (args: LuaTable) => void
}

export interface Invocation {
  /** Of the command, such as `evalsha`. */
  readonly name: string
  readonly keys: string[]
  readonly args: string[]
  readonly isReadOnly: boolean
}

/** An engine's cache of compiled scripts, and the Lua state that they run in. */
export class Scripts {
  /** Set by DEBUG SET-DISABLE-DENY-SCRIPTS. */
  mayCallAnything = false
  running: ScriptRun | undefined
  private readonly bySha = new Map<string, Script>()
  /** Spares EVAL the hashing. */
  private readonly byBody = new Map<string, Script>()
  private bodyBytes = 0
  private timeLimitMs = 0
  private state: EvalState | undefined

  constructor(private readonly engine: Engine) {
    engine.settings.follow(luaTimeLimit, (milliseconds) => (this.timeLimitMs = milliseconds))
    engine.info.add('memory', () => ({
      used_memory_scripts_eval: this.bodyBytes,
      number_of_cached_scripts: this.bySha.size,
      used_memory_scripts: this.bodyBytes,
    }))
  }

  find(sha: string): Script | undefined {
    return this.bySha.get(sha) ?? this.bySha.get(sha.toLowerCase())
  }

  load(body: string): Script {
    let script = this.byBody.get(body)
    if (script === undefined) {
      script = this.compile(body)
      this.engine.memory.shared.take(script.bytes)
      this.byBody.set(body, script)
      this.bySha.set(script.name, script)
      this.bodyBytes += body.length
    }
    return script
  }

  /** Also starts a new Lua state, which resets cjson's settings. */
  flush(): void {
    for (const { bytes } of this.bySha.values()) this.engine.memory.shared.release(bytes)
    this.bySha.clear()
    this.byBody.clear()
    this.bodyBytes = 0
    this.state = undefined
  }

  run(context: ServerContext, script: Script, invocation: Invocation): Reply {
    const { interpreter, setKeys, setArguments } = this.lua()
    setKeys(LuaTable.list(invocation.keys))
    setArguments(LuaTable.list(invocation.args))
    try {
      return this.execute(context, interpreter, script, invocation)
    } finally {
      // They may be large, and the next script a long way off.
      setKeys(BETWEEN_RUNS)
      setArguments(BETWEEN_RUNS)
    }
  }

  /** Runs a script or a function. Its writes stay if it ends by itself, also with an error, and else are undone. */
  execute(context: ServerContext, lua: Interpreter, program: Program, invocation: Invocation): Reply {
    this.requireIdle()
    const { commands, keyspace, stats } = this.engine
    const run = (this.running = new ScriptRun(
      context,
      program.flags,
      invocation.isReadOnly,
      invocation.keys[0],
    ))
    let isStopped = false
    keyspace.undo.begin()
    try {
      return lua.run(program.main, this.timeLimitMs, (result) => {
        const maker = new ReplyMaker(run.caller.protocol)
        const reply = maker.reply(result)
        maker.innerErrors.forEach((error, at) =>
          stats.countFailure(at === 0 ? commands.named(invocation.name) : undefined, error),
        )
        return reply
      })
    } catch (thrown) {
      // Anything but a `ScriptFailure` is a fault of ours or a limit of V8's.
      isStopped = !(thrown instanceof ScriptFailure) || thrown.stop !== undefined
      if (!(thrown instanceof ScriptFailure)) throw thrown
      const { error, site } = thrown
      return errorReplyOf(error, site && ` script: ${program.name}, on ${site.chunk.source}:${site.line}.`)
    } finally {
      this.running = undefined
      if (isStopped) keyspace.undo.rollBack()
      else keyspace.undo.commit()
    }
  }

  /** Only DEBUG SET-DISABLE-DENY-SCRIPTS lets a script get as far as this. */
  requireIdle(): void {
    if (this.running) throw new ReplyError('ERR A script cannot run another script')
  }

  private lua(): EvalState {
    if (this.state !== undefined) return this.state
    const redis = redisLibrary(this.engine, () => this.running!)
    const interpreter = new Interpreter(redis, { KEYS: BETWEEN_RUNS, ARGV: BETWEEN_RUNS })
    const { globals } = interpreter
    this.state = { interpreter, setKeys: globals.setterOf('KEYS'), setArguments: globals.setterOf('ARGV') }
    return this.state
  }

  private compile(body: string): Script {
    const shebang = readShebang(body)
    if (shebang instanceof ReplyError) throw shebang
    try {
      const { main, bytes } = this.lua().interpreter.compile(shebang.source, '@user_script')
      return { name: sha1(body), flags: shebang.flags, main, bytes }
    } catch (thrown) {
      if (!(thrown instanceof LuaSyntaxError || thrown instanceof ScriptStopped)) throw thrown
      throw new ReplyError(`ERR Error compiling script (new function): ${thrown.message}`)
    }
  }
}
