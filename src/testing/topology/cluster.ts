import { Cluster, type ClusterOptions } from 'ioredis'
import pRetry from 'p-retry'
import { badArgument, requireInteger, requireOptions } from '../../base/arguments.js'
import { hasCode, HoldfastError } from '../../base/errors.js'
import { SLOT_COUNT, slotOfText } from '../../base/key-slot.js'
import { ReplyError } from '../../engine/resp/reply.js'
import { cluster as clusterService, clusterOn } from '../../server/cluster/index.js'
import type { ClusterNode } from '../../server/cluster/node.js'
import type { Member } from '../../server/cluster/protocol/member.js'
import { areEqual } from '../../server/cluster/protocol/slot-map.js'
import { memoryStore } from '../../server/cluster/state-store.js'
import { dataServices } from '../../server/services.js'
import type { Directives } from '../engine-node.js'
import type { LocalNode, TestNode } from './node.js'
import { directivesFor, Site, type Topology, TOPOLOGY_OPTIONS, type TopologyOptions } from './site.js'

export interface ClusterKitOptions extends TopologyOptions {
  /** How many primaries share the slots. Default: 3. */
  shards?: number
  /** How many replicas each primary has. Default: 1. */
  replicas?: number
}

export interface TestClusterNode extends TestNode {
  /** As CLUSTER MYID gives it. */
  readonly id: string
}

export interface TestCluster extends Topology {
  /** The first primaries in the order of their slots, then a replica of each in the same order, and so on. */
  readonly nodes: readonly TestClusterNode[]
  /** The addresses of all nodes, for a client of your own. */
  readonly seeds: { host: string; port: number }[]
  /** A real ioredis Cluster, which ends with the topology. */
  client(options?: ClusterOptions): Cluster
  /** Today's primaries, in the order of their slots. */
  primaries(): TestClusterNode[]
  /** The primary that serves a key today. */
  primaryOf(key: string): TestClusterNode
  /** Has a replica take the place of `primary`, as CLUSTER FAILOVER does, and gives it once the cluster has settled. */
  failover(primary: TestNode): Promise<TestClusterNode>
  /**
   * Resolves once `nodes` agree, serve every slot among themselves, and have their replicas in step. After a kill, that
   * is when the automatic failover is over. Default: the nodes that are running.
   */
  settled(nodes?: readonly TestNode[]): Promise<void>
}

const NODE_TIMEOUT_MS = 2000
const MEETING_MS = 3000
const MOST_MEETINGS = 10
const MOST_NODES = 100

/** A local node, with a way into its cluster state. */
type Peer = LocalNode & TestClusterNode & { state(): ClusterNode }

/**
 * Starts a cluster of the bundled server in this process. Its `cluster-node-timeout` is 2000 unless `config` sets it.
 *
 * @example
 * const cluster = await startCluster()
 * const app = connect(cluster.client())
 * await cluster.primaryOf('product:1').kill()
 * await cluster.settled()
 */
export async function startCluster(options: ClusterKitOptions = {}): Promise<TestCluster> {
  requireOptions('options', options, [...TOPOLOGY_OPTIONS, 'shards', 'replicas'])
  return startClusterOn(new Site(options), options)
}

export function startClusterOn(site: Site, options: ClusterKitOptions): Promise<TestCluster> {
  const { shards = 3, replicas = 1 } = options
  const config = directivesFor(options)
  const count = requireInteger('shards', shards) * (1 + requireInteger('replicas', replicas, 0))
  if (count > MOST_NODES) throw badArgument('shards × (1 + replicas)', `at most ${MOST_NODES}`, count)
  return site.build(async () => {
    const peers = await Promise.all(Array.from({ length: count }, () => startPeer(site, config)))
    const controls = controlsOf(site, peers)
    await form(site, peers, shards)
    await controls.settled()
    return controls
  })
}

async function startPeer(site: Site, config: Directives): Promise<Peer> {
  const store = memoryStore()
  const service = clusterOn(() => store)
  const directives: Directives = {
    'cluster-node-timeout': NODE_TIMEOUT_MS,
    masterauth: config.requirepass ?? '',
    ...config,
    'cluster-enabled': true,
  }
  const services = dataServices.map((each) => (each === clusterService ? service : each))
  const node = await site.start({ config: () => directives, services })
  const state = () => node.server.service(service) as ClusterNode
  directives['cluster-port'] = state().view.myself.busPort
  return Object.assign(node, { id: state().view.myself.id, state })
}

function tell({ server }: Peer, ...words: (string | number)[]): void {
  const session = server.engine.internalSession('loader')
  const reply = session.execute(['CLUSTER', ...words.map(String)])
  session.close()
  if (reply instanceof ReplyError)
    throw new HoldfastError('UNAVAILABLE', `CLUSTER ${words[0]} failed: ${reply.message}`)
}

