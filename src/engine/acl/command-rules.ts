import { CATEGORIES, categoriesOf } from '../dispatch/categories.js'
import type { Command, CommandTable } from '../dispatch/command-table.js'
import { UNSUPPORTED } from '../dispatch/unsupported.js'
import { sumOf } from '../keyspace/weights.js'
import { badSyntax, RuleError } from './rule-error.js'

/** A name's place in a set, which may be half empty. */
const NAME_BYTES = 48

const unknownName = () => new RuleError('Unknown command or category name in ACL')

const withSubcommands = (command: Command) => [command, ...(command.subcommands?.values() ?? [])]

const isIn = (category: string) => (command: Command) => categoriesOf(command).includes(category)

export function commandsIn(table: CommandTable, category: string): Command[] {
  return table.allWithSubcommands().filter(isIn(category))
}

/** The commands that a selector allows: all or none, with exceptions. */
export class CommandRules {
  private startsWithAll = false
  private exceptions = new Set<string>()
  /** For commands that are otherwise denied, as in `+select|0`. In lower case. */
  private firstArguments = new Map<string, readonly string[]>()

  constructor(private readonly table: CommandTable) {}

  get allowsAll(): boolean {
    return this.startsWithAll && this.exceptions.size === 0
  }

  get bytes(): number {
    const words = [...this.firstArguments.values()].flat()
    return this.exceptions.size * NAME_BYTES + sumOf(words, (word) => NAME_BYTES + word.length)
  }

  copy(): CommandRules {
    const copy = new CommandRules(this.table)
    copy.startsWithAll = this.startsWithAll
    copy.exceptions = new Set(this.exceptions)
    copy.firstArguments = new Map(this.firstArguments)
    return copy
  }

  allows(command: Command, argv: readonly string[]): boolean {
    if (this.has(command)) return true
    const allowed = this.firstArguments.get(command.name)
    return allowed !== undefined && argv.length > 1 && allowed.includes(argv[1]!.toLowerCase())
  }

  /** Takes what follows a rule's `+` or `-`, in lower case. */
  apply(name: string, isAllowed: boolean): void {
    if (name === '@all') {
      this.startsWithAll = isAllowed
      this.exceptions.clear()
      this.firstArguments.clear()
    } else if (name.startsWith('@')) {
      if (!CATEGORIES.includes(name.slice(1))) throw unknownName()
      for (const command of commandsIn(this.table, name.slice(1))) this.set(command, isAllowed)
    } else {
      const command = this.table.named(name)
      if (command !== undefined) this.set(command, isAllowed)
      // Rules written for Redis may name what is left out here, which nobody can run anyway.
      else if (Object.values(UNSUPPORTED).some((names) => names.includes(name))) return
      else if (isAllowed && name.includes('|')) this.allowFirstArgument(name)
      else throw unknownName()
    }
  }

  /** Rules that give the same again. As in Redis 7.0 they are not those given: categories that fit, then the rest. */
  describe(): string[] {
    const rules = [this.startsWithAll ? '+@all' : '-@all']
    const described = new CommandRules(this.table)
    described.startsWithAll = this.startsWithAll
    for (const category of this.fittingCategories()) {
      rules.push(`${this.startsWithAll ? '-' : '+'}@${category}`)
      described.apply(`@${category}`, !this.startsWithAll)
    }
    for (const command of this.table.allWithSubcommands()) {
      const isAllowed = this.has(command)
      if (described.has(command) !== isAllowed) {
        rules.push(`${isAllowed ? '+' : '-'}${command.name}`)
        described.set(command, isAllowed)
      }
      if (isAllowed) continue
      for (const word of this.firstArguments.get(command.name) ?? []) rules.push(`+${command.name}|${word}`)
    }
    return rules
  }

  /** The categories whose commands are mostly exceptions: first the one with the fewest that are not, then the largest. */
  private *fittingCategories(): Generator<string> {
    if (this.exceptions.size === 0) return
    const left = new Set(this.exceptions)
    const all = this.table.allWithSubcommands()
    const members = CATEGORIES.map((category) => ({ category, commands: all.filter(isIn(category)) }))
    for (;;) {
      const [best] = members
        .map(({ category, commands }) => {
          const hits = commands.filter(({ name }) => left.has(name)).length
          return { category, commands, hits, misses: commands.length - hits }
        })
        .filter(({ hits, misses }) => hits > misses)
        .sort((a, b) => a.misses - b.misses || b.hits - a.hits)
      if (best === undefined) return
      for (const { name } of best.commands.flatMap(withSubcommands)) left.delete(name)
      yield best.category
    }
  }

  private has({ name }: Command): boolean {
    return this.startsWithAll !== this.exceptions.has(name)
  }

  private set(command: Command, isAllowed: boolean): void {
    this.firstArguments.delete(command.name)
    for (const { name } of withSubcommands(command)) {
      if (isAllowed === this.startsWithAll) this.exceptions.delete(name)
      else this.exceptions.add(name)
    }
  }

  private allowFirstArgument(name: string): void {
    const bar = name.lastIndexOf('|')
    const command = this.table.named(name.slice(0, bar))
    const word = name.slice(bar + 1)
    if (command === undefined) throw unknownName()
    if (command.name.includes('|')) throw new RuleError('Allowing first-arg of a subcommand is not supported')
    // With a space, the rule would be saved as two.
    if (!/^[^\0\t-\r ]+$/.test(word)) throw badSyntax()
    if (command.subcommands !== undefined) throw unknownName()
    const allowed = this.firstArguments.get(command.name) ?? []
    if (!allowed.includes(word)) this.firstArguments.set(command.name, [...allowed, word])
  }
}
