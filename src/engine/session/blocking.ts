import type { Timer } from '../../base/clock.js'
import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { Engine } from '../engine.js'
import { registrationBytes, sumOf } from '../keyspace/weights.js'
import type { Database } from '../keyspace/database.js'
import type { StructureType } from '../keyspace/value.js'
import { NO_REPLY, type Reply, ReplyError } from '../resp/reply.js'
import type { Session } from './session.js'

export interface Suspension {
  /** Default: 0, for ever. */
  readonly timeoutMs?: number
  readonly timeoutReply: () => Reply
  /** Runs however the wait ends: by `resume`, the timeout or a disconnection. */
  readonly cleanup?: () => void
}

export interface KeyWait {
  readonly keys: readonly string[]
  readonly type: StructureType
  /** 0 is for ever. */
  readonly timeoutMs: number
  readonly timeoutReply: Reply
  /** Called when `key` has changed and holds `type`. Gives `undefined` to go on waiting. Must name its effects. */
  readonly attempt: (key: string) => Reply | undefined
  /** Whether `attempt` is also called when the key has gone or holds another type. */
  readonly wakeOnDelete?: boolean
}

interface Call {
  readonly command: Command
  readonly argv: readonly string[]
  /** What it took until it blocked. */
  readonly milliseconds: number
}

export interface KeyWaiter {
  readonly session: Session
  readonly wait: KeyWait
}

/** The clients that wait for a reply: for a key, as BLPOP does, or for something outside the engine, as WAIT does. */
export class Blocking {
  private readonly suspended = new Map<
    Session,
    { suspension: Suspension; timer: Timer | undefined; call?: Call }
  >()
  private isServing = false

  constructor(private readonly engine: Engine) {}

  get count(): number {
    return this.suspended.size
  }

  get countWithTimeout(): number {
    return [...this.suspended.values()].filter(({ timer }) => timer !== undefined).length
  }

  suspend(session: Session, suspension: Suspension): Reply {
    const { timeoutMs } = suspension
    const timer = timeoutMs ? this.engine.clock.setTimer(timeoutMs, () => this.timeOut(session)) : undefined
    this.suspended.set(session, { suspension, timer })
    session.isWaiting = true
    return NO_REPLY
  }

  waitForKeys(session: Session, wait: KeyWait): Reply {
    const { waiters } = session.context.db
    const bytes = sumOf(wait.keys, registrationBytes)
    session.account.take(bytes)
    const waiter = { session, wait }
    for (const key of wait.keys) waiters.add(key, waiter)
    return this.suspend(session, {
      timeoutMs: wait.timeoutMs,
      timeoutReply: () => wait.timeoutReply,
      cleanup: () => {
        for (const key of wait.keys) waiters.remove(key, waiter)
        session.account.release(bytes)
      },
    })
  }

  /** Gives whether the call waits for a key. It then enters the slow log if it is served, and not if it times out. */
  keepCall(session: Session, call: Call): boolean {
    const waiting = this.suspended.get(session)
    if (waiting === undefined || !(call.command.flags & Flag.blocking)) return false
    waiting.call = call
    return true
  }

  /** Gives whether the session was waiting. */
  resume(session: Session, reply: Reply): boolean {
    return this.engine.atomically(() => {
      if (!this.cancel(session)) return false
      if (reply instanceof ReplyError) this.engine.stats.countFailure(session.lastCommand, reply)
      session.activeAt = this.engine.now
      session.answer(reply)
      this.engine.scheduler.wake(session)
      return true
    })
  }

  /** Ends a wait as its timeout would. Gives whether the session was waiting. */
  timeOut(session: Session): boolean {
    const suspension = this.suspended.get(session)?.suspension
    return (
      suspension !== undefined &&
      this.engine.atomically(() => this.resume(session, suspension.timeoutReply()))
    )
  }

  /** Ends a wait with no reply. Gives whether the session was waiting. */
  cancel(session: Session): boolean {
    const waiting = this.suspended.get(session)
    if (waiting === undefined) return false
    this.suspended.delete(session)
    session.isWaiting = false
    waiting.timer?.cancel()
    waiting.suspension.cleanup?.()
    return true
  }

  /** Answers every waiting client with `error` and closes it, as when a primary becomes a replica. */
  unblockAll(error: ReplyError): void {
    this.engine.atomically(() => {
      for (const session of [...this.suspended.keys()]) {
        this.resume(session, error)
        session.end()
      }
    })
  }

  /** Runs after each whole command, transaction or script, so that a waiter never sees a state within one. */
  serveReadyKeys(): void {
    const { readyKeys } = this.engine.keyspace
    if (readyKeys.length === 0 || this.isServing) return
    // A load passes through states that are long gone.
    if (this.engine.keyspace.isLoading) return
    this.isServing = true
    try {
      // Serving one key may ready another, as BLMOVE does; the loop reaches those too.
      for (const { db, key } of readyKeys) this.serveKey(db, key)
    } finally {
      readyKeys.length = 0
      this.isServing = false
    }
  }

  private serveKey(db: Database, key: string): void {
    const { clock, effects, slowlog } = this.engine
    const existed = db.has(key)
    for (const { session, wait } of db.waiters.get(key) ?? []) {
      const value = db.peek(key)
      if (value === undefined && existed) return
      if (!(value instanceof wait.type) && !wait.wakeOnDelete) continue
      const startedAt = clock.monotonic()
      const reply = this.attempt(wait, key)
      effects.flush(session)
      if (reply === undefined) continue
      const call = this.suspended.get(session)?.call
      if (call)
        slowlog.consider(
          session.context,
          call.command,
          call.argv,
          call.milliseconds + clock.monotonic() - startedAt,
        )
      this.resume(session, reply)
    }
  }

  private attempt(wait: KeyWait, key: string): Reply | undefined {
    try {
      return wait.attempt(key)
    } catch (error) {
      return this.engine.dispatcher.asErrorReply(error)
    }
  }
}
