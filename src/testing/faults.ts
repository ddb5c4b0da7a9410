import type { Duration } from '../base/duration.js'
import type { CommandMatch, LoggedCommand } from './commands.js'

/** Which way the traffic goes: to the server, from it, or both. */
export type Direction = 'requests' | 'replies' | 'both'

/** A command or reply that is kept back, with all that follows it on its connection. */
export interface Held {
  /** Resolves once it has been caught. */
  readonly reached: Promise<LoggedCommand>
  release(): void
}

/**
 * What can go wrong between clients and their server. The controls cover one connection, one app instance or
 * client, or everyone, depending on where they came from. Those that wait for a command resolve when it comes.
 *
 * @example
 * app.faults.freeze()
 * await expect(app.cache.invalidate('product:1')).rejects.toMatchObject({ code: 'UNAVAILABLE' })
 * app.faults.heal()
 */
export interface Faults {
  /** The controls of each open connection, oldest first. */
  readonly connections: readonly ConnectionFaults[]
  /** Resets the connections and refuses new ones until `heal`. What was on its way is lost. */
  cut(): void
  /** Resets the connections once. Clients may reconnect at once. */
  drop(): void
  /** Keeps connections open but silent. What was sent arrives after `heal`. Default: `'both'`. */
  freeze(direction?: Direction): void
  /** Makes traffic take this long until `heal`. Default: `'replies'`. */
  delay(duration: Duration, direction?: Direction): void
  /** Lets the next matching command run, then resets its connection in place of the reply. */
  loseNextReply(match?: CommandMatch): Promise<LoggedCommand>
  /** Lets the next matching command run, and makes its reply take this long. */
  delayNextReply(match: CommandMatch | undefined, duration: Duration): Promise<LoggedCommand>
  /** Answers the next matching command with this error, such as `'OOM no room'`. The command does not run. */
  failNext(match: CommandMatch | undefined, error: string): Promise<LoggedCommand>
  /** As `failNext`, for every matching command until `heal`. */
  failAll(match: CommandMatch | undefined, error: string): void
  /** Keeps the next matching command from the server until it is released. */
  holdNext(match?: CommandMatch): Held
  /** Lets the next matching command run, and keeps its reply until it is released. */
  holdNextReply(match?: CommandMatch): Held
  /** Ends every fault that was set through these controls. */
  heal(): void
}

export interface ConnectionFaults extends Faults {
  /** The `connection` of its commands in the log. */
  readonly id: number
}
