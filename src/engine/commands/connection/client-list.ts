import type { Arguments } from '../../dispatch/arguments.js'
import { defineServerCommand } from '../../dispatch/server-command.js'
import { excerpt, syntaxError } from '../../errors.js'
import { INT64_MAX } from '../../numbers/integers.js'
import { describeClient } from '../../observe/client-info.js'
import { OK, ReplyError, verbatim } from '../../resp/reply.js'
import type { Session } from '../../session/session.js'
import { parseClientClass } from '../../settings/output-limits.js'

const LINE_BYTES = 400

type Filter = (session: Session) => boolean

const describe = (session: Session, running: readonly string[]) => `${describeClient(session, running)}\n`

function ofType(name: string): Filter {
  const wanted = parseClientClass(name)
  if (wanted === undefined) throw new ReplyError(`ERR Unknown client type '${excerpt(name)}'`)
  return (session) => (session.role === 'primary' ? 'master' : session.clientClass) === wanted
}

export const info = defineServerCommand({
  name: 'client|info',
  arity: 2,
  flags: ['noscript', 'loading', 'stale'],
  tips: ['nondeterministic_output'],
  run: ({ session }, args) => verbatim(describe(session, args.argv)),
})

export const list = defineServerCommand({
  name: 'client|list',
  arity: -2,
  flags: ['admin', 'noscript', 'loading', 'stale'],
  tips: ['nondeterministic_output'],
  run({ engine: { sessions }, session, memory }, args) {
    let listed = [...sessions.values()]
    if (args.remaining === 2 && args.accept('TYPE')) {
      listed = listed.filter(ofType(args.string()))
    } else if (args.remaining > 1 && args.accept('ID')) {
      listed = Array.from({ length: args.remaining }).flatMap(
        () => sessions.get(args.integer('ERR Invalid client ID')) ?? [],
      )
    }
    args.end()
    // Each line is there twice, alone and joined.
    memory.requireRoom(listed.reduce((bytes, { name }) => bytes + 2 * (LINE_BYTES + name.length), 0))
    return verbatim(listed.map((each) => describe(each, each === session ? args.argv : [])).join(''))
  },
})

function readFilter(kind: string, args: Arguments, self: Session): Filter {
  if (kind === 'ID') {
    const id = args.integerIn(1, INT64_MAX, 'ERR client-id should be greater than 0')
    return (session) => session.id === id
  }
  const value = args.string()
  if (kind === 'TYPE') return ofType(value)
  if (kind === 'ADDR') return (session) => session.transport.address === value
  if (kind === 'LADDR') return (session) => session.transport.localAddress === value
  if (kind === 'SKIPME' && /^(yes|no)$/i.test(value))
    return (session) => session !== self || /no/i.test(value)
  if (kind !== 'USER') throw syntaxError()
  const user = self.context.engine.acl.find(value)
  if (user === undefined) throw new ReplyError(`ERR No such user '${excerpt(value)}'`)
  return (session) => session.user === user
}

export const kill = defineServerCommand({
  name: 'client|kill',
  arity: -3,
  flags: ['admin', 'noscript', 'loading', 'stale'],
  run({ engine, session: self }, args) {
    const isOldForm = args.remaining === 1
    const filters = new Map<string, Filter>(isOldForm ? [] : [['SKIPME', (session) => session !== self]])
    while (!args.done) {
      const kind = isOldForm ? 'ADDR' : args.keyword()
      filters.set(kind, readFilter(kind, args, self))
    }
    const victims = [...filters.values()].reduce(
      (left, keeps) => left.filter(keeps),
      [...engine.sessions.values()],
    )
    for (const victim of victims) {
      if (victim === self) victim.end()
      else victim.close()
    }
    if (isOldForm && victims.length === 0) throw new ReplyError('ERR No such client')
    return isOldForm ? OK : victims.length
  },
})