/** A meeting lapses after the node timeout, as in Redis, and a stall of a busy test process can be that long. */
function meet(site: Site, peers: Peer[]): Promise<void> {
  for (const [index, peer] of peers.entries()) {
    for (const other of peers.slice(0, index).filter(({ id }) => !peer.state().view.members.has(id)))
      tell(peer, 'MEET', other.host, other.port, other.state().view.myself.busPort)
  }
  const haveMet = () => peers.every((peer) => peer.state().view.members.size === peers.length)
  return site.until('the nodes to meet', haveMet, MEETING_MS)
}

async function form(site: Site, peers: Peer[], shards: number): Promise<void> {
  const firstSlot = (shard: number) => Math.round((shard * SLOT_COUNT) / shards)
  for (const [index, peer] of peers.entries()) {
    tell(peer, 'SET-CONFIG-EPOCH', index + 1)
    if (index < shards) tell(peer, 'ADDSLOTSRANGE', firstSlot(index), firstSlot(index + 1) - 1)
  }
  await pRetry(() => meet(site, peers), {
    retries: MOST_MEETINGS - 1,
    minTimeout: 0,
    shouldRetry: ({ error }) => hasCode(error, 'UNAVAILABLE'),
  })
  for (const [index, peer] of peers.entries())
    if (index >= shards) tell(peer, 'REPLICATE', peers[index % shards]!.id)
}

function controlsOf(site: Site, peers: Peer[]): Omit<TestCluster, keyof Topology> {
  const seeds = peers.map(({ host, port }) => ({ host, port }))
  const running = () => peers.filter(({ isRunning }) => isRunning)
  const selfOf = (peer: Peer) => peer.state().view.myself
  const slotsOf = (peer: Peer) => peer.state().view.slots.ownedBy(selfOf(peer))

  /** Of the nodes that take a slot for their own, the one whose claim will stand. */
  function ownerOf(slot: number): Peer | undefined {
    const claimants = peers.filter((peer) => peer.state().view.slots.ownerOf(slot) === selfOf(peer))
    return claimants.sort((a, b) => selfOf(b).epoch - selfOf(a).epoch)[0]
  }

  function settled(nodes: readonly TestNode[] = running()): Promise<void> {
    const group = peers.filter((peer) => nodes.includes(peer))
    return site.until('the cluster to settle', () => group.every((peer) => isSettled(peer, group)))
  }

  async function failover(primary: TestNode): Promise<TestClusterNode> {
    const old = peers.find((peer) => peer === primary)
    const heir = old && running().find((peer) => selfOf(peer).primaryId === old.id)
    if (heir === undefined) throw badArgument('primary', 'a primary with a running replica', primary)
    tell(heir, 'FAILOVER', ...(primary.isRunning ? [] : ['FORCE']))
    await site.until('the failover', () => selfOf(heir).isPrimary)
    await settled()
    return heir
  }

  return {
    nodes: peers,
    seeds,
    client(options) {
      const redisOptions = { password: peers[0]!.password, ...site.clientOptions, ...options?.redisOptions }
      return site.adopt(new Cluster(seeds, { ...options, redisOptions }))
    },
    primaries() {
      const firstSlots = peers.flatMap((peer) => slotsOf(peer)[0]?.[0] ?? []).sort((a, b) => a - b)
      return [...new Set(firstSlots.map((slot) => ownerOf(slot)!))]
    },
    primaryOf(key) {
      const owner = ownerOf(slotOfText(key))
      if (owner === undefined) throw new HoldfastError('UNAVAILABLE', "No node serves the key's slot")
      return owner
    },
    failover,
    settled,
  }
}

function isSettled(peer: Peer, group: Peer[]): boolean {
  const { view, isUp, replication } = peer.state()
  const isInGroup = ({ id }: Member) => group.some((other) => other.id === id)
  function seesRightly(other: Peer): boolean {
    const seen = view.members.get(other.id)
    const { myself, slots } = other.state().view
    return (
      seen?.health === 'ok' &&
      seen.primaryId === myself.primaryId &&
      areEqual(view.slots.ownedBy(seen), slots.ownedBy(myself))
    )
  }
  if (!isUp || !view.slots.holders.every(isInGroup) || !group.every(seesRightly)) return false
  if (!view.myself.isPrimary) return replication.isLinkUp
  const online = [...replication.replicas.feeds.values()].filter(({ state }) => state === 'online')
  return online.length >= view.replicasOf(view.myself).filter(isInGroup).length
}
