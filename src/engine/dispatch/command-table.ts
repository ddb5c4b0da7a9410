import { excerpt, wrongArity } from '../errors.js'
import { ReplyError } from '../resp/reply.js'
import { Command, type CommandDefinition, type CommandGroup } from './command.js'
import { unsupported } from './unsupported.js'

const LONGEST_QUOTE = 128

/** The commands that one engine answers. */
export class CommandTable {
  /** By name in lower and in upper case, which spares nearly every request a conversion. */
  private readonly byName = new Map<string, Command>()

  /** Replaces any command of the same name. A subcommand gets its container made for it. */
  add(group: CommandGroup, definitions: Iterable<CommandDefinition>): void {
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
