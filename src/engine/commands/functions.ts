import { defineHelp } from '../dispatch/command.js'
import { defineServerCommand } from '../dispatch/server-command.js'
import { excerpt, subcommandSyntaxError } from '../errors.js'
import { OK, ReplyError } from '../resp/reply.js'

// No function can be loaded, but tools flush and list them while they reset or copy a server.

export const flush = defineServerCommand({
  name: 'function|flush',
  arity: -2,
  flags: ['write', 'noscript'],
  tips: ['request_policy:all_shards', 'response_policy:all_succeeded'],
  run(_, args) {
    if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
    if (args.done || args.accept('SYNC') || args.accept('ASYNC')) return OK
    throw new ReplyError('ERR FUNCTION FLUSH only supports SYNC|ASYNC option')
  },
})

export const list = defineServerCommand({
  name: 'function|list',
  arity: -2,
  flags: ['noscript'],
  tips: ['nondeterministic_output_order'],
  run(_, args) {
    while (!args.done) {
      if (args.accept('WITHCODE')) continue
      if (!args.accept('LIBRARYNAME')) throw new ReplyError(`ERR Unknown argument ${excerpt(args.string())}`)
      if (args.done) throw new ReplyError('ERR library name argument was not given')
      args.string()
    }
    return []
  },
})

export const help = defineHelp('function', [
  'FLUSH [ASYNC|SYNC] | LIST',
  '    Holdfast does not support functions, so there are none to remove or to list.',
])
