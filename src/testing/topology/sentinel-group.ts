import { Redis } from 'ioredis'
import { badArgument, requireInteger, requireOptions } from '../../base/arguments.js'
import { type Duration, parseDuration } from '../../base/duration.js'
import { toBytes } from '../../server/config/directive.js'
import { isGroupName } from '../../server/sentinel/options.js'
import { bestReplica } from '../../server/sentinel/protocol/choice.js'
import type { Group } from '../../server/sentinel/protocol/group.js'
import { newGroupState, type Timings } from '../../server/sentinel/protocol/state.js'
import { routedOptions } from '../connector.js'
import type { LocalNode, NodeClientOptions, TestNode } from './node.js'
import {
  replicationOf,
  type SentinelMember,
  startDataNode,
  startSentinel,
  timingsFor,
} from './sentinel-members.js'
import { directivesFor, Site, type Topology, TOPOLOGY_OPTIONS, type TopologyOptions } from './site.js'

export interface SentinelGroupOptions extends TopologyOptions {
  /** What the sentinels call the primary. Default: `'main'`. */
  name?: string
  /** Default: 2. */
  replicas?: number
  /** Default: 3. */
  sentinels?: number
  /** How many sentinels must find the primary down. Default: most of them. */
  quorum?: number
  /** How long a node may be silent, from 50 ms up. Below 2 s, the sentinels' other periods shrink with it. Default: `'500ms'`. */
  downAfter?: Duration
}

export interface TestSentinelGroup extends Topology {
  readonly name: string
  /** The data nodes. The first starts as the primary. */
  readonly nodes: readonly TestNode[]
  /** Fit for a client's list of sentinels. */
  readonly sentinels: readonly TestNode[]
  /** The node that the latest failover chose, or else the first. */
  primary(): TestNode
  /** The other data nodes. */
  replicas(): TestNode[]
  /** A real ioredis client that finds the primary through the sentinels, and ends with the group. */
  client(options?: NodeClientOptions): Redis
  /** Has a replica promoted now, as SENTINEL FAILOVER does, and resolves as `replaced` does. */
  failover(): Promise<TestNode>
  /** Resolves to the new primary once most sentinels name another node than this one. */
  replaced(primary: TestNode): Promise<TestNode>
  /** Resolves once every running node follows a running primary, and every running sentinel knows it. */
  settled(): Promise<void>
}

const SHORTEST_DOWN_AFTER_MS = 50
const SHORTEST_FAILOVER_TIMEOUT_MS = 2000
const PATIENCE_MS = 30_000

/**
 * Starts a primary, its replicas and their sentinels in this process, ready for a failover.
 *
 * @example
 * await using group = await startSentinelGroup()
 * const app = connect(group.client())
 * const old = group.primary()
 * await old.kill()
 * await group.replaced(old)
 */
export async function startSentinelGroup(options: SentinelGroupOptions = {}): Promise<TestSentinelGroup> {
  requireOptions('options', options, [
    ...TOPOLOGY_OPTIONS,
    'name',
    'replicas',
    'sentinels',
    'quorum',
    'downAfter',
  ])
  return buildSentinelGroup(new Site(options), options)
}

export async function buildSentinelGroup(
  site: Site,
  options: SentinelGroupOptions,
  timings?: Timings,
): Promise<TestSentinelGroup> {
  const { name, replicas, sentinels, quorum, downAfterMs } = readOptions(options)
  const config = directivesFor(options)
  return site.build(async () => {
    const nodes = await times(1 + replicas, () => startDataNode(site, config))
    const { host, port, password = '' } = nodes[0]!
    for (const node of nodes.slice(1))
      node.server.engine.atomically(() => replicationOf(node).follow({ host, port }))
    await site.until('the replicas', () => nodes.slice(1).every((node) => replicationOf(node).isLinkUp))

    const state = newGroupState(toBytes(name), { host, port }, quorum)
    const failoverTimeoutMs = Math.max(SHORTEST_FAILOVER_TIMEOUT_MS, 2 * downAfterMs)
    Object.assign(state.options, { downAfterMs, failoverTimeoutMs, password: toBytes(password) })
    const members = await times(sentinels, () =>
      startSentinel(site, state, timings ?? timingsFor(downAfterMs)),
    )
    const group = controlsOf(site, name, nodes, members, PATIENCE_MS + 3 * failoverTimeoutMs)
    await group.settled()
    return group
  })
}

