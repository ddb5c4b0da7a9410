import { defineHelp } from '../dispatch/command.js'
import { type ServerCommandDefinition, defineServerCommand } from '../dispatch/server-command.js'
import { defineKill, defineRunner, readKeys } from '../lua/redis/runner.js'
import { readShebang } from '../lua/redis/shebang.js'
import { OK, ReplyError } from '../resp/reply.js'

const SHA_LENGTH = 40
const ON_EVERY_NODE = ['request_policy:all_nodes', 'response_policy:all_succeeded']

const noScript = () => new ReplyError('NOSCRIPT No matching script. Please use EVAL.')

function defineEval(name: string): ServerCommandDefinition {
  const isBySha = name.startsWith('evalsha')
  return defineRunner(name, {
    peek({ scripts }, text) {
      const script = isBySha ? scripts.find(text) : readShebang(text)
      return script instanceof ReplyError ? undefined : script
    },
    run(context, args, isReadOnly) {
      const { scripts } = context.engine
      const text = args.string()
      if (isBySha && text.length !== SHA_LENGTH) return noScript()
      const keys = readKeys(args)
      const script = isBySha ? scripts.find(text) : scripts.load(text)
      return script ? scripts.run(context, script, { name, keys, args: args.rest(), isReadOnly }) : noScript()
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
  run: ({ engine }, args) => engine.scripts.load(args.string()).name,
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

export const scriptKill = defineKill('script|kill')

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
