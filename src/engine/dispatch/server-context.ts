import type { Random } from '../../base/random.js'
import { ALL_TARGETS } from '../effects.js'
import type { Engine } from '../engine.js'
import type { Database } from '../keyspace/database.js'
import type { Memory } from '../keyspace/memory.js'
import type { Protocol, Reply } from '../resp/reply.js'
import type { KeyWait, Suspension } from '../session/blocking.js'
import type { Session } from '../session/session.js'
import type { Settings } from '../settings/settings.js'
import type { Context } from './context.js'

/** What a command runs in. A connection has one, and its scripts another. It may be destructured. */
export class ServerContext implements Context {
  readonly random: Random
  readonly settings: Settings
  protocol: Protocol = 2
  canBlock = false
  /** A mask of `Target`. */
  effectTargets = ALL_TARGETS
  /** Whether the running command has named its own effects. */
  hasPropagated = false
  private scriptContext: ServerContext | undefined

  constructor(
    readonly engine: Engine,
    readonly session: Session,
    public db: Database,
    readonly isScript = false,
  ) {
    this.random = engine.random
    this.settings = engine.settings
  }

  get now(): number {
    return this.engine.now
  }

  get memory(): Memory {
    return this.engine.memory
  }

  get longestBulk(): number {
    return this.engine.limits.longestBulk
  }

  get isReplaying(): boolean {
    return this.session.isReplaying
  }

  get isCluster(): boolean {
    return this.engine.mode === 'cluster'
  }

  get isPropagating(): boolean {
    return this.engine.effects.isObserved
  }

  /** For one run of a script, which starts in this database and in RESP2. */
  forScript(): ServerContext {
    const context = (this.scriptContext ??= new ServerContext(this.engine, this.session, this.db, true))
    context.db = this.db
    context.protocol = 2
    context.effectTargets = this.effectTargets
    return context
  }

  mayReadAnyKey(argv: readonly string[]): boolean {
    return this.session.user.permissions.allowsReadingAnyKey(this.engine.commands.find(argv)!, argv)
  }

  readonly propagate = (argv: readonly string[], targets = ALL_TARGETS): void => {
    this.hasPropagated = true
    this.engine.effects.emit(this.db.index, argv, targets & this.effectTargets)
  }

  readonly propagateAs = (...argv: string[]): void => this.propagate(argv)

  readonly block = (wait: KeyWait): Reply =>
    this.canBlock ? this.engine.blocking.waitForKeys(this.session, wait) : wait.timeoutReply

  /** Waits for `session.resume`. Where a command cannot block, it times out at once. */
  readonly suspend = (suspension: Suspension): Reply => {
    if (this.canBlock) return this.engine.blocking.suspend(this.session, suspension)
    const reply = suspension.timeoutReply()
    suspension.cleanup?.()
    return reply
  }
}
