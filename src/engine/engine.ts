import type { Clock } from '../base/clock.js'
import type { Random } from '../base/random.js'
import { Acl } from './acl/acl.js'
import { Admission } from './dispatch/admission.js'
import type { ServerCommandDefinition } from './dispatch/server-command.js'
import type { CommandTable } from './dispatch/command-table.js'
import { Dispatcher } from './dispatch/dispatcher.js'
import { Effects } from './effects.js'
import { Functions } from './functions/functions.js'
import { Keyspace } from './keyspace/keyspace.js'
import { Memory } from './keyspace/memory.js'
import { Scripts } from './lua/scripts.js'
import { Info } from './observe/info.js'
import { addInfoSections } from './observe/info-sections.js'
import { Latency } from './observe/latency.js'
import { Monitors } from './observe/monitors.js'
import { Slowlog } from './observe/slowlog.js'
import { Stats } from './observe/stats.js'
import { ReplyError } from './resp/reply.js'
import { Blocking } from './session/blocking.js'
import { SessionLimits } from './session/limits.js'
import { Pause } from './session/pause.js'
import { PubSub } from './session/pubsub.js'
import { type ReplyHold, Scheduler } from './session/scheduler.js'
import { Session } from './session/session.js'
import { NO_TRANSPORT, type Transport } from './session/transport.js'
import { maxclients } from './settings/general.js'
import { Settings } from './settings/settings.js'
import { Tracking } from './tracking/tracking.js'

export type LogLevel = 'debug' | 'verbose' | 'notice' | 'warning'
export type Log = (level: LogLevel, text: string) => void

export interface EngineOptions {
  readonly clock: Clock
  readonly random: Random
  /** A table of its own, since it holds the commands' figures. */
  readonly commands: CommandTable
  /** Default: nothing is logged. */
  readonly log?: Log
  /** Default: Redis's defaults. */
  readonly settings?: Settings
}

/** Redis without its I/O: sessions take bytes and give bytes. This class only holds the parts together. */
export class Engine {
  readonly clock: Clock
  readonly random: Random
  readonly log: Log
  readonly settings: Settings
  readonly runId: string
  readonly startedAt: number
  /** Whole milliseconds since the Unix epoch, as of the start of the running command. */
  now = 0
  mode: 'standalone' | 'cluster' | 'sentinel' = 'standalone'

  readonly commands: CommandTable
  /** Subcommands of DEBUG that the server adds, by lower-case name. */
  readonly debugCommands = new Map<string, ServerCommandDefinition['run']>()
  readonly admission: Admission = new Admission(this)
  readonly dispatcher: Dispatcher = new Dispatcher(this)
  readonly effects = new Effects()
  readonly keyspace: Keyspace
  readonly memory: Memory
  readonly scripts: Scripts
  readonly functions: Functions

  readonly sessions = new Map<number, Session>()
  readonly scheduler: Scheduler = new Scheduler(this)
  readonly blocking: Blocking = new Blocking(this)
  readonly pause: Pause = new Pause(this)
  readonly pubsub: PubSub
  readonly limits: SessionLimits
  readonly acl: Acl
  readonly tracking: Tracking

  readonly stats: Stats = new Stats(this)
  readonly info = new Info()
  readonly monitors = new Monitors()
  readonly slowlog: Slowlog
  readonly latency: Latency

  private lastSessionId = 0

  constructor({ clock, random, commands, log = () => undefined, settings = new Settings() }: EngineOptions) {
    this.clock = clock
    this.random = random
    this.commands = commands
    this.log = log
    this.settings = settings
    this.runId = random.hex(40)
    this.freezeTime()
    this.startedAt = this.now
    this.keyspace = new Keyspace(this)
    this.memory = new Memory(this)
    this.pubsub = new PubSub(this.keyspace.undo)
    this.limits = new SessionLimits(this)
    this.acl = new Acl(this)
    this.tracking = new Tracking(this)
    this.slowlog = new Slowlog(this)
    this.latency = new Latency(this)
    addInfoSections(this)
    this.scripts = new Scripts(this)
    this.functions = new Functions(this)
  }

  /** Opens a client's session. Past `maxclients` it is told so and ended. */
  connect(transport: Transport): Session {
    const session = new Session(this, ++this.lastSessionId, transport, 'client')
    if (this.sessions.size < Math.min(this.settings.get(maxclients), this.memory.mostConnections)) {
      this.stats.counters.connections++
      this.sessions.set(session.id, session)
    } else {
      this.stats.counters.rejectedConnections++
      session.send(new ReplyError('ERR max number of clients reached'))
      session.end()
    }
    return session
  }

  /** Opens a session for `execute`. That of a primary shows in CLIENT LIST, and CLIENT KILL destroys its transport. */
  internalSession(role: 'primary' | 'loader', transport = NO_TRANSPORT): Session {
    const session = new Session(this, ++this.lastSessionId, transport, role)
    if (role === 'primary') this.sessions.set(session.id, session)
    return session
  }

  /** Runs `work` as a command would run: at one time, with its effects, wake-ups and output following it. */
  atomically<T>(work: () => T): T {
    return this.scheduler.atomically(work)
  }

  holdReplies(): ReplyHold {
    return this.scheduler.holdReplies()
  }

  freezeTime(): void {
    this.now = Math.floor(this.clock.now())
  }

  /** `now` as whole seconds and microseconds. Only the part below a millisecond is not frozen. */
  preciseTime(): [seconds: number, micros: number] {
    const { clock, now } = this
    const seconds = Math.floor(now / 1000)
    const finer = Math.round(((clock.preciseNow?.() ?? now) - now) * 1000)
    return [seconds, (now - seconds * 1000) * 1000 + Math.min(Math.max(finer, 0), 999)]
  }

  /** Called by a session as it closes. */
  forget(session: Session): void {
    this.sessions.delete(session.id)
    this.blocking.cancel(session)
    this.pause.postponed.delete(session)
    this.pubsub.unsubscribeAll(session)
    this.monitors.remove(session)
    this.tracking.disable(session)
  }

  /** Closes every session and stops every timer. */
  close(): void {
    for (const session of this.sessions.values()) session.close()
    for (const part of [this.keyspace.expiry, this.memory, this.limits, this.pause]) part.stop()
  }
}
