import type { Cluster, ClusterOptions, Redis } from 'ioredis'
import { SLOT_COUNT } from '../../base/key-slot.js'
import { randomBelow } from '../../base/random.js'
import { askOnce } from '../connection/ask-once.js'
import type { Dial } from '../connection/connection.js'
import { PING } from '../connection/link.js'
import { classify, closed } from '../failures.js'
import { withServerName, type ClusterOrigin } from '../origin.js'
import type { Settings } from '../settings.js'
import { translateAddress, type Address } from './nat-map.js'

const nameOfClient = ({ options }: Redis) => `${options.host}:${options.port}`

/** Nodes that the cluster named are dialled by those names. */
export const AS_NAMED: ClusterOptions = {
  useSRVRecords: false,
  dnsLookup: (host, resolved) => resolved(null, host),
}

/** Odd, and near the golden section of the slots, so that its multiples visit all of them in a scattered order. */
const STRIDE = 10_125

/** Each primary's first slot in that order. Moving a share of its slots changes it with about that chance. */
function homeSlotsOf(slots: readonly (readonly string[] | undefined)[]): Map<string, number> {
  const homeSlots = new Map<string, number>()
  for (let step = 1; step <= SLOT_COUNT; step++) {
    const slot = (step * STRIDE) % SLOT_COUNT
    const primary = slots[slot]?.[0]
    if (primary !== undefined && !homeSlots.has(primary)) homeSlots.set(primary, slot)
  }
  return homeSlots
}

/**
 * Knows which node serves which slot. A short-lived ioredis Cluster finds that out, with the user's DNS, NAT and TLS
 * options. It carries no command: it would resend them, and could not keep a WAIT on the connection that wrote.
 */
export class ClusterDirectory {
  /** `host:port` of each. */
  primaries: readonly string[] = []
  private slots: (readonly string[] | undefined)[] = []
  private homeSlots = new Map<string, number>()
  /** Clients of the nodes that the startup nodes led to, for their options. They are never connected. */
  private templates: Redis[] = []
  private natMap: ClusterOptions['natMap']
  private asking: Cluster | undefined

  constructor(
    private readonly settings: Settings,
    private readonly origin: ClusterOrigin,
    private readonly closing: AbortSignal,
  ) {}

  primaryOf(slot: number): string | undefined {
    return this.slots[slot]?.[0]
  }

  /** Takes a MOVED at its word until the next refresh, so that a reply is judged by the epoch of the node that gave it. */
  noteMoved(slot: number, primary: string): void {
    this.slots[slot] = [primary]
  }

  /** One of the primary's slots, which resharding seldom changes. */
  homeSlotOf(primary: string): number | undefined {
    return this.homeSlots.get(primary)
  }

  /** Counts only those that are not known to have failed. */
  hasReplicas(primary: string): boolean {
    return (this.slots[this.homeSlotOf(primary) ?? -1]?.length ?? 0) > 1
  }

  /** The name here for a node that a redirection or CLUSTER NODES gives as `announced`. */
  nameOf(announced: string): string {
    const { host, port } = translateAddress(this.natMap, announced)
    return `${host}:${port}`
  }

  dial(node: string): Dial {
    return async (overrides) => {
      const { redisOptions } = (await this.origin.template()).options
      const template = this.templates.find((client) => nameOfClient(client) === node) ?? this.templates[0]!
      const options = { ...redisOptions, ...overrides, ...translateAddress(undefined, node) }
      const isOwnTemplate = nameOfClient(template) === node
      // Another node's server name is not this one's.
      const inherited = template.options.tls && {
        ...(template.options.tls as object),
        ...(!isOwnTemplate && { servername: undefined }),
      }
      return template.duplicate({ ...options, ...withServerName({ tls: inherited, ...options }) })
    }
  }

  randomPrimary(): string {
    return this.primaries[randomBelow(this.settings.random, this.primaries.length)]!
  }

  async refresh(): Promise<void> {
    const known = [...new Set(this.slots.flatMap((nodes) => nodes ?? []))]
    const addresses = known.map((node) => translateAddress(undefined, node))
    // The startup nodes are also the way back when every node has moved, since they may be names.
    await (known.length > 0 ? this.ask(addresses).catch(() => this.ask([])) : this.ask([]))
  }

  close(): void {
    this.asking?.disconnect()
  }

  private ping(node: Redis): Promise<void> {
    const dial: Dial = (overrides) => Promise.resolve(node.duplicate(overrides))
    return askOnce(this.settings, dial, this.closing, (connection) => connection.call(PING))
  }

  /** With no `nodes`, it asks the startup nodes. */
  private async ask(nodes: Address[]): Promise<void> {
    const { timeoutMs, connectTimeoutMs } = this.settings
    let nodeError: unknown
    let firstNode: Redis | undefined
    try {
      const given = await this.origin.template()
      if (this.closing.aborted) throw closed()
      const cluster = (this.asking = given.duplicate(nodes, {
        ...(nodes.length > 0 && AS_NAMED),
        lazyConnect: true,
        enableReadyCheck: false,
        clusterRetryStrategy: () => null,
        shardedSubscribers: false,
        slotsRefreshInterval: undefined,
        slotsRefreshTimeout: this.slots.length > 0 ? timeoutMs : Math.min(connectTimeoutMs, 2 * timeoutMs),
        // ioredis 5 would replace these rather than merge them.
        redisOptions: { ...given.options.redisOptions, lazyConnect: true, disconnectTimeout: 0 },
      }))
      cluster.on('error', () => {}).on('node error', (error) => (nodeError = error))
      cluster.once('+node', (node: Redis) => (firstNode = node))
      await cluster.connect()
      if (cluster.nodes().length === 0) throw new Error('the cluster serves no slots')
      if (nodes.length === 0) this.templates = cluster.nodes()
      this.natMap = given.options.natMap
      this.slots = [...cluster.slots]
      this.homeSlots = homeSlotsOf(this.slots)
      this.primaries = [...this.homeSlots.keys()]
    } catch (error) {
      if (this.closing.aborted) throw closed()
      const reason = nodeError ?? error
      // ioredis hides why a connection ended, which may be a bad certificate.
      const isUnexplained = this.slots.length === 0 && (reason as Error).message === 'Connection is closed.'
      if (isUnexplained && firstNode) await this.ping(firstNode)
      throw classify(reason)
    } finally {
      this.asking?.disconnect()
      this.asking = undefined
    }
  }
}
