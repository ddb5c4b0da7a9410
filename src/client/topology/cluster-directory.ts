import type { Cluster, Redis } from 'ioredis'
import { randomBelow } from '../../base/random.js'
import type { Dial } from '../connection/connection.js'
import { classify, closed } from '../failures.js'
import type { Settings } from '../settings.js'
import { translateAddress } from './nat-map.js'

/**
 * Knows which node serves which slot. An ioredis Cluster finds that out, with the user's DNS, NAT and TLS options,
 * but carries no command: it would resend them, and could not keep a WAIT on the connection that wrote.
 */
export class ClusterDirectory {
  private cluster: Cluster | undefined
  private candidate: Cluster | undefined
  private refreshing: Promise<void> | undefined
  /** Any node's client, for its options. It outlives the cluster that it came from. */
  private template: Redis | undefined
  private isClosed = false

  constructor(
    private readonly settings: Settings,
    private readonly given: Cluster,
  ) {}

  /** `host:port` of the slot's primary, then of its replicas that are not known to have failed. */
  nodesOf(slot: number): readonly string[] | undefined {
    return this.cluster?.slots[slot]
  }

  get primaries(): string[] {
    return [...new Set(this.cluster?.slots.flatMap((nodes) => nodes[0] ?? []))]
  }

  hasReplicas(primary: string): boolean {
    return this.cluster?.slots.some((nodes) => nodes[0] === primary && nodes.length > 1) ?? false
  }

  /** The name here for a node that a redirection or CLUSTER NODES gives as `announced`. */
  nameOf(announced: string): string {
    const { host, port } = translateAddress(this.given.options.natMap, announced)
    return `${host}:${port}`
  }

  dial(node: string): Dial {
    const isNode = ({ options }: Redis) => `${options.host}:${options.port}` === node
    const template = this.cluster?.nodes().find(isNode) ?? this.template!
    return (overrides) => template.duplicate({ ...overrides, ...translateAddress(undefined, node) })
  }

  randomPrimary(): string {
    const { primaries } = this
    return primaries[randomBelow(this.settings.random, primaries.length)]!
  }

  refresh(): Promise<void> {
    return (this.refreshing ??= this.askKnownNodes()
      .catch(() => this.askStartupNodes())
      .finally(() => (this.refreshing = undefined)))
  }

  close(): void {
    this.isClosed = true
    this.cluster?.disconnect()
    this.candidate?.disconnect()
  }

  private askKnownNodes(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.cluster?.status !== 'ready') return reject(new Error('No node is known'))
      this.cluster.refreshSlotsCache((error) => (error ? reject(error) : resolve()))
    })
  }

  // Also the way back when every node has moved, since the startup nodes may be names.
  private async askStartupNodes(): Promise<void> {
    if (this.isClosed) throw closed()
    const { timeoutMs, connectTimeoutMs } = this.settings
    const candidate = this.given.duplicate([], {
      lazyConnect: true,
      enableReadyCheck: false,
      clusterRetryStrategy: () => null,
      shardedSubscribers: false,
      slotsRefreshInterval: undefined,
      slotsRefreshTimeout: this.cluster ? timeoutMs : Math.min(connectTimeoutMs, 2 * timeoutMs),
      // ioredis 5 would replace these rather than merge them.
      redisOptions: { ...this.given.options.redisOptions, lazyConnect: true, disconnectTimeout: 0 },
    })
    this.candidate = candidate
    let nodeError: unknown
    candidate.on('error', () => {}).on('node error', (error) => (nodeError = error))
    try {
      await candidate.connect()
      if (candidate.nodes().length === 0) throw new Error('the cluster serves no slots')
    } catch (error) {
      candidate.disconnect()
      throw this.isClosed ? closed() : classify(nodeError ?? error)
    } finally {
      this.candidate = undefined
    }
    candidate.options.slotsRefreshTimeout = timeoutMs
    this.cluster?.disconnect()
    this.cluster = candidate
    this.template = candidate.nodes()[0]
  }
}
