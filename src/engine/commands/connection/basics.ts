import { DEFAULT_USER } from '../../acl/acl.js'
import type { FlagName } from '../../dispatch/command.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { excerpt, syntaxError, wrongArity } from '../../errors.js'
import { map, OK, ReplyError, status } from '../../resp/reply.js'
import { REDIS_VERSION } from '../../version.js'
import { databaseAt, readIndex, refuseInCluster } from '../database-index.js'
import { setName } from './identity.js'

const ALWAYS_ALLOWED: FlagName[] = ['noscript', 'loading', 'stale', 'fast', 'no_auth', 'allow_busy']
const PONG = status('PONG')

export const ping = defineServerCommand({
  name: 'ping',
  arity: -1,
  flags: ['fast'],
  tips: ['request_policy:all_shards', 'response_policy:all_succeeded'],
  run({ isScript, protocol, session }, args) {
    if (args.remaining > 1) throw wrongArity('ping')
    if (session.isSubscriber && protocol === 2 && !isScript) return ['pong', args.peek() ?? '']
    return args.peek() ?? PONG
  },
})

export const echo = defineServerCommand({
  name: 'echo',
  arity: 2,
  flags: ['loading', 'stale', 'fast'],
  run: (_, args) => args.string(),
})

export const select = defineServerCommand({
  name: 'select',
  arity: 2,
  flags: ['loading', 'stale', 'fast'],
  run(context, args) {
    const index = readIndex(args)
    if (index !== 0) refuseInCluster(context.engine, 'SELECT')
    context.db = databaseAt(context.engine, index)
    return OK
  },
})

export const auth = defineServerCommand({
  name: 'auth',
  arity: -2,
  flags: ALWAYS_ALLOWED,
  run(context, args) {
    const { acl } = context.engine
    if (args.remaining > 2) throw syntaxError()
    if (args.remaining === 1 && acl.defaultUser.permissions.takesAnyPassword) {
      throw new ReplyError(
        'ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?',
      )
    }
    acl.logIn(context, args.argv[0]!, args.remaining === 2 ? args.string() : DEFAULT_USER, args.string())
    return OK
  },
})

export const hello = defineServerCommand({
  name: 'hello',
  arity: -1,
  flags: ALWAYS_ALLOWED,
  run(context, args) {
    const { engine, session } = context
    const protocol = args.done
      ? context.protocol
      : args.integer('ERR Protocol version is not an integer or out of range')
    if (protocol !== 2 && protocol !== 3) throw new ReplyError('NOPROTO unsupported protocol version')
    while (!args.done) {
      if (args.remaining > 2 && args.accept('AUTH'))
        engine.acl.logIn(context, args.argv[0]!, args.string(), args.string())
      else if (args.remaining > 1 && args.accept('SETNAME')) setName(session, args.string())
      else throw new ReplyError(`ERR Syntax error in HELLO option '${excerpt(args.string())}'`)
    }
    if (!session.isAuthenticated) {
      throw new ReplyError(
        'NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time',
      )
    }
    context.protocol = protocol
    const role = engine.mode === 'sentinel' ? [] : ['role', engine.keyspace.isReplica ? 'replica' : 'master']
    return map([
      ...['server', 'redis', 'version', REDIS_VERSION, 'proto', protocol, 'id', session.id],
      ...['mode', engine.mode, ...role, 'modules', []],
    ])
  },
})

export const quit = defineServerCommand({
  name: 'quit',
  arity: -1,
  flags: ALWAYS_ALLOWED,
  run({ session }) {
    session.end()
    return OK
  },
})

export const reset = defineServerCommand({
  name: 'reset',
  arity: 1,
  flags: ALWAYS_ALLOWED,
  run(context) {
    const { engine, session } = context
    if (session.role !== 'client') throw new ReplyError('ERR can only reset normal client connections')
    engine.monitors.remove(session)
    engine.pubsub.unsubscribeAll(session)
    engine.tracking.disable(session)
    session.endTransaction()
    context.db = databaseAt(engine, 0)
    context.protocol = 2
    session.rename('')
    if (session.replyMode !== 'skip') session.replyMode = 'on'
    session.asking = session.readOnly = false
    session.user = engine.acl.defaultUser
    session.hasAuthenticated = !engine.acl.needsPassword
    return status('RESET')
  },
})
