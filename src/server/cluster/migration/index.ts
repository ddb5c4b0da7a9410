import type { Arguments } from '../../../engine/dispatch/arguments.js'
import { defineServerCommand } from '../../../engine/dispatch/server-command.js'
import type { ServerContext } from '../../../engine/dispatch/server-context.js'
import { flagged, keyAt, keysAfter } from '../../../engine/dispatch/keys.js'
import { syntaxError } from '../../../engine/errors.js'
import { dumpValue } from '../../../engine/rdb/payload.js'
import { OK, type Reply, ReplyError, status } from '../../../engine/resp/reply.js'
import type { Service } from '../../service.js'
import { Courier } from './courier.js'

const DEFAULT_TIMEOUT_MS = 1000
const FIRST_OPTION = 6
const OPERANDS = new Map([
  ['AUTH', 1],
  ['AUTH2', 2],
])

/** MIGRATE, which works with cluster mode off as well. */
export const migration: Service = {
  start(server) {
    const courier = new Courier(server)
    server.engine.commands.add('generic', [
      defineServerCommand({
        name: 'migrate',
        arity: -6,
        flags: ['write'],
        categories: ['dangerous'],
        tips: ['nondeterministic_output'],
        keys: [
          flagged(keyAt(3), 'RW', 'access', 'delete'),
          flagged(keysAfter('KEYS', -2, { last: -1 }), 'RW', 'access', 'delete', 'incomplete'),
        ],
        findKeys,
        run: (context, args) => migrate(courier, context, args),
      }),
    ])
    return { close: () => courier.close() }
  },
}

function findKeys(argv: readonly string[]): number[] {
  for (let at = FIRST_OPTION; at < argv.length; at++) {
    const option = argv[at]!.toUpperCase()
    if (option === 'KEYS') return argv[3] === '' ? [...argv.keys()].slice(at + 1) : []
    at += OPERANDS.get(option) ?? 0
  }
  return [3]
}

function readOptions(key: string, args: Arguments) {
  const options = { keepsKeys: false, replace: [] as string[], login: [] as string[], keys: [key] }
  while (!args.done) {
    const option = args.keyword()
    if (option === 'COPY') options.keepsKeys = true
    else if (option === 'REPLACE') options.replace = [option]
    else if (OPERANDS.has(option)) options.login = ['AUTH', ...args.take(OPERANDS.get(option)!)]
    else if (option !== 'KEYS') throw syntaxError()
    else if (key === '') options.keys = [...new Set(args.rest())]
    else
      throw new ReplyError(
        'ERR When using MIGRATE KEYS option, the key argument must be set to the empty string',
      )
  }
  return options
}

function migrate(courier: Courier, context: ServerContext, args: Arguments): Reply {
  const { db, engine, session, settings, now } = context
  const host = args.string()
  const port = Number(args.string())
  const key = args.key()
  const targetDb = args.integer()
  const timeoutMs = args.integer()
  const { keepsKeys, replace, login, keys } = readOptions(key, args)
  if (!context.canBlock) throw new ReplyError('ERR MIGRATE cannot run in a transaction or a script here')

  const restore = engine.mode === 'cluster' ? 'RESTORE-ASKING' : 'RESTORE'
  const restores = keys.flatMap((each) => {
    const value = db.lookup(each)
    const expiresAt = db.expiresAt(each)
    const ttl = expiresAt === undefined ? 0n : BigInt(Math.max(1, expiresAt - now))
    return value === undefined ? [] : [[restore, each, String(ttl), dumpValue(value, settings), ...replace]]
  })
  if (restores.length === 0) return status('NOKEY')
  if (host === '' || !(Number.isInteger(port) && port > 0 && port <= 65_535)) {
    throw new ReplyError('IOERR error or timeout connecting to the client')
  }

  // Redis stops altogether meanwhile. Here reads go on, but no write may come between the copy and the delete.
  const releaseWrites = engine.pause.holdWrites()
  const { isReplica } = engine.keyspace
  const prelude = [...(login.length > 0 ? [login] : []), ['SELECT', String(targetDb)]]

  function finish(replies: Reply[], failure: ReplyError | undefined): void {
    const isError = (reply: Reply) => reply instanceof ReplyError
    const mayDelete =
      !keepsKeys && engine.keyspace.isReplica === isReplica && !replies.slice(0, prelude.length).some(isError)
    const arrived = restores.filter(
      (_, at) => prelude.length + at < replies.length && !isError(replies[prelude.length + at]!),
    )
    for (const [, each] of mayDelete ? arrived : []) {
      if (db.delete(each!)) engine.effects.emit(db.index, ['DEL', each!])
    }
    engine.effects.flush(session)
    releaseWrites()
    const refusal = replies.find(isError)
    session.resume(
      refusal
        ? new ReplyError(`ERR Target instance replied with error: ${refusal.message}`)
        : (failure ?? OK),
    )
  }

  courier.run({
    target: { host, port },
    login: JSON.stringify(login),
    commands: [...prelude, ...restores],
    timeoutMs: timeoutMs > 0 ? timeoutMs : DEFAULT_TIMEOUT_MS,
    done: (replies, failure) => engine.atomically(() => finish(replies, failure)),
  })
  // It is carried through even if the client leaves, or the keys would be left on both servers.
  return context.suspend({ timeoutReply: () => new ReplyError('UNBLOCKED the migration goes on') })
}
