import { defineHelp } from '../../../engine/dispatch/command.js'
import { type ServerCommandDefinition, defineServerCommand } from '../../../engine/dispatch/server-command.js'
import { wrongArity } from '../../../engine/errors.js'
import { NULL_ARRAY, type Reply, ReplyError, status } from '../../../engine/resp/reply.js'
import { cachedInfos, describePeer, describePrimary, describeReplica } from '../describe.js'
import type { Group } from '../protocol/group.js'
import { HELLO_CHANNEL } from '../protocol/hello.js'
import type { Sentinel } from '../protocol/sentinel.js'
import { LAST_EPOCH } from '../protocol/state.js'
import { groupIn, subcommand } from './define.js'

const HELP = Object.entries({
  'CKQUORUM <name>': 'Says whether enough sentinels are up for a failover.',
  'CONFIG GET <pattern> | SET <option> <value>': "Reads or changes this sentinel's own options.",
  'DEBUG [<period> <milliseconds> ...]': "Reads or changes the protocol's periods.",
  'FAILOVER <name>': "Promotes a replica now, without the other sentinels' agreement.",
  FLUSHCONFIG: 'Writes the state to the config file.',
  'GET-MASTER-ADDR-BY-NAME <name>': "Gives the primary's address.",
  'INFO-CACHE <name> [<name> ...]': 'Gives the last INFO of each node.',
  'IS-MASTER-DOWN-BY-ADDR <ip> <port> <epoch> <id>': 'Answers another sentinel, and may vote for it.',
  'MASTER <name> | MASTERS': 'Describes one primary, or all.',
  'MONITOR <name> <ip> <port> <quorum>': 'Starts to watch a primary.',
  MYID: "Gives this sentinel's id.",
  'REMOVE <name>': 'Stops watching a primary.',
  'REPLICAS <name> | SENTINELS <name>': "Describes a primary's replicas, or its other sentinels.",
  'RESET <pattern>': 'Forgets the replicas and sentinels of the primaries that match.',
  'SET <name> <option> <value> [<option> <value> ...]': "Changes a primary's options.",
}).flatMap(([form, meaning]) => [form, `    ${meaning}`])

/** What clients and other sentinels ask. */
export function queryCommands(sentinel: Sentinel): ServerCommandDefinition[] {
  const { groups } = sentinel
  const about = (name: string, describe: (group: Group) => Reply) =>
    subcommand(name, 3, (_, args) => describe(groupIn(sentinel, args)))

  return [
    defineServerCommand({ name: 'sentinel', arity: -2, flags: ['admin'], run: () => wrongArity('sentinel') }),
    defineHelp('sentinel', HELP),
    subcommand('myid', 2, () => sentinel.id),
    subcommand('masters', 2, () => [...groups.values()].map(describePrimary)),
    subcommand('pending-scripts', 2, () => []),
    about('master', describePrimary),
    about('replicas', announcedReplicas),
    about('slaves', announcedReplicas),
    about('sentinels', (group) => group.peers.map((peer) => describePeer(group, peer))),
    about('ckquorum', checkQuorum),
    subcommand('get-master-addr-by-name', 3, (_, args) => {
      const group = groups.get(args.string())
      if (group === undefined) return NULL_ARRAY
      const { host, port } = sentinel.shown(group.address)
      return [host, String(port)]
    }),
    subcommand('info-cache', -3, (_, args) =>
      [...new Set(args.rest())].flatMap((name) =>
        groups.has(name) ? [name, cachedInfos(groups.get(name)!)] : [],
      ),
    ),
    subcommand('is-master-down-by-addr', 6, (_, args) => {
      const address = { host: args.string(), port: args.integer() }
      const epoch = args.integer()
      if (epoch > LAST_EPOCH) throw new ReplyError('ERR value is out of range')
      return sentinel.isPrimaryDown(address, epoch, args.string())
    }),
    defineServerCommand({
      name: 'role',
      arity: 1,
      flags: ['noscript', 'loading', 'stale', 'fast'],
      categories: ['admin', 'dangerous'],
      run: () => ['sentinel', [...groups.keys()]],
    }),
  ]
}

/** Other sentinels greet this one with it. Clients cannot pass anything off as an event. */
export function publishCommand(sentinel: Sentinel): ServerCommandDefinition {
  return defineServerCommand({
    name: 'publish',
    arity: 3,
    flags: ['pubsub', 'loading', 'stale', 'fast'],
    run(_, args) {
      if (args.string() !== HELLO_CHANNEL) {
        throw new ReplyError('ERR Only HELLO messages are accepted by Sentinel instances.')
      }
      sentinel.hear(args.string())
      return 1
    },
  })
}

function announcedReplicas(group: Group): Reply {
  const announced = group.replicas.filter(({ report }) => report?.isAnnounced ?? true)
  return announced.map((replica) => describeReplica(group, replica))
}

function checkQuorum({ peers, options }: Group): Reply {
  const usable = 1 + peers.filter(({ isDown }) => !isDown).length
  const goals = [
    usable < options.quorum && 'specified quorum for this master',
    usable <= (peers.length + 1) / 2 && 'majority and authorize a failover',
  ]
  const lacks = goals.filter(Boolean).map((goal) => `Not enough available Sentinels to reach the ${goal}`)
  return lacks.length > 0
    ? new ReplyError(`NOQUORUM ${usable} usable Sentinels. ${lacks.join('. ')}`)
    : status(`OK ${usable} usable Sentinels. Quorum and failover authorization can be reached`)
}
