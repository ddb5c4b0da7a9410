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
import type { LuaFunction } from './runtime/values.js'

/** What V8 takes for a script, beside its text and its code. */
const SCRIPT_BYTES = 2048
/** The generated code is kept as text, and as bytecode with its feedback once it has run. */
const BYTES_PER_CODE_CHARACTER = 4

export interface Script {
  readonly sha: string
  readonly flags: ScriptFlags | undefined
  readonly main: LuaFunction
  /** An estimate of what it takes of the heap. */
  readonly bytes: number
}

interface Invocation {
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
  private interpreter: Interpreter | undefined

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
      this.engine.memory.clientState.take(script.bytes)
      this.byBody.set(body, script)
      this.bySha.set(script.sha, script)
      this.bodyBytes += body.length
    }
    return script
  }

  /** Also starts a new Lua state, which resets cjson's settings. */
  flush(): void {
    for (const { bytes } of this.bySha.values()) this.engine.memory.clientState.release(bytes)
    this.bySha.clear()
    this.byBody.clear()
    this.bodyBytes = 0
    this.interpreter = undefined
  }

  run(context: ServerContext, script: Script, { name, keys, args, isReadOnly }: Invocation): Reply {
    if (this.running) throw new ReplyError('ERR A script cannot run another script')
    const { commands, stats } = this.engine
    const run = (this.running = new ScriptRun(context, script.flags, isReadOnly, keys[0]))
    try {
      return this.lua().run(script.main, keys, args, this.timeLimitMs, (result) => {
        const maker = new ReplyMaker(run.caller.protocol)
        const reply = maker.reply(result)
        maker.innerErrors.forEach((error, at) =>
          stats.countFailure(at === 0 ? commands.named(name) : undefined, error),
        )
        return reply
      })
    } catch (thrown) {
      if (!(thrown instanceof ScriptFailure)) throw thrown
      const { chunk, line } = thrown.site
      return errorReplyOf(thrown.error, ` script: ${script.sha}, on ${chunk.source}:${line}.`)
    } finally {
      this.running = undefined
    }
  }

  private lua(): Interpreter {
    return (this.interpreter ??= new Interpreter(redisLibrary(this.engine, () => this.running!)))
  }

  private compile(body: string): Script {
    const shebang = readShebang(body)
    if (shebang instanceof ReplyError) throw shebang
    try {
      const { main, codeLength } = this.lua().compile(shebang.source)
      // Its constants may be a second copy of the text.
      const bytes = SCRIPT_BYTES + 2 * body.length + codeLength * BYTES_PER_CODE_CHARACTER
      return { sha: sha1(body), flags: shebang.flags, main, bytes }
    } catch (thrown) {
      if (!(thrown instanceof LuaSyntaxError || thrown instanceof ScriptStopped)) throw thrown
      throw new ReplyError(`ERR Error compiling script (new function): ${thrown.message}`)
    }
  }
}
