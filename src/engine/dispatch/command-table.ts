import { excerpt, wrongArity } from '../errors.js'
import type { Histogram } from '../observe/histogram.js'
import { ReplyError } from '../resp/reply.js'
import { type CommandGroup, Flag } from './command.js'
import { keyPositions, type KeySpec, type KeyUse, variableFlags } from './keys.js'
import type { ServerCommandDefinition } from './server-command.js'
import { unsupported } from './unsupported.js'

const LONGEST_QUOTE = 128

/** A command as one engine knows it: its definition, what follows from that, and its figures. */
export class Command {
  readonly name: string
  readonly arity: number
  /** A mask of `Flag`. */
  readonly flags: number
  readonly keySpecs: readonly KeySpec[]
  readonly run: ServerCommandDefinition['run']
  readonly flagsFor: ServerCommandDefinition['flagsFor']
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
    readonly definition: ServerCommandDefinition,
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

  keyFlagsOf(spec: KeySpec): readonly string[] {
    return spec.flags ?? (this.flags & Flag.readonly ? ['RO', 'access'] : ['RW', 'access', 'update'])
  }

  /** Shard channels are left out. A key that only `findKeys` finds has the flags of the last specification. */
  keyUses(argv: readonly string[]): KeyUse[] {
    const { keySpecs } = this
    const runs = keySpecs.slice(0, -1).map((spec) => new Set(keyPositions(spec, argv)))
    return this.keyPositions(argv).flatMap((position) => {
      const flags = this.keyFlagsOf(keySpecs.at(runs.findIndex((run) => run.has(position)))!)
      if (position >= argv.length || flags.includes('not_key')) return []
      return { position, flags: flags.includes('variable_flags') ? variableFlags(this.name, argv) : flags }
    })
  }

  /** A quick guess at the first key, for where a wrong one does no harm. */
  likelyKey(argv: readonly string[]): string | undefined {
    return this.likelyKeyAt === undefined ? undefined : argv[this.likelyKeyAt]
  }

  keysOf(argv: readonly string[]): string[] {
    return this.keyPositions(argv).map((position) => argv[position]!)
  }
}

/** The commands that one engine answers. */
export class CommandTable {
  /** By name in lower and in upper case, which spares nearly every request a conversion. */
  private readonly byName = new Map<string, Command>()

  /** Replaces any command of the same name. A subcommand gets its container made for it. */
  add(group: CommandGroup, definitions: Iterable<ServerCommandDefinition>): void {
    for (const definition of definitions) {
      const command = new Command(definition, group)
      const [name = '', subcommand] = definition.name.split('|')
      if (subcommand === undefined) {
        command.subcommands = this.byName.get(name)?.subcommands
        this.byName.set(name, command).set(name.toUpperCase(), command)
      } else {
        if (!this.byName.has(name))
          this.add(group, [{ name, arity: -2, flags: [], run: () => wrongArity(name) }])
        const container = this.byName.get(name)!
        container.subcommands = (container.subcommands ?? new Map<string, Command>()).set(subcommand, command)
      }
    }
  }

  /** Removes the top-level commands that fail the test. */
  retain(keeps: (command: Command) => boolean): void {
    for (const [name, command] of this.byName) if (!keeps(command)) this.byName.delete(name)
  }

  /** The command or subcommand that a request names. */
  find(argv: readonly string[]): Command | undefined {
    const command = this.topLevel(argv[0]!)
    if (command?.subcommands === undefined || argv.length === 1) return command
    return command.subcommands.get(argv[1]!.toLowerCase())
  }

  /** By a name such as `get` or `config|get`. */
  named(name: string): Command | undefined {
    const parts = name.split('|', 3)
    const command = this.find(parts)
    return command?.firstArgument === parts.length ? command : undefined
  }

  /** The top-level commands. */
  all(): Command[] {
    return [...new Set(this.byName.values())]
  }

  allWithSubcommands(): Command[] {
    return this.all().flatMap((command) => [command, ...(command.subcommands?.values() ?? [])])
  }

  /** The error for a request that `find` has nothing for. */
  unknown([name = '', ...rest]: readonly string[]): ReplyError {
    const missing = unsupported(name.slice(0, LONGEST_QUOTE), rest[0]?.slice(0, LONGEST_QUOTE))
    if (missing !== undefined) return missing
    if (this.topLevel(name) !== undefined) {
      const subcommand = excerpt(rest[0]!, LONGEST_QUOTE)
      return new ReplyError(`ERR unknown subcommand '${subcommand}'. Try ${name.toUpperCase()} HELP.`)
    }
    let quoted = ''
    for (const argument of rest) {
      if (quoted.length >= LONGEST_QUOTE) break
      quoted += `'${excerpt(argument, LONGEST_QUOTE - quoted.length)}' `
    }
    return new ReplyError(
      `ERR unknown command '${excerpt(name, LONGEST_QUOTE)}', with args beginning with: ${quoted}`,
    )
  }

  private topLevel(name: string): Command | undefined {
    return this.byName.get(name) ?? this.byName.get(name.toLowerCase())
  }
}
