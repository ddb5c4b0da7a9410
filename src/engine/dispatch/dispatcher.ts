import type { Engine } from '../engine.js'
import { wrongArity } from '../errors.js'
import { NO_REPLY, type Reply, ReplyError, status } from '../resp/reply.js'
import type { Session } from '../session/session.js'
import { Redirection } from './admission.js'
import { Arguments } from './arguments.js'
import { Flag } from './command.js'
import type { Command } from './command-table.js'
import type { ServerContext } from './server-context.js'

const QUEUED = status('QUEUED')
const NEVER_QUEUED = new Set(['exec', 'discard', 'multi', 'watch', 'quit', 'reset'])
/** How a browser's request begins, or goes on, when a web page aims it at this port. */
const HTTP = /^(post|host:)$/i

/** How long the requests of one batch may share a reading of the wall clock. Commands see whole milliseconds. */
const LONGEST_FROZEN_MS = 0.1

/** Two clock readings cost as much as a script's `fast` command, so one in so many is timed. The rest count as the mean. */
const CALLS_A_TIMING = 16

/** Takes a request from admission through execution to its effects. */
export class Dispatcher {
  /** By the monotonic clock: when the first call since the time was frozen began, and when the last one ended. */
  private firstStartedAt = NaN
  private lastEndedAt = NaN

  constructor(private readonly engine: Engine) {}

  /**
   * To be called before serving requests that have all arrived. Each may be run as of any moment from then until its
   * reply, so they need not each read the wall clock, which takes a tenth as long as a GET.
   */
  beginBatch(): void {
    this.engine.freezeTime()
    this.firstStartedAt = NaN
  }

  /** Serves a client's request. Gives `false` if CLIENT PAUSE holds it back, to be offered again later. */
  serve(session: Session, argv: readonly string[]): boolean {
    const { engine } = this
    const command = engine.commands.find(argv)
    if (command === undefined && HTTP.test(argv[0]!)) {
      session.drop('it sent HTTP, which may be a web page attacking this port')
      return true
    }
    session.lastCommand = command
    if (this.lastEndedAt - this.firstStartedAt > LONGEST_FROZEN_MS) this.beginBatch()
    const refusal = command ? engine.admission.check(session, command, argv) : engine.commands.unknown(argv)
    if (refusal === undefined && engine.pause.holds(session, command!, argv)) return false

    const reply = refusal ? this.refuse(session, command, refusal) : this.queueOrCall(session, command!, argv)
    // Effects come first, so that a log can hold the reply back until they are on disk.
    engine.effects.flush(session)
    session.answer(reply)
    if (engine.monitors.isActive) engine.monitors.afterRequest(session)
    if (engine.tracking.isActive) engine.tracking.afterRequest(session, command)
    if (session.asking && session.transaction === undefined && command?.name !== 'asking')
      session.asking = false
    engine.blocking.serveReadyKeys()
    return true
  }

  /** Runs a command that was admitted long ago or elsewhere: one from the log or the primary. */
  replay(session: Session, argv: readonly string[]): Reply {
    const { blocking, commands, effects, keyspace, tracking } = this.engine
    const command = (session.lastCommand = commands.find(argv))
    if (command === undefined) return commands.unknown(argv)
    if (!command.acceptsArity(argv.length)) return wrongArity(command.name)
    keyspace.isReplaying = true
    const reply = this.queueOrCall(session, command, argv)
    keyspace.isReplaying = false
    effects.flush(session)
    if (tracking.isActive) tracking.afterRequest(session, command)
    blocking.serveReadyKeys()
    return reply
  }

  /** Executes an admitted command, alone or as part of a transaction or a script. */
  call(context: ServerContext, command: Command, argv: readonly string[]): Reply {
    const { blocking, clock, keyspace, monitors, slowlog, stats, tracking } = this.engine
    const { changes } = keyspace
    const isTimed =
      !(context.isScript && command.flags & Flag.fast) ||
      command.calls % CALLS_A_TIMING === 0 ||
      slowlog.isFine
    const startedAt = isTimed ? clock.monotonic() : NaN
    if (Number.isNaN(this.firstStartedAt)) this.firstStartedAt = startedAt
    // A script is shown before the commands it calls.
    const isShownFirst = monitors.isActive && (command.flags & Flag.skip_monitor) !== 0
    if (isShownFirst) monitors.show(context, command, argv)
    if (tracking.isActive) tracking.beforeCall(context, command, argv)

    let reply: Reply
    context.hasPropagated = false
    try {
      reply = command.run(context, new Arguments(argv, command.firstArgument))
    } catch (error) {
      reply = this.asErrorReply(error)
    }
    if (command.flags & Flag.write && keyspace.changes !== changes && !context.hasPropagated)
      context.propagate(argv)
    if (tracking.isActive) tracking.afterCall(context, command, argv)

    if (context.session.role === 'loader') return reply
    const milliseconds = isTimed
      ? (this.lastEndedAt = clock.monotonic()) - startedAt
      : command.milliseconds / command.calls
    stats.countCall(command, milliseconds, reply)
    if (reply !== NO_REPLY || !blocking.keepCall(context.session, { command, argv, milliseconds }))
      slowlog.consider(context, command, argv, milliseconds)
    if (monitors.isActive && !isShownFirst) monitors.show(context, command, argv)
    return reply
  }

  /** Anything but a `ReplyError` is a fault of ours or a limit of V8's. It fails the command, not the host program. */
  asErrorReply(error: unknown): ReplyError {
    if (error instanceof ReplyError) return error
    this.engine.log(
      'warning',
      `A command failed unexpectedly: ${error instanceof Error ? error.stack : String(error)}`,
    )
    return new ReplyError(`ERR internal error: ${error instanceof Error ? error.message : String(error)}`)
  }

  private queueOrCall(session: Session, command: Command, argv: readonly string[]): Reply {
    const { transaction } = session
    if (transaction === undefined || NEVER_QUEUED.has(command.name))
      return this.call(session.context, command, argv)
    transaction.add(command, argv)
    return QUEUED
  }

  private refuse(session: Session, command: Command | undefined, refusal: ReplyError): ReplyError {
    if (command !== undefined) command.rejectedCalls++
    if (session.transaction !== undefined) session.transaction.isDoomed = true
    if (command?.name === 'exec') session.endTransaction()
    if (command?.name === 'exec' && !(refusal instanceof Redirection)) {
      refusal = new ReplyError(
        `EXECABORT Transaction discarded because of: ${refusal.message.replace(/^ERR /, '')}`,
      )
    }
    this.engine.stats.countError(refusal)
    return refusal
  }
}
