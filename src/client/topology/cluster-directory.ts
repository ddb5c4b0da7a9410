import type { Cluster, ClusterOptions, Redis } from 'ioredis'
import { randomBelow } from '../../base/random.js'
import type { Dial } from '../connection/connection.js'
import { classify, closed } from '../failures.js'
import { withServerName, type ClusterOrigin } from '../origin.js'
import type { Settings } from '../settings.js'
import { translateAddress, type Address } from './nat-map.js'

const nameOfClient = ({ options }: Redis) => `${options.host}:${options.port}`

/** Nodes that the cluster named are dialled by those names. */
const AS_NAMED: ClusterOptions = { useSRVRecords: false, dnsLookup: (host, resolved) => resolved(null, host) }

/**
 * Knows which node serves which slot. A short-lived ioredis Cluster finds that out, with the user's DNS, NAT and TLS
 * options. It carries no command: it would resend them, and could not keep a WAIT on the connection that wrote.
 */
export class ClusterDirectory {
  /** `host:port` of each. */
  primaries: readonly string[] = []
  private slots: readonly (readonly string[] | undefined)[] = []
  private lastSlots = new Map<string, number>()
  /** Clients of the nodes that the startup nodes led to, for their options. They are never connected. */
  private templates: Redis[] = []
  private natMap: ClusterOptions['natMap']
  private asking: Cluster | undefined
  private isClosed = false

  constructor(
    private readonly settings: Settings,
    private readonly origin: ClusterOrigin,
  ) {}

  primaryOf(slot: number): string | undefined {
    return this.slots[slot]?.[0]
  }

  /** The highest slot that a primary serves. `redis-cli` reshards from the lowest up, so this one moves last. */
  lastSlotOf(primary: string): number | undefined {
    return this.lastSlots.get(primary)
  }

  /** Counts only those that are not known to have failed. */
  hasReplicas(primary: string): boolean {
    return (this.slots[this.lastSlotOf(primary) ?? -1]?.length ?? 0) > 1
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
      return template.duplicate({ ...options, ...withServerName({ tls: template.options.tls, ...options }) })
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
    this.isClosed = true
    this.asking?.disconnect()
  }

  /** With no `nodes`, it asks the startup nodes. */
  private async ask(nodes: Address[]): Promise<void> {
    const { timeoutMs, connectTimeoutMs } = this.settings
    let nodeError: unknown
    try {
      const given = await this.origin.template()
      if (this.isClosed) throw closed()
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
      await cluster.connect()
      if (cluster.nodes().length === 0) throw new Error('the cluster serves no slots')
      if (nodes.length === 0) this.templates = cluster.nodes()
      this.natMap = given.options.natMap
      this.slots = [...cluster.slots]
      this.lastSlots = new Map(cluster.slots.flatMap(([primary], slot) => (primary ? [[primary, slot]] : [])))
      this.primaries = [...this.lastSlots.keys()]
    } catch (error) {
      throw this.isClosed ? closed() : classify(nodeError ?? error)
    } finally {
      this.asking?.disconnect()
      this.asking = undefined
    }
  }
}
