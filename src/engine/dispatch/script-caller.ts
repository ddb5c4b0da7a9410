import type { Protocol, Reply } from '../resp/reply.js'
import type { Command } from './command-table.js'
import type { ServerContext } from './server-context.js'

/** How one run of a script calls commands. Its SELECT and its protocol do not reach the client. */
export class ScriptCaller {
  private readonly context: ServerContext

  constructor(caller: ServerContext) {
    this.context = caller.forScript()
  }

  get protocol(): Protocol {
    return this.context.protocol
  }

  set protocol(protocol: Protocol) {
    this.context.protocol = protocol
  }

  /** A mask of `Target`, for `redis.set_repl`. */
  set effectTargets(targets: number) {
    if (this.context.session.role !== 'loader') this.context.effectTargets = targets
  }

  mayCall(command: Command, argv: readonly string[]): boolean {
    return this.context.session.user.permissions.check(command, argv) === undefined
  }

  /** An error is returned, not thrown. The number of arguments must suit the command. */
  call(command: Command, argv: readonly string[]): Reply {
    const { engine, session } = this.context
    const refusal = engine.admission.checkScriptCall(session, command, argv)
    if (refusal === undefined) return engine.dispatcher.call(this.context, command, argv)
    command.rejectedCalls++
    engine.stats.countError(refusal)
    return refusal
  }
}
