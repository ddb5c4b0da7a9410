import type { Engine } from '../engine.js'
import { outOfMemory, wrongArity } from '../errors.js'
import { noRoom } from '../keyspace/budget.js'
import { outOfMemory as stopScript } from '../lua/runtime/budget.js'
import { ReplyError } from '../resp/reply.js'
import { QUEUED_COMMAND_BYTES, requestWeight } from '../resp/weight.js'
import type { Session } from '../session/session.js'
import { enableDebugCommand } from '../settings/general.js'
import { Flag } from './command.js'
import type { Command } from './command-table.js'

export interface AdmissionRequest {
  /** The client, also when its script makes the call. */
  readonly session: Session
  readonly command: Command
  readonly argv: readonly string[]
  /** A mask of `Flag`. For EXEC it stands for the whole transaction. */
  readonly flags: number
  readonly origin: 'client' | 'script'
}

export type AdmissionCheck = (request: AdmissionRequest) => ReplyError | undefined

/** A refusal that EXEC gives as it is, not as EXECABORT, since a cluster's client acts on its code. */
export class Redirection extends ReplyError {}

/** A transaction has these only if each of its commands has. */
const PERMISSIONS = Flag.loading | Flag.stale
const ALLOWED_WHILE_SUBSCRIBED = /^([ps]?(un)?subscribe|ping|quit|reset)$/
const ENDS_TRANSACTION = /^(exec|discard|quit|reset)$/

/** Decides whether a command may run, in the order in which Redis does. */
export class Admission {
  private readonly checks = { routing: [] as AdmissionCheck[], state: [] as AdmissionCheck[] }
  /** The weight of what scripts have written since a client's command was last admitted. */
  private scriptWeight = 0

  constructor(private readonly engine: Engine) {}

  /** `routing` checks, such as MOVED, come before the check of memory; `state` checks, such as READONLY, after it. */
  add(stage: 'routing' | 'state', check: AdmissionCheck): void {
    this.checks[stage].push(check)
  }

  /** The flags by which a call with the right number of arguments is judged. */
  flagsOf(session: Session, command: Command, argv: readonly string[]): number {
    const flags = command.flagsFor?.(this.engine, argv) ?? command.flags
    if (session.transaction === undefined || command.name !== 'exec') return flags
    return session.transaction.queued.reduce((all, queued) => {
      const each = queued.command.flagsFor?.(this.engine, queued.argv) ?? queued.command.flags
      return (all | (each & ~PERMISSIONS)) & (each | ~PERMISSIONS)
    }, flags)
  }

  check(session: Session, command: Command, argv: readonly string[]): ReplyError | undefined {
    if (!command.acceptsArity(argv.length)) return wrongArity(command.name)
    this.scriptWeight = 0
    const flags = this.flagsOf(session, command, argv)
    const request: AdmissionRequest = { session, command, argv, flags, origin: 'client' }
    return (
      this.checkAccess(request) ??
      firstRefusal(this.checks.routing, request) ??
      this.checkMemory(request) ??
      firstRefusal(this.checks.state, request) ??
      this.checkMode(request)
    )
  }

  checkScriptCall(session: Session, command: Command, argv: readonly string[]): ReplyError | undefined {
    if (session.isReplaying) return undefined
    const denial = this.engine.acl.check(session, command, argv, 'script')
    if (denial !== undefined) return denial
    if (command.flags & Flag.write) this.weighScriptWrite(command, argv)
    const request: AdmissionRequest = { session, command, argv, flags: command.flags, origin: 'script' }
    return firstRefusal(this.checks.state, request) ?? firstRefusal(this.checks.routing, request)
  }

  private checkAccess({ session, command, argv }: AdmissionRequest): ReplyError | undefined {
    if (command.flags & Flag.protected && !this.allowsDebug(session)) {
      return new ReplyError(
        'ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", you can run it from a local connection, otherwise you need to set this option in the configuration file, and then restart the server.',
      )
    }
    if (!session.isAuthenticated && !(command.flags & Flag.no_auth)) {
      return new ReplyError('NOAUTH Authentication required.')
    }
    if (command.flags & Flag.no_multi && session.transaction !== undefined) {
      return new ReplyError('ERR Command not allowed inside a transaction')
    }
    return session.user.isUnrestricted ? undefined : this.engine.acl.check(session, command, argv, 'request')
  }

  private allowsDebug(session: Session): boolean {
    const allowed = this.engine.settings.get(enableDebugCommand)
    return allowed === 'yes' || (allowed === 'local' && session.transport.isLocal)
  }

  /** A script's writes go to the log and the replicas as one transaction, which they must be able to queue. */
  private weighScriptWrite(command: Command, argv: readonly string[]): void {
    const { effects, memory } = this.engine
    if (effects.isObserved) this.scriptWeight += QUEUED_COMMAND_BYTES + requestWeight(argv)
    if (!memory.canStoreArguments(command, argv) || !memory.hasRoom(this.scriptWeight)) stopScript()
  }

  private checkMemory({ session, command, argv, flags }: AdmissionRequest): ReplyError | undefined {
    const { memory } = this.engine
    const { transaction } = session
    // A queued command takes memory, whatever it does.
    if (transaction !== undefined && !ENDS_TRANSACTION.test(command.name)) {
      if (!memory.makeRoom()) return outOfMemory()
      return transaction.admits(argv) ? undefined : noRoom('more of this transaction')
    }
    // Reads add nothing, so the commonest commands are spared the sum over all databases.
    if (flags & Flag.readonly && transaction === undefined && !memory.isLimited) return undefined
    if (flags & Flag.denyoom)
      return memory.makeRoom((transaction?.writeWeight ?? session.requestWeight) / 2)
        ? undefined
        : outOfMemory()
    memory.makeRoom()
    return memory.canStoreArguments(command, argv) ? undefined : outOfMemory()
  }

  private checkMode({ session, command, flags }: AdmissionRequest): ReplyError | undefined {
    if (
      session.isSubscriber &&
      session.context.protocol === 2 &&
      !ALLOWED_WHILE_SUBSCRIBED.test(command.name)
    ) {
      return new ReplyError(
        `ERR Can't execute '${command.name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context`,
      )
    }
    if (this.engine.keyspace.isLoading && !(flags & Flag.loading)) {
      return new ReplyError('LOADING Redis is loading the dataset in memory')
    }
    const isFed = session.role === 'replica' || session.isMonitor
    if (isFed && flags & (Flag.write | Flag.readonly | Flag.may_replicate)) {
      return new ReplyError("ERR Replica can't interact with the keyspace")
    }
    return undefined
  }
}

function firstRefusal(checks: readonly AdmissionCheck[], request: AdmissionRequest): ReplyError | undefined {
  for (const check of checks) {
    const refusal = check(request)
    if (refusal !== undefined) return refusal
  }
  return undefined
}
