import type { Arguments } from '../../engine/dispatch/arguments.js'
import { type ServerCommandDefinition, defineServerCommand } from '../../engine/dispatch/server-command.js'
import type { ServerContext } from '../../engine/dispatch/server-context.js'
import { syntaxError } from '../../engine/errors.js'
import { parseInteger } from '../../engine/numbers/integers.js'
import { NO_REPLY, OK, type Reply, ReplyError, status } from '../../engine/resp/reply.js'
import type { ReplicaProfile } from './feed.js'
import type { Replication } from './replication.js'
import type { ReplicaFsyncs } from './wait-aof.js'

const WAIT_ON_REPLICA =
  'ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.'

/** A host goes into INFO and into the config file, where a space, a comma or a line break would end it. */
const HOST = /^[\w.:%-]{1,255}$/

export function replicationCommands(
  replication: Replication,
  fsyncs: ReplicaFsyncs,
): ServerCommandDefinition[] {
  function replicaOf({ engine }: ServerContext, args: Arguments): Reply {
    if (engine.mode === 'cluster') throw new ReplyError('ERR REPLICAOF not allowed in cluster mode.')
    const host = args.string()
    if (host.toUpperCase() === 'NO' && args.accept('ONE')) {
      replication.promote()
      return OK
    }
    const port = args.integerIn(0, 65_535, 'ERR Invalid master port')
    if (!HOST.test(host)) throw new ReplyError('ERR Invalid master host')
    const { primary } = replication
    if (primary?.host.toLowerCase() === host.toLowerCase() && primary.port === port) {
      return status('OK Already connected to specified master')
    }
    replication.follow({ host, port })
    return OK
  }

  function sync({ session }: ServerContext, args: Arguments): Reply {
    if (session.role !== 'client') return NO_REPLY
    if (replication.primary && !replication.isLinkUp) {
      throw new ReplyError("NOMASTERLINK Can't SYNC while not connected with my master")
    }
    // PSYNC names the first byte that is wanted, counting from 1.
    const position = args.done ? undefined : { id: args.string(), offset: args.integer() - 1 }
    if (args.accept('FAILOVER')) throw new ReplyError('ERR PSYNC FAILOVER is not supported')
    replication.replicas.profileOf(session).acknowledges = position !== undefined
    replication.serve(session, position)
    return NO_REPLY
  }

  const syncFlags = ['admin', 'noscript', 'no_async_loading', 'no_multi'] as const
  const replicaOfFlags = ['admin', 'noscript', 'stale', 'no_async_loading'] as const
  return [
    defineServerCommand({ name: 'replicaof', arity: 3, flags: replicaOfFlags, run: replicaOf }),
    defineServerCommand({ name: 'slaveof', arity: 3, flags: replicaOfFlags, run: replicaOf }),
    defineServerCommand({ name: 'psync', arity: -3, flags: syncFlags, run: sync }),
    defineServerCommand({ name: 'sync', arity: 1, flags: syncFlags, run: sync }),

    defineServerCommand({
      name: 'replconf',
      arity: -1,
      flags: ['admin', 'noscript', 'loading', 'stale', 'allow_busy'],
      run({ session }, args) {
        if (args.remaining % 2 !== 0) throw syntaxError()
        while (!args.done) {
          if (args.accept('GETACK')) return NO_REPLY
          if (args.accept('ACK')) {
            const offset = parseInteger(args.string())
            if (offset !== undefined) replication.replicas.acknowledge(session, offset)
            const synced = args.accept('FACK') ? parseInteger(args.string()) : undefined
            const feed = replication.replicas.feeds.get(session)
            if (feed && synced !== undefined) fsyncs.note(feed, synced)
            return NO_REPLY
          }
          readOption(replication.replicas.profileOf(session), args)
        }
        return OK
      },
    }),

    defineServerCommand({
      name: 'role',
      arity: 1,
      flags: ['noscript', 'loading', 'stale', 'fast'],
      categories: ['admin', 'dangerous'],
      run() {
        const { follower, isLinkUp, offset, replicas } = replication
        if (follower)
          return [
            'slave',
            follower.primary.host,
            follower.primary.port,
            follower.state,
            isLinkUp ? offset : -1,
          ]
        const online = [...replicas.feeds.values()].filter(({ state }) => state === 'online')
        const rows = online.map(({ profile, acknowledgedOffset }) =>
          [profile.host, profile.port, Math.max(0, acknowledgedOffset)].map(String),
        )
        return ['master', offset, rows]
      },
    }),
  ]
}

export function waitCommand(replication: Replication): ServerCommandDefinition {
  return defineServerCommand({
    name: 'wait',
    arity: 3,
    flags: ['noscript'],
    categories: ['connection'],
    tips: ['request_policy:all_shards', 'response_policy:agg_min'],
    run({ canBlock, session, suspend }, args) {
      if (replication.primary) throw new ReplyError(WAIT_ON_REPLICA)
      const wanted = args.integer()
      const timeoutMs = args.timeoutMs()
      const inStep = replication.countInStep()
      if (inStep >= wanted || !canBlock) return inStep
      const wait = replication.awaitReplicas(wanted, () => session.resume(wait.count()))
      return suspend({ timeoutMs, timeoutReply: () => wait.count(), cleanup: () => wait.cancel() })
    },
  })
}

function readOption(profile: ReplicaProfile, args: Arguments): void {
  const option = args.string()
  switch (option.toLowerCase()) {
    case 'listening-port':
      profile.port = args.integer()
      break
    case 'ip-address': {
      const host = args.string()
      if (!HOST.test(host)) throw new ReplyError('ERR REPLCONF ip-address must be a host name or an address')
      profile.host = host
      break
    }
    case 'capa': {
      const capability = args.keyword()
      profile.understandsMark ||= capability === 'EOF'
      profile.understandsNewId ||= capability === 'PSYNC2'
      break
    }
    case 'rdb-only':
      profile.wantsSnapshotOnly = args.integerIn(0, 1) === 1
      break
    default:
      throw new ReplyError(`ERR Unrecognized REPLCONF option: ${option}`)
  }
}
