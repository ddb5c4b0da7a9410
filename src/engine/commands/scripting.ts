import { defineHelp, Flag, type FlagName } from '../dispatch/command.js'
import { type ServerCommandDefinition, defineServerCommand } from '../dispatch/server-command.js'
import { countedKeys, flagged } from '../dispatch/keys.js'
import { admissionFlags, readShebang } from '../lua/redis/shebang.js'
import { OK, ReplyError } from '../resp/reply.js'

const SHA_LENGTH = 40
const ON_EVERY_NODE = ['request_policy:all_nodes', 'response_policy:all_succeeded']

const noScript = () => new ReplyError('NOSCRIPT No matching script. Please use EVAL.')

function defineEval(name: string): ServerCommandDefinition {
  const isBySha = name.startsWith('evalsha')
  const isReadOnly = name.endsWith('_ro')
  const flags: FlagName[] = [
    'noscript',
    'stale',
    'skip_monitor',
    'no_mandatory_keys',
    isReadOnly ? 'readonly' : 'may_replicate',
  ]
  const mask = flags.reduce((all, flag) => all | Flag[flag], 0)
  return defineServerCommand({
    name,
    arity: -3,
    flags,
    keys: isReadOnly
      ? flagged(countedKeys(2), 'RO', 'access')
      : flagged(countedKeys(2), 'RW', 'access', 'update'),
    flagsFor({ scripts }, argv) {
      const text = argv[1] ?? ''
      const script = isBySha ? scripts.find(text) : readShebang(text)
      return script === undefined || script instanceof ReplyError ? mask : admissionFlags(mask, script.flags)
    },
    run(context, args) {
      const { scripts } = context.engine
      const text = args.string()
      if (isBySha && text.length !== SHA_LENGTH) return noScript()
      const keyCount = args.integer()
      if (keyCount > args.remaining)
        return new ReplyError("ERR Number of keys can't be greater than number of args")
      if (keyCount < 0) return new ReplyError("ERR Number of keys can't be negative")
      const script = isBySha ? scripts.find(text) : scripts.load(text)
      return script
        ? scripts.run(context, script, { name, keys: args.take(keyCount), args: args.rest(), isReadOnly })
        : noScript()
    },
  })
}

export const evalBody = defineEval('eval')
export const evalBodyReadOnly = defineEval('eval_ro')
export const evalSha = defineEval('evalsha')
export const evalShaReadOnly = defineEval('evalsha_ro')

export const scriptLoad = defineServerCommand({
  name: 'script|load',
  arity: 3,
  flags: ['noscript', 'stale'],
  tips: ON_EVERY_NODE,
  run: ({ engine }, args) => engine.scripts.load(args.string()).sha,
})

export const scriptExists = defineServerCommand({
  name: 'script|exists',
  arity: -3,
  flags: ['noscript'],
  tips: ['request_policy:all_shards', 'response_policy:agg_logical_and'],
  run: ({ engine }, args) => args.rest().map((sha) => (engine.scripts.find(sha) ? 1 : 0)),
})

export const scriptFlush = defineServerCommand({
  name: 'script|flush',
  arity: -2,
  flags: ['noscript'],
  tips: ON_EVERY_NODE,
  run({ engine }, args) {
    if (!args.accept('SYNC')) args.accept('ASYNC')
    if (!args.done) return new ReplyError('ERR SCRIPT FLUSH only support SYNC|ASYNC option')
    engine.scripts.flush()
    return OK
  },
})

export const scriptKill = defineServerCommand({
  name: 'script|kill',
  arity: 2,
  flags: ['noscript', 'allow_busy'],
  tips: ['request_policy:all_shards', 'response_policy:one_succeeded'],
  // No command is served while a script runs: one that takes too long stops itself.
  run: () => new ReplyError('NOTBUSY No scripts in execution right now.'),
})

export const scriptDebug = defineServerCommand({
  name: 'script|debug',
  arity: 3,
  flags: ['noscript'],
  run(_, args) {
    if (args.accept('NO')) return OK
    const isMode = args.accept('YES') || args.accept('SYNC')
    return new ReplyError(
      isMode ? 'ERR The Lua debugger is not supported' : 'ERR Use SCRIPT DEBUG YES/SYNC/NO',
    )
  },
})

export const scriptHelp = defineHelp('script', [
  'DEBUG NO',
  '    Does nothing: there is no debugger.',
  'EXISTS <sha1> [<sha1> ...]',
  '    Tell which of these scripts are cached.',
  'FLUSH [ASYNC|SYNC]',
  '    Empty the script cache.',
  'KILL',
  '    Finds nothing to kill: a script is stopped when it passes lua-time-limit.',
  'LOAD <script>',
  '    Cache a script without running it, and return its SHA1 digest.',
])
