import { Flag } from '../dispatch/command.js'
import type { Command, CommandTable } from '../dispatch/command-table.js'
import type { SubscriptionKind } from '../session/pubsub.js'
import { CommandRules } from './command-rules.js'
import { Access, Patterns } from './patterns.js'
import { badSyntax, RuleError } from './rule-error.js'

export interface Denial {
  readonly reason: 'command' | 'key' | 'channel'
  /** Of the key or the channel among the arguments. */
  readonly position: number
}

const EMPTY_SELECTOR_BYTES = 1024

const ALIASES = new Map([
  ['allkeys', '~*'],
  ['allchannels', '&*'],
  ['allcommands', '+@all'],
  ['nocommands', '-@all'],
])
const KEY_RULE = /^(?:%(r|w|rw|wr)(?:~|$)|~)/

/** The commands that name channels, and the position of the last. Anyone may unsubscribe. */
const CHANNEL_COMMANDS = new Map<string, { kind: SubscriptionKind; last: number }>([
  ['publish', { kind: 'channel', last: 1 }],
  ['spublish', { kind: 'shard', last: 1 }],
  ['subscribe', { kind: 'channel', last: Infinity }],
  ['ssubscribe', { kind: 'shard', last: Infinity }],
  ['psubscribe', { kind: 'pattern', last: Infinity }],
])

function accessFor(keyFlags: readonly string[]): number {
  const writes = keyFlags.some((flag) => flag === 'insert' || flag === 'update' || flag === 'delete')
  return (keyFlags.includes('access') ? Access.read : 0) | (writes ? Access.write : 0)
}

const afterAll = (what: string) =>
  new RuleError(
    `Adding a pattern after the * pattern (or the 'all${what}' flag) is not valid and does not have any effect. Try 'reset${what}' to start with an empty list of ${what === 'keys' ? 'patterns' : what}`,
  )

/** Commands, keys and channels that go together: a request must fit one selector whole. */
export class Selector {
  private constructor(
    readonly commands: CommandRules,
    public keys: Patterns,
    public channels: Patterns,
  ) {}

  static empty(table: CommandTable, hasAllChannels: boolean): Selector {
    return new Selector(new CommandRules(table), new Patterns(), new Patterns(hasAllChannels))
  }

  get allowsAll(): boolean {
    return this.commands.allowsAll && this.keys.allowsAll && this.channels.allowsAll
  }

  get bytes(): number {
    return EMPTY_SELECTOR_BYTES + this.commands.bytes + this.keys.bytes + this.channels.bytes
  }

  copy(): Selector {
    return new Selector(this.commands.copy(), this.keys.copy(), this.channels.copy())
  }

  apply(rule: string): void {
    const word = ALIASES.get(rule.toLowerCase()) ?? rule.toLowerCase()
    if (word === '~*' || word === 'resetkeys') this.keys = new Patterns(word === '~*')
    else if (word === '&*' || word === 'resetchannels') this.channels = new Patterns(word === '&*')
    else if (/^[+-]/.test(word)) this.commands.apply(word.slice(1), word.startsWith('+'))
    else if (/^[~%]/.test(word)) this.addKeys(rule)
    else if (!word.startsWith('&')) throw badSyntax()
    else if (this.channels.allowsAll) throw afterAll('channels')
    else this.channels.add(rule.slice(1))
  }

  check(command: Command, argv: readonly string[]): Denial | undefined {
    if (!(command.flags & Flag.no_auth) && !this.commands.allows(command, argv))
      return { reason: 'command', position: 0 }
    if (!this.keys.allowsAll) {
      for (const { position, flags } of command.keyUses(argv)) {
        if (!this.keys.match(argv[position]!, accessFor(flags))) return { reason: 'key', position }
      }
    }
    const named = CHANNEL_COMMANDS.get(command.name)
    for (let position = 1; named && position <= named.last && position < argv.length; position++) {
      if (!this.allowsChannel(named.kind, argv[position]!)) return { reason: 'channel', position }
    }
    return undefined
  }

  allowsChannel(kind: SubscriptionKind, name: string): boolean {
    return kind === 'pattern' ? this.channels.include(name) : this.channels.match(name)
  }

  describe(): string[] {
    const { channels, commands, keys } = this
    const reset = channels.allowsAll ? [] : ['resetchannels']
    // Read back, `~*` would replace the patterns before it and refuse those after it.
    const patterns = keys
      .describe('~')
      .map((rule, _, all) => (rule === '~*' && all.length > 1 ? '%RW~*' : rule))
    return [...patterns, ...reset, ...channels.describe('&'), ...commands.describe()]
  }

  private addKeys(rule: string): void {
    if (this.keys.allowsAll) throw afterAll('keys')
    const [prefix, letters = 'rw'] = KEY_RULE.exec(rule.toLowerCase()) ?? []
    if (prefix === undefined) throw badSyntax()
    const access = letters === 'r' ? Access.read : letters === 'w' ? Access.write : Access.all
    this.keys.add(rule.slice(prefix.length), access)
  }
}
