import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import type { Account } from '../keyspace/budget.js'
import { sumOf } from '../keyspace/weights.js'
import { stringBytes } from '../keyspace/value.js'
import type { Reply } from '../resp/reply.js'
import { slowlogMaxLen, slowlogThreshold } from '../settings/general.js'
import { detached } from '../structures/mutable-string.js'
import { redacted } from './redaction.js'

const MOST_ARGUMENTS = 32
const LONGEST_ARGUMENT = 128
/** What V8 takes for an entry beside its strings. */
const ENTRY_BYTES = 400

function shortened(argument: string): string {
  if (argument.length <= LONGEST_ARGUMENT) return argument
  return `${detached(argument.slice(0, LONGEST_ARGUMENT))}... (${argument.length - LONGEST_ARGUMENT} more bytes)`
}

export class Slowlog {
  /** Oldest first. */
  private readonly entries: { reply: Reply; bytes: number }[] = []
  private readonly account: Account
  private nextId = 0
  private thresholdMs = 0

  constructor(private readonly engine: Pick<Engine, 'memory' | 'settings' | 'now'>) {
    const { settings } = engine
    this.account = engine.memory.budget.open({ shed: () => this.dropOlderHalf() })
    settings.follow(slowlogThreshold, (micros) => (this.thresholdMs = micros < 0 ? Infinity : micros / 1000))
    settings.onChange(slowlogMaxLen, () => this.trim())
  }

  get length(): number {
    return this.entries.length
  }

  /** As SLOWLOG GET gives them. */
  newest(count: number): Reply[] {
    return this.entries
      .slice(Math.max(0, this.length - count))
      .map(({ reply }) => reply)
      .reverse()
  }

  /** Whether the threshold is so low that any command may pass it. */
  get isFine(): boolean {
    return this.thresholdMs < 1
  }

  reset(): void {
    this.dropOldest(this.length)
  }

  consider(context: ServerContext, command: Command, argv: readonly string[], milliseconds: number): void {
    if (milliseconds < this.thresholdMs || command.flags & Flag.skip_slowlog) return
    const shown = redacted(command, argv.slice(0, MOST_ARGUMENTS)).map(shortened)
    if (argv.length > MOST_ARGUMENTS) {
      shown[MOST_ARGUMENTS - 1] = `... (${argv.length - MOST_ARGUMENTS + 1} more arguments)`
    }
    const seconds = Math.floor(this.engine.now / 1000)
    const micros = Math.round(milliseconds * 1000)
    const client = context.isScript ? ['?:0', ''] : [context.session.transport.address, context.session.name]
    const bytes = ENTRY_BYTES + sumOf([...shown, ...client], stringBytes)
    if (!this.account.admits(bytes)) this.dropOlderHalf()
    this.entries.push({ reply: [this.nextId++, seconds, micros, shown, ...client], bytes })
    this.account.add(bytes)
    this.trim()
  }

  private trim(): void {
    this.dropOldest(this.length - this.engine.settings.get(slowlogMaxLen))
  }

  private dropOlderHalf(): void {
    this.dropOldest(Math.ceil(this.length / 2))
  }

  private dropOldest(count: number): void {
    for (const { bytes } of this.entries.splice(0, count)) this.account.release(bytes)
  }
}
