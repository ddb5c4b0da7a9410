import type { Duplex } from 'node:stream'
import type { Cluster, Redis, RedisOptions } from 'ioredis'
import { badArgument, requireOneOf } from '../../base/arguments.js'
import { systemClock } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import { seededRandom, systemRandom } from '../../base/random.js'
import { LinkStream } from '../../server/network/link-stream.js'
import { memoryNetwork } from '../../server/network/memory.js'
import type { Network } from '../../server/network/network.js'
import { Partitions } from '../../server/network/partitions.js'
import { tcpNetwork } from '../../server/network/tcp.js'
import { routedOptions } from '../connector.js'
import type { Directives } from '../engine-node.js'
import { type Users, withUsers } from '../users.js'
import { LocalNode, type NodePlan, type TestNode } from './node.js'

export interface TopologyOptions {
  /** Redis's directives for every data node, such as `{ requirepass: 'secret' }`. Default: none. */
  config?: Directives
  /** ACL users for every data node, with their rules. The nodes themselves talk as `default`. Default: none. */
  users?: Users
  /** Fixes the nodes' randomness. Default: `HOLDFAST_SEED` if set, or a new one. */
  seed?: number | string
  /**
   * `'tcp'` listens on loopback, for any client. `'memory'` opens no port and runs under fake timers, but only the
   * topology's own `client()`s reach it. Default: `'tcp'`.
   */
  network?: 'tcp' | 'memory'
}

export const TOPOLOGY_OPTIONS = ['config', 'users', 'seed', 'network']

/** The directives of each data node. */
export function directivesFor({ config, users }: TopologyOptions): Directives {
  if (users?.default !== undefined)
    throw badArgument('users', "without 'default', as which the nodes talk to each other", 'default')
  return withUsers(config, users)
}

/** Servers in this process, and the network between them. */
export interface Topology extends AsyncDisposable {
  readonly seed: number | string
  /**
   * Silences the links between `side` and `otherSide`, or else between `side` and all other nodes. Clients still reach
   * every node. Partitions add up.
   */
  partition(side: readonly TestNode[], otherSide?: readonly TestNode[]): void
  /** Ends every partition. */
  heal(): void
  /** Ends every node, and every client that they gave out. */
  close(): Promise<void>
}

const SEED_DIGITS = 8
const PATIENCE_MS = 30_000

/** What every local topology is built on. */
export class Site {
  readonly seed: number | string
  readonly partitions: Partitions
  /** What an ioredis client needs, beyond an address, to reach a node. */
  readonly clientOptions: Pick<RedisOptions, 'Connector'>
  isClosed = false
  private readonly network: Network
  private readonly nodes: LocalNode[] = []
  private readonly clients: (Redis | Cluster)[] = []
  private readonly watchers = new Set<() => void>()

  constructor({
    seed = process.env.HOLDFAST_SEED || systemRandom.hex(SEED_DIGITS),
    network = 'tcp',
  }: TopologyOptions) {
    if (typeof seed !== 'number' && typeof seed !== 'string')
      throw badArgument('seed', 'a number or text', seed)
    const isInMemory = requireOneOf('network', network, ['tcp', 'memory']) === 'memory'
    this.seed = seed
    this.network = isInMemory ? memoryNetwork() : tcpNetwork
    this.partitions = new Partitions(this.network)
    this.clientOptions = isInMemory
      ? { Connector: routedOptions(this.dial, (stream) => stream).Connector }
      : {}
  }

  /** A client's connection, which no partition touches. */
  readonly dial = ({ host, port }: RedisOptions): Duplex =>
    new LinkStream(this.network.dial({ host: host!, port: port! }))

  /** Runs `build`, and closes whatever it has started if it fails. */
  async build<T extends object>(build: () => Promise<T>): Promise<T & Topology> {
    const close = () => this.close()
    const controls: Topology = {
      seed: this.seed,
      partition: (side, otherSide) =>
        this.partitions.split(this.namesOf(side), otherSide && this.namesOf(otherSide)),
      heal: () => this.partitions.heal(),
      close,
      [Symbol.asyncDispose]: close,
    }
    try {
      return Object.assign(await build(), controls)
    } catch (error) {
      await close()
      throw error
    }
  }

  /** Starts a node on a free port. */
  async start(plan: NodePlan): Promise<LocalNode> {
    const name = `node-${this.nodes.length}`
    const node = new LocalNode(name, this, plan, seededRandom(`${this.seed}/${name}`))
    this.nodes.push(node)
    await node.restart()
    return node
  }

  /** Makes a client end with the topology. Its commands still reject; it only stops printing each reset. */
  adopt<C extends Redis | Cluster>(client: C): C {
    client.on('error', () => {})
    this.clients.push(client)
    return client
  }

  /** Resolves once `condition` holds. It is tried whenever a node has had traffic, so no timer needs to run. */
  until(what: string, condition: () => boolean, withinMs = PATIENCE_MS): Promise<void> {
    return new Promise((resolve, reject) => {
      const finish = (error?: Error) => {
        timer.cancel()
        this.watchers.delete(watch)
        if (error) reject(error)
        else resolve()
      }
      const watch = () => {
        if (this.isClosed) finish(new HoldfastError('CLOSED', `Closed while waiting for ${what}`))
        else if (condition()) finish()
      }
      const timer = systemClock.setTimer(withinMs, () =>
        finish(condition() ? undefined : new HoldfastError('UNAVAILABLE', `Gave up waiting for ${what}`)),
      )
      this.watchers.add(watch)
      watch()
    })
  }

  notice(): void {
    for (const watch of this.watchers) watch()
  }

  private namesOf(side: readonly TestNode[]): string[] {
    const names = this.nodes
      .filter((node) => Array.isArray(side) && side.includes(node))
      .map(({ name }) => name)
    if (names.length === 0 || names.length !== new Set(side).size) {
      throw badArgument('side', "a list of this topology's nodes", side)
    }
    return names
  }

  private async close(): Promise<void> {
    this.isClosed = true
    this.notice()
    for (const client of this.clients.splice(0)) client.disconnect()
    await Promise.all(this.nodes.map((node) => node.kill()))
    // A link that is held would keep its socket open.
    this.partitions.heal()
  }
}
