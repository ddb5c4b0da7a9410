import { type ServerCommandDefinition, defineServerCommand } from '../engine/dispatch/server-command.js'
import { syntaxError } from '../engine/errors.js'
import { OK, ReplyError } from '../engine/resp/reply.js'
import { messageOf } from './config/directive.js'
import type { Server } from './server.js'
import type { StopOptions } from './service.js'

/** The options that SHUTDOWN's words, in lower case, stand for. */
export function stopOptionsOf(words: readonly string[]): StopOptions {
  const save = words.includes('save') ? true : words.includes('nosave') ? false : undefined
  return { save, now: words.includes('now'), force: words.includes('force') }
}

const SHUTDOWN_WORDS = ['save', 'nosave', 'now', 'force', 'abort']

/** The commands that act on the server as a process. */
export function processCommands(server: Server): ServerCommandDefinition[] {
  const shutdown = defineServerCommand({
    name: 'shutdown',
    arity: -1,
    flags: ['admin', 'noscript', 'loading', 'stale', 'no_multi', 'allow_busy'],
    run({ session, suspend }, args) {
      const words = args.rest().map((word) => word.toLowerCase())
      if (!words.every((word) => SHUTDOWN_WORDS.includes(word))) throw syntaxError()
      if (words.includes('save') && words.includes('nosave')) throw syntaxError()
      if (words.includes('abort')) {
        if (words.some((word) => word !== 'abort')) throw syntaxError()
        return server.abortShutdown() ? OK : new ReplyError('ERR No shutdown in progress.')
      }
      const failed = new ReplyError('ERR Errors trying to SHUTDOWN. Check logs.')
      server.log('warning', 'User requested shutdown...')
      server.shutdown(stopOptionsOf(words)).catch(() => session.resume(failed))
      return suspend({ timeoutReply: () => failed })
    },
  })

  const configRewrite = defineServerCommand({
    name: 'config|rewrite',
    arity: 2,
    flags: ['admin', 'noscript', 'loading', 'stale'],
    run() {
      if (server.configFile === undefined)
        throw new ReplyError('ERR The server is running without a config file')
      try {
        server.rewriteConfig()
      } catch (error) {
        server.log('warning', `CONFIG REWRITE failed: ${messageOf(error)}`)
        throw new ReplyError(`ERR Rewriting config file: ${messageOf(error)}`)
      }
      return OK
    },
  })

  return [shutdown, configRewrite]
}
