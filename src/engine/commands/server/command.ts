import type { Arguments } from '../../dispatch/arguments.js'
import { categoriesOf } from '../../dispatch/categories.js'
import { defineHelp, Flag } from '../../dispatch/command.js'
import type { Command } from '../../dispatch/command-table.js'
import type { Context } from '../../dispatch/context.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import type { KeyUse } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { compileGlob } from '../../glob.js'
import { map, type Reply, ReplyError, set, status } from '../../resp/reply.js'
import { describeCommand } from './command-info.js'
import { manualOf } from './manual.js'
import { weighedPattern } from '../pattern.js'

/** About what describing a command with many subcommands takes. A request may name it any number of times. */
const LARGEST_DESCRIPTION_BYTES = 32 * 1024

const KEY_DESCRIPTION_BYTES = 512

const common = { flags: ['loading', 'stale'], categories: ['connection'] } as const
const unordered = { ...common, tips: ['nondeterministic_output_order'] }

export const command = defineServerCommand({
  ...unordered,
  name: 'command',
  arity: -1,
  run: ({ engine }) => engine.commands.all().map(describeCommand),
})

export const count = defineServerCommand({
  ...common,
  name: 'command|count',
  arity: 2,
  run: ({ engine }) => engine.commands.all().length,
})

export const info = defineServerCommand({
  ...unordered,
  name: 'command|info',
  arity: -2,
  run({ engine: { commands }, memory }, args) {
    memory.requireRoom(args.remaining * LARGEST_DESCRIPTION_BYTES)
    const asked = args.done ? commands.all() : args.rest().map((name) => commands.named(name))
    return asked.map((each) => (each === undefined ? null : describeCommand(each)))
  },
})

function documentAll(commands: Iterable<Command>): Reply {
  return map(
    [...commands].flatMap(({ name, group, subcommands }) => {
      const nested = subcommands === undefined ? [] : ['subcommands', documentAll(subcommands.values())]
      return [name, map(['group', group, ...manualOf(name), ...nested])]
    }),
  )
}

export const docs = defineServerCommand({
  ...unordered,
  name: 'command|docs',
  arity: -2,
  run({ engine: { commands }, memory }, args) {
    memory.requireRoom(args.remaining * LARGEST_DESCRIPTION_BYTES)
    return documentAll(args.done ? commands.all() : args.rest().flatMap((name) => commands.named(name) ?? []))
  },
})

function readListFilter(memory: Context['memory'], args: Arguments): (command: Command) => boolean {
  if (args.done) return () => true
  if (args.remaining !== 3 || !args.accept('FILTERBY')) throw syntaxError()
  const kind = args.keyword()
  const value = args.string()
  if (kind === 'MODULE') return () => false
  if (kind === 'ACLCAT') return (each) => categoriesOf(each).includes(value.toLowerCase())
  if (kind !== 'PATTERN') throw syntaxError()
  const matches = compileGlob(weighedPattern(memory, value), true)
  return ({ name }) => matches(name)
}

export const list = defineServerCommand({
  ...unordered,
  name: 'command|list',
  arity: -2,
  run({ engine }, args) {
    const listed = engine.commands.allWithSubcommands().filter(readListFilter(engine.memory, args))
    return listed.map(({ name }) => name)
  },
})

function defineGetkeys(name: string, describe: (key: string, use: KeyUse) => Reply) {
  return defineServerCommand({
    ...common,
    name,
    arity: -4,
    run({ engine }, args) {
      const argv = args.rest()
      const target = engine.commands.find(argv)
      if (target === undefined) throw new ReplyError('ERR Invalid command specified')
      if (target.keySpecs.every(({ flags }) => flags?.includes('not_key'))) {
        throw new ReplyError('ERR The command has no key arguments')
      }
      if (!target.acceptsArity(argv.length)) {
        throw new ReplyError('ERR Invalid number of arguments specified for command')
      }
      const uses = target.keyUses(argv)
      if (uses.length === 0 && !(target.flags & Flag.no_mandatory_keys)) {
        throw new ReplyError('ERR Invalid arguments specified for command')
      }
      engine.memory.requireRoom(uses.length * KEY_DESCRIPTION_BYTES)
      return uses.map((use) => describe(argv[use.position]!, use))
    },
  })
}

export const getkeys = defineGetkeys('command|getkeys', (key) => key)

export const getkeysandflags = defineGetkeys('command|getkeysandflags', (key, { flags }) => [
  key,
  set(flags.filter((flag) => flag !== 'incomplete').map(status)),
])

export const help = defineServerCommand({
  ...defineHelp('command', [
    '(no subcommand) | INFO [<command-name> ...]',
    '    The arity, flags and keys of each command.',
    'COUNT',
    '    The number of commands.',
    'DOCS [<command-name> ...]',
    '    The summary, the syntax and the subcommands of each command.',
    'GETKEYS <full-command> | GETKEYSANDFLAGS <full-command>',
    '    The keys among the arguments, alone or with what is done to each.',
    'LIST [FILTERBY (MODULE <name>|ACLCAT <category>|PATTERN <pattern>)]',
    '    The names of the commands.',
  ]),
  ...common,
})
