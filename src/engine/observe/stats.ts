import type { Command } from '../dispatch/command-table.js'
import type { Engine } from '../engine.js'
import { type Reply, ReplyError } from '../resp/reply.js'

/** A script can make up error codes without end. */
const MOST_ERROR_CODES = 128

class Counters {
  connections = 0
  rejectedConnections = 0
  commands = 0
  errors = 0
  inputBytes = 0
  outputBytes = 0
  hits = 0
  misses = 0
  expiredKeys = 0
  evictedKeys = 0
  expiryCyclesCutShort = 0
}

/** What INFO reports and CONFIG RESETSTAT clears. */
export class Stats {
  counters = new Counters()
  readonly errorsByCode = new Map<string, number>()
  private readonly resetListeners: (() => void)[] = []
  private second = 0
  private commandsThisSecond = 0
  private commandsLastSecond = 0

  constructor(private readonly engine: Pick<Engine, 'commands' | 'latency' | 'now'>) {}

  /** The commands in the last whole second. */
  get commandsPerSecond(): number {
    this.turnSecond()
    return this.commandsLastSecond
  }

  countCall(command: Command, milliseconds: number, reply: Reply): void {
    this.turnSecond()
    this.commandsThisSecond++
    this.counters.commands++
    command.calls++
    command.milliseconds += milliseconds
    this.engine.latency.record(command, milliseconds)
    if (reply instanceof ReplyError) this.countFailure(command, reply)
  }

  countFailure(command: Command | undefined, error: ReplyError): void {
    if (command !== undefined) command.failedCalls++
    this.countError(error)
  }

  countError(error: ReplyError): void {
    if (error.isCounted) return
    error.isCounted = true
    this.counters.errors++
    const code = /^[^ ]{1,31}(?= )/.exec(error.message)?.[0] ?? 'ERR'
    const count = this.errorsByCode.get(code) ?? 0
    if (count > 0 || this.errorsByCode.size < MOST_ERROR_CODES) this.errorsByCode.set(code, count + 1)
  }

  onReset(listener: () => void): void {
    this.resetListeners.push(listener)
  }

  reset(): void {
    this.counters = new Counters()
    this.errorsByCode.clear()
    for (const command of this.engine.commands.allWithSubcommands()) {
      command.calls = command.milliseconds = command.rejectedCalls = command.failedCalls = 0
      command.durations = undefined
    }
    for (const listener of this.resetListeners) listener()
  }

  private turnSecond(): void {
    const second = Math.floor(this.engine.now / 1000)
    if (second === this.second) return
    this.commandsLastSecond = second === this.second + 1 ? this.commandsThisSecond : 0
    this.commandsThisSecond = 0
    this.second = second
  }
}
