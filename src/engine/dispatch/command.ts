import type { Engine } from '../engine.js'
import type { Histogram } from '../observe/histogram.js'
import { type Reply, status } from '../resp/reply.js'
import type { Arguments } from './arguments.js'
import type { Context } from './context.js'
import { keyPositions, type KeySpec } from './keys.js'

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
export interface CommandDefinition {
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
  /** The flags to admit a call by, where they depend on the arguments, as on a script's shebang. */
  readonly flagsFor?: (engine: Engine, argv: readonly string[]) => number
  /** Runs to its end with the time frozen. An error reply may be thrown. */
  readonly run: (context: Context, args: Arguments) => Reply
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

/** A command as one engine knows it: its definition, what follows from that, and its figures. */
export class Command {
  readonly name: string
  readonly arity: number
  /** A mask of `Flag`. */
  readonly flags: number
  readonly keySpecs: readonly KeySpec[]
  readonly run: CommandDefinition['run']
  readonly flagsFor: CommandDefinition['flagsFor']
  /** Where the arguments begin, after the name and any subcommand. */
  readonly firstArgument: number
  subcommands: Map<string, Command> | undefined
  private readonly likelyKeyAt: number | undefined

  calls = 0
  milliseconds = 0
  rejectedCalls = 0
  failedCalls = 0
  /** Absent until a call is timed. */
  durations: Histogram | undefined

  constructor(
    readonly definition: CommandDefinition,
    readonly group: CommandGroup,
  ) {
    this.name = definition.name
    this.arity = definition.arity
    this.run = definition.run
    this.flagsFor = definition.flagsFor
    this.firstArgument = this.name.includes('|') ? 2 : 1
    this.keySpecs = [definition.keys ?? []].flat()
    const [spec] = this.keySpecs
    if (spec?.begin.type === 'index')
      this.likelyKeyAt = spec.begin.index + (spec.find.type === 'keynum' ? 1 : 0)
    const keysMove = this.keySpecs.some(({ begin, find }) => begin.type !== 'index' || find.type !== 'range')
    this.flags = definition.flags.reduce((mask, name) => mask | Flag[name], keysMove ? Flag.movablekeys : 0)
  }

  acceptsArity(count: number): boolean {
    return this.arity < 0 ? count >= -this.arity : count === this.arity
  }

  keyPositions(argv: readonly string[]): number[] {
    if (this.definition.findKeys) return this.definition.findKeys(argv)
    const runs = this.keySpecs.map((spec) => keyPositions(spec, argv))
    // A wrong count of keys spoils the whole request.
    return runs.some((run, at) => run.length === 0 && this.keySpecs[at]!.find.type === 'keynum')
      ? []
      : runs.flat()
  }

  /** A quick guess at the first key, for where a wrong one does no harm. */
  likelyKey(argv: readonly string[]): string | undefined {
    return this.likelyKeyAt === undefined ? undefined : argv[this.likelyKeyAt]
  }

  keysOf(argv: readonly string[]): string[] {
    return this.keyPositions(argv).map((position) => argv[position]!)
  }
}
