import { defineHelp, type FlagName } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { subcommandSyntaxError, syntaxError } from '../../errors.js'
import { OK, ReplyError } from '../../resp/reply.js'
import { setLibrary, setName } from './identity.js'

const flags: FlagName[] = ['noscript', 'loading', 'stale']
const adminFlags: FlagName[] = ['admin', ...flags]

export const id = defineServerCommand({
  name: 'client|id',
  arity: 2,
  flags,
  run: ({ session }) => session.id,
})

export const getname = defineServerCommand({
  name: 'client|getname',
  arity: 2,
  flags,
  run: ({ session }) => session.name || null,
})

export const setname = defineServerCommand({
  name: 'client|setname',
  arity: 3,
  flags,
  run({ session }, args) {
    setName(session, args.string())
    return OK
  },
})

export const setinfo = defineServerCommand({
  name: 'client|setinfo',
  arity: 4,
  flags,
  tips: ['request_policy:all_nodes', 'response_policy:all_succeeded'],
  run({ session }, args) {
    setLibrary(session, args.string(), args.string())
    return OK
  },
})

export const reply = defineServerCommand({
  name: 'client|reply',
  arity: 3,
  flags,
  run({ session }, args) {
    if (args.accept('ON')) session.replyMode = 'on'
    else if (args.accept('OFF')) session.replyMode = 'off'
    else if (!args.accept('SKIP')) throw syntaxError()
    else if (session.replyMode !== 'off') session.replyMode = 'skip-next'
    return OK
  },
})

export const noEvict = defineServerCommand({
  name: 'client|no-evict',
  arity: 3,
  flags: adminFlags,
  run({ session }, args) {
    const choice = args.keyword()
    if (choice !== 'ON' && choice !== 'OFF') throw syntaxError()
    session.noEvict = choice === 'ON'
    return OK
  },
})

export const pause = defineServerCommand({
  name: 'client|pause',
  arity: -3,
  flags: adminFlags,
  run({ engine }, args) {
    if (args.remaining > 2) throw subcommandSyntaxError(args.argv)
    const scope = args.argv[3]?.toLowerCase() ?? 'all'
    if (scope !== 'all' && scope !== 'write')
      throw new ReplyError('ERR CLIENT PAUSE mode must be WRITE or ALL')
    engine.pause.begin(scope, args.timeoutMs())
    return OK
  },
})

export const unpause = defineServerCommand({
  name: 'client|unpause',
  arity: 2,
  flags: adminFlags,
  run({ engine }) {
    engine.pause.end()
    return OK
  },
})

export const unblock = defineServerCommand({
  name: 'client|unblock',
  arity: -3,
  flags: adminFlags,
  run({ engine: { blocking, sessions } }, args) {
    if (args.remaining > 2) throw subcommandSyntaxError(args.argv)
    const reason = args.argv[3]?.toUpperCase() ?? 'TIMEOUT'
    if (reason !== 'TIMEOUT' && reason !== 'ERROR') {
      throw new ReplyError('ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR')
    }
    const target = sessions.get(args.integer())
    if (target === undefined) return 0
    if (reason === 'TIMEOUT') return +blocking.timeOut(target)
    return +blocking.resume(target, new ReplyError('UNBLOCKED client unblocked via CLIENT UNBLOCK'))
  },
})

export const help = defineHelp('client', [
  'CACHING (YES|NO)',
  '    Track the keys of the next command in OPTIN mode, or do not in OPTOUT mode.',
  'GETNAME | SETNAME <name>',
  '    The name of this connection.',
  'ID | INFO',
  '    The id of this connection, or all that is known of it.',
  'KILL <ip:port> | KILL [ID <id>] [TYPE <type>] [ADDR <ip:port>] [LADDR <ip:port>] [USER <name>] [SKIPME (YES|NO)]',
  '    Close the connections that match.',
  'LIST [TYPE (NORMAL|MASTER|REPLICA|PUBSUB) | ID <id> ...]',
  '    One line for each connection.',
  'NO-EVICT (ON|OFF)',
  '    Mark this connection as not to be evicted.',
  'PAUSE <milliseconds> [WRITE|ALL] | UNPAUSE',
  '    Hold back commands for a time, or stop doing so.',
  'REPLY (ON|OFF|SKIP)',
  '    Choose whether this connection gets replies.',
  'SETINFO (LIB-NAME|LIB-VER) <value>',
  "    Name this connection's client library, or its version.",
  'TRACKING (ON|OFF) [REDIRECT <id>] [BCAST] [PREFIX <prefix> ...] [OPTIN] [OPTOUT] [NOLOOP]',
  '    Be told when keys change that this connection may have cached.',
  'TRACKINGINFO | GETREDIR',
  '    How this connection tracks keys, or which one gets its messages.',
  'UNBLOCK <id> [TIMEOUT|ERROR]',
  '    End the wait of a blocked connection.',
])
