import { CATEGORIES } from '../dispatch/categories.js'
import { defineHelp, type FlagName } from '../dispatch/command.js'
import { defineServerCommand } from '../dispatch/server-command.js'
import { excerpt, subcommandSyntaxError, wrongArity } from '../errors.js'
import { sumOf } from '../keyspace/weights.js'
import { map, OK, type Reply, ReplyError, set } from '../resp/reply.js'
import { DEFAULT_USER } from './acl.js'
import { commandsIn } from './command-rules.js'
import { isOneWord } from './patterns.js'
import { Permissions, ruleWeight } from './permissions.js'
import { RuleError, UnclosedSelector } from './rule-error.js'
import type { Selector } from './selector.js'

const flags: FlagName[] = ['noscript', 'loading', 'stale']
const adminFlags: FlagName[] = ['admin', ...flags]
const MOST_PASSWORD_BITS = 4096

export const setuser = defineServerCommand({
  name: 'acl|setuser',
  arity: -3,
  flags: adminFlags,
  run({ engine, session }, args) {
    const name = args.string()
    if (!isOneWord(name)) throw new ReplyError("ERR Usernames can't contain spaces or null characters")
    const before = engine.acl.find(name)?.permissions ?? new Permissions(engine)
    const rules = args.rest()
    engine.memory.requireRoom(sumOf(rules, ruleWeight))
    try {
      const permissions = before.with(rules)
      engine.acl.requireRoom(name, permissions)
      engine.acl.set(name, permissions, session)
    } catch (error) {
      if (!(error instanceof RuleError)) throw error
      throw new ReplyError(
        error instanceof UnclosedSelector
          ? `ERR Unmatched parenthesis in acl selector starting at '${excerpt(error.rule)}'.`
          : `ERR Error in ACL SETUSER modifier '${excerpt(error.rule)}': ${error.message}`,
      )
    }
    return OK
  },
})

const fieldsOf = ({ commands, keys, channels }: Selector): Reply[] => [
  ...['commands', commands.describe().join(' ')],
  ...['keys', keys.describe('~').join(' ')],
  ...['channels', channels.describe('&').join(' ')],
]

export const getuser = defineServerCommand({
  name: 'acl|getuser',
  arity: 3,
  flags: adminFlags,
  run({ engine }, args) {
    const permissions = engine.acl.find(args.string())?.permissions
    if (permissions === undefined) return null
    const [own, ...others] = permissions.selectors
    return map([
      ...['flags', set(permissions.flags), 'passwords', [...permissions.passwords], ...fieldsOf(own)],
      ...['selectors', others.map((selector) => map(fieldsOf(selector)))],
    ])
  },
})

export const deluser = defineServerCommand({
  name: 'acl|deluser',
  arity: -3,
  flags: adminFlags,
  run({ engine, session }, args) {
    const names = args.rest()
    if (names.includes(DEFAULT_USER)) throw new ReplyError("ERR The 'default' user cannot be removed")
    return names.filter((name) => engine.acl.delete(name, session)).length
  },
})

export const list = defineServerCommand({
  name: 'acl|list',
  arity: 2,
  flags: adminFlags,
  run: ({ engine }) =>
    engine.acl.users.map(({ name, permissions }) => `user ${name} ${permissions.describe()}`),
})

export const users = defineServerCommand({
  name: 'acl|users',
  arity: 2,
  flags: adminFlags,
  run: ({ engine }) => engine.acl.users.map(({ name }) => name),
})

export const whoami = defineServerCommand({
  name: 'acl|whoami',
  arity: 2,
  flags,
  run: ({ session }) => session.user.name,
})

export const cat = defineServerCommand({
  name: 'acl|cat',
  arity: -2,
  flags,
  run({ engine }, args) {
    if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
    if (args.done) return CATEGORIES
    const category = args.string()
    if (!CATEGORIES.includes(category.toLowerCase()))
      throw new ReplyError(`ERR Unknown category '${excerpt(category, 128)}'`)
    return commandsIn(engine.commands, category.toLowerCase()).map(({ name }) => name)
  },
})

export const genpass = defineServerCommand({
  name: 'acl|genpass',
  arity: -2,
  flags,
  run({ random }, args) {
    if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
    const bits = args.done ? 256 : args.integer()
    if (bits > 0 && bits <= MOST_PASSWORD_BITS) return random.hex(Math.ceil(bits / 4))
    throw new ReplyError(
      `ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to ${MOST_PASSWORD_BITS}`,
    )
  },
})

export const dryrun = defineServerCommand({
  name: 'acl|dryrun',
  arity: -4,
  flags: adminFlags,
  run({ engine }, args) {
    const name = args.string()
    const argv = args.rest()
    const user = engine.acl.find(name)
    if (user === undefined) throw new ReplyError(`ERR User '${excerpt(name)}' not found`)
    const command = engine.commands.find(argv)
    if (command === undefined) throw new ReplyError(`ERR Command '${excerpt(argv[0]!)}' not found`)
    if (!command.acceptsArity(argv.length)) throw wrongArity(command.name)
    const denial = user.permissions.check(command, argv)
    if (denial === undefined) return OK
    const deed =
      denial.reason === 'command' ? `run the '${command.name}'` : `access the '${argv[denial.position]}'`
    return `This user has no permissions to ${deed} ${denial.reason}`
  },
})

export const log = defineServerCommand({
  name: 'acl|log',
  arity: -2,
  flags: adminFlags,
  run({ engine: { acl } }, args) {
    if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
    if (!args.accept('RESET')) return acl.log.newest(args.done ? 10 : args.integer())
    acl.log.reset()
    return OK
  },
})

export const help = defineHelp('acl', [
  'CAT [<category>]',
  '    The categories, or the commands in one.',
  'DELUSER <username> [<username> ...]',
  '    Remove users, and close their connections.',
  'DRYRUN <username> <command> [<arg> ...]',
  '    Say whether the user may make this request.',
  'GENPASS [<bits>]',
  '    A random password, of 256 bits by default.',
  'GETUSER <username> | LIST | USERS',
  "    One user's rules, those of all users, or their names.",
  'LOAD | SAVE',
  '    Replace all users with those of the aclfile, or write them to it.',
  'LOG [<count>|RESET]',
  '    The latest refusals, or forget them.',
  'SETUSER <username> [<rule> ...]',
  '    Add a user or change one.',
  'WHOAMI',
  '    The user of this connection.',
])
