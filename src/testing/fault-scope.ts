import { badArgument, requireOneOf } from '../base/arguments.js'
import { type Duration, parseDuration } from '../base/duration.js'
import { type CommandMatch, type CommandTest, compileMatch, type LoggedCommand } from './commands.js'
import type { ConnectionFaults, Direction, Faults, Held } from './faults.js'

export type Way = Exclude<Direction, 'both'>

/** What happens to one command, or to its reply. */
export interface Mishap {
  error?: string
  lost?: boolean
  gate?: { open: boolean }
  extraDelayMs?: number
}

export interface Trap {
  readonly way: Way
  readonly matches: CommandTest
  /** Gives the mishap, or nothing if the trap is no longer set. */
  spring(command: LoggedCommand): Mishap | undefined
}

export interface FaultyConnection {
  readonly faults: ConnectionFaults
  reset(): void
  flush(): void
}

function waysOf(direction: Direction): Way[] {
  requireOneOf('direction', direction, ['requests', 'replies', 'both'])
  return direction === 'both' ? ['requests', 'replies'] : [direction]
}

function requireErrorLine(error: unknown): string {
  if (typeof error === 'string' && /^[^\r\n]+$/.test(error)) return error
  throw badArgument('error', "one line of text, such as 'OOM no room'", error)
}

/** The faults that are set for a group of connections. A connection suffers those of every scope it is in. */
export class FaultScope implements Faults {
  readonly members = new Set<FaultyConnection>()
  readonly traps = new Set<Trap>()
  readonly frozen = new Set<Way>()
  readonly delaysMs = new Map<Way, number>()
  refusing = false
  private readonly gates = new Set<{ open: boolean }>()

  get connections(): ConnectionFaults[] {
    return [...this.members].map((member) => member.faults)
  }

  cut(): void {
    this.refusing = true
    this.drop()
  }

  drop(): void {
    for (const member of [...this.members]) member.reset()
  }

  freeze(direction: Direction = 'both'): void {
    for (const way of waysOf(direction)) this.frozen.add(way)
  }

  delay(duration: Duration, direction: Direction = 'replies'): void {
    const delayMs = parseDuration('duration', duration, { zero: true })
    for (const way of waysOf(direction)) this.delaysMs.set(way, delayMs)
    this.flush()
  }

  loseNextReply(match?: CommandMatch): Promise<LoggedCommand> {
    return this.trapNext('replies', match, { lost: true })
  }

  delayNextReply(match: CommandMatch | undefined, duration: Duration): Promise<LoggedCommand> {
    return this.trapNext('replies', match, { extraDelayMs: parseDuration('duration', duration) })
  }

  failNext(match: CommandMatch | undefined, error: string): Promise<LoggedCommand> {
    return this.trapNext('requests', match, { error: requireErrorLine(error) })
  }

  failAll(match: CommandMatch | undefined, error: string): void {
    const mishap = { error: requireErrorLine(error) }
    this.traps.add({ way: 'requests', matches: compileMatch(match), spring: () => mishap })
  }

  holdNext(match?: CommandMatch): Held {
    return this.hold('requests', match)
  }

  holdNextReply(match?: CommandMatch): Held {
    return this.hold('replies', match)
  }

  heal(): void {
    this.refusing = false
    this.frozen.clear()
    this.delaysMs.clear()
    this.traps.clear()
    for (const gate of this.gates) gate.open = true
    this.gates.clear()
    this.flush()
  }

  private hold(way: Way, match: CommandMatch | undefined): Held {
    const gate = { open: false }
    const reached = this.trapNext(way, match, { gate })
    this.gates.add(gate)
    const release = () => {
      gate.open = true
      this.gates.delete(gate)
      this.flush()
    }
    return { reached, release }
  }

  private trapNext(way: Way, match: CommandMatch | undefined, mishap: Mishap): Promise<LoggedCommand> {
    const matches = compileMatch(match)
    return new Promise((resolve) => {
      const spring = (command: LoggedCommand) => {
        if (!this.traps.delete(trap)) return undefined
        resolve(command)
        return mishap
      }
      const trap = { way, matches, spring }
      this.traps.add(trap)
    })
  }

  private flush(): void {
    for (const member of [...this.members]) member.flush()
  }
}

/** Springs the first of these traps that is still set. */
export function springFirst(traps: readonly Trap[], command: LoggedCommand): Mishap {
  for (const trap of traps) {
    const mishap = trap.spring(command)
    if (mishap) return mishap
  }
  return {}
}
