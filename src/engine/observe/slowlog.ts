import { type Command, Flag } from '../dispatch/command.js'
import type { Context } from '../dispatch/context.js'
import type { Engine } from '../engine.js'
import type { Reply } from '../resp/reply.js'
import { slowlogMaxLen, slowlogThreshold } from '../settings/general.js'
import { detached } from '../structures/mutable-string.js'
import { redacted } from './redaction.js'

const MOST_ARGUMENTS = 32
const LONGEST_ARGUMENT = 128

function shortened(argument: string): string {
  if (argument.length <= LONGEST_ARGUMENT) return argument
  return `${detached(argument.slice(0, LONGEST_ARGUMENT))}... (${argument.length - LONGEST_ARGUMENT} more bytes)`
}

export class Slowlog {
  /** As SLOWLOG GET gives them, but oldest first. */
  readonly entries: Reply[] = []
  private nextId = 0
  private thresholdMs = 0

  constructor(private readonly engine: Pick<Engine, 'settings' | 'now'>) {
    const { settings } = engine
    settings.follow(slowlogThreshold, (micros) => (this.thresholdMs = micros < 0 ? Infinity : micros / 1000))
    settings.onChange(slowlogMaxLen, () => this.trim())
  }

  consider(context: Context, command: Command, argv: readonly string[], milliseconds: number): void {
    if (milliseconds < this.thresholdMs || command.flags & Flag.skip_slowlog) return
    const shown = redacted(command, argv.slice(0, MOST_ARGUMENTS)).map(shortened)
    if (argv.length > MOST_ARGUMENTS) {
      shown[MOST_ARGUMENTS - 1] = `... (${argv.length - MOST_ARGUMENTS + 1} more arguments)`
    }
    const seconds = Math.floor(this.engine.now / 1000)
    const micros = Math.round(milliseconds * 1000)
    const client = context.isScript ? ['?:0', ''] : [context.session.transport.address, context.session.name]
    this.entries.push([this.nextId++, seconds, micros, shown, ...client])
    this.trim()
  }

  private trim(): void {
    this.entries.splice(0, this.entries.length - this.engine.settings.get(slowlogMaxLen))
  }
}