const times = <T>(length: number, start: () => Promise<T>) => Promise.all(Array.from({ length }, start))

function readOptions({
  name = 'main',
  replicas = 2,
  sentinels = 3,
  quorum,
  downAfter = '500ms',
}: SentinelGroupOptions) {
  if (typeof name !== 'string' || !isGroupName(toBytes(name))) {
    throw badArgument('name', 'text without spaces or commas', name)
  }
  requireInteger('replicas', replicas, 0)
  requireInteger('sentinels', sentinels)
  if (quorum !== undefined && requireInteger('quorum', quorum) > sentinels) {
    throw badArgument('quorum', `at most the number of sentinels, ${sentinels}`, quorum)
  }
  const downAfterMs = parseDuration('downAfter', downAfter)
  if (downAfterMs < SHORTEST_DOWN_AFTER_MS) throw badArgument('downAfter', 'at least 50 ms', downAfter)
  return { name, replicas, sentinels, quorum: quorum ?? Math.floor(sentinels / 2) + 1, downAfterMs }
}

function controlsOf(
  site: Site,
  name: string,
  nodes: readonly LocalNode[],
  members: readonly SentinelMember[],
  patienceMs: number,
): Omit<TestSentinelGroup, keyof Topology> {
  const viewsOf = (some: readonly SentinelMember[]) => some.flatMap((member) => member.view() ?? [])
  const liveViews = () => viewsOf(members.filter(({ node }) => node.isRunning))

  function primary(): LocalNode {
    const [latest] = viewsOf(members).sort((a, b) => b.configEpoch - a.configEpoch)
    return nodes.find(({ port }) => port === latest?.address.port) ?? nodes[0]!
  }
  const replicas = () => nodes.filter((node) => node !== primary())
  const namesPrimary = (view: Group) => view.primary.address.port === primary().port

  function isSettled(): boolean {
    const { port, isRunning } = primary()
    const peers = members.map(({ node }) => node).filter((node) => node.isRunning)
    const followers = replicas().filter((node) => node.isRunning)
    const isInformed = (view: Group) => {
      const inTouch = view.instances.filter(
        (each) => each.runId !== '' && !each.isDown && !each.isDisconnected,
      )
      const ports = [view.sentinel.port, ...inTouch.map(({ address }) => address.port)]
      return [primary(), ...followers, ...peers].every((node) => ports.includes(node.port))
    }
    return (
      isRunning &&
      replicationOf(primary()).primary === undefined &&
      followers.map(replicationOf).every((each) => each.primary?.port === port && each.isLinkUp) &&
      liveViews().every((view) => namesPrimary(view) && !view.failover && isInformed(view))
    )
  }

  async function replaced(old: TestNode): Promise<TestNode> {
    if (!nodes.some((node) => node === old))
      throw badArgument('primary', "one of this group's data nodes", old)
    const isReplaced = () =>
      primary() !== old && liveViews().filter(namesPrimary).length > liveViews().length / 2
    await site.until('a failover', isReplaced, patienceMs)
    return primary()
  }

  async function failover(): Promise<TestNode> {
    const able = () => liveViews().find((view) => namesPrimary(view) && !view.failover && bestReplica(view))
    await site.until('a replica that can be promoted', () => able() !== undefined)
    const old = primary()
    able()?.forceFailover()
    return replaced(old)
  }

  function client(options?: NodeClientOptions): Redis {
    // ioredis opens real sockets to sentinels. In memory, the client is led to the primary at each connect.
    const way = site.clientOptions.Connector
      ? {
          Connector: routedOptions(
            () => site.dial(primary()),
            (stream) => stream,
          ).Connector,
        }
      : { name, sentinels: members.map(({ node: { host, port } }) => ({ host, port })) }
    return site.adopt(new Redis({ password: nodes[0]!.password, ...way, ...options }))
  }

  const settled = () => site.until('the group to settle', isSettled, patienceMs)
  const sentinels = members.map(({ node }) => node)
  return { name, nodes, sentinels, primary, replicas, client, failover, replaced, settled }
}
