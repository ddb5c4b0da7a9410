import { type Reply, status } from '../resp/reply.js'
import type { Arguments } from './arguments.js'
import type { Context } from './context.js'
import type { KeySpec } from './keys.js'

/** A command's flags as bits, in the order of COMMAND INFO. */
export const Flag = {
  write: 1 << 0,
  readonly: 1 << 1,
  denyoom: 1 << 2,
  admin: 1 << 3,
  pubsub: 1 << 4,
  noscript: 1 << 5,
  blocking: 1 << 6,
  loading: 1 << 7,
  stale: 1 << 8,
  skip_monitor: 1 << 9,
  skip_slowlog: 1 << 10,
  asking: 1 << 11,
  fast: 1 << 12,
  no_auth: 1 << 13,
  may_replicate: 1 << 14,
  no_mandatory_keys: 1 << 15,
  protected: 1 << 16,
  no_async_loading: 1 << 17,
  no_multi: 1 << 18,
  movablekeys: 1 << 19,
  allow_busy: 1 << 20,
} as const

export type FlagName = keyof typeof Flag

export type CommandGroup =
  | 'string'
  | 'bitmap'
  | 'hash'
  | 'list'
  | 'set'
  | 'sorted-set'
  | 'hyperloglog'
  | 'geo'
  | 'stream'
  | 'generic'
  | 'transactions'
  | 'pubsub'
  | 'connection'
  | 'server'
  | 'scripting'
  | 'cluster'
  | 'sentinel'

/** All there is to know of a command. Dispatch, COMMAND, MULTI, scripts and cluster routing work from this. */
export interface CommandDefinition<C = Context> {
  /** In lower case. A subcommand is named as in `config|get`. */
  readonly name: string
  /** The number of arguments with the name, or if negative the least number. */
  readonly arity: number
  readonly flags: readonly FlagName[]
  readonly keys?: KeySpec | readonly KeySpec[]
  /** ACL categories beyond those that follow from the flags and the group. */
  readonly categories?: readonly string[]
  readonly tips?: readonly string[]
  /** The positions of the keys, where `keys` cannot describe them. */
  readonly findKeys?: (argv: readonly string[]) => number[]
  /** Runs to its end with the time frozen. An error reply may be thrown. */
  readonly run: (context: C, args: Arguments) => Reply
}

export function defineCommand(definition: CommandDefinition): CommandDefinition {
  return definition
}

/** The HELP subcommand of `container`. */
export function defineHelp(container: string, lines: readonly string[]): CommandDefinition {
  const heading = `${container.toUpperCase()} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:`
  return defineCommand({
    name: `${container}|help`,
    arity: 2,
    flags: ['loading', 'stale'],
    run: () => [heading, ...lines, 'HELP', '    Prints this help.'].map(status),
  })
}
