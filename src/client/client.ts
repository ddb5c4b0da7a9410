import type { Cluster, Redis } from 'ioredis'
import type { Clock } from '../base/clock.js'
import type { Random } from '../base/random.js'
import { Batcher } from './batcher.js'
import type { Events } from './events.js'
import { Inbox } from './inbox.js'
import { KeyLayout } from './keys.js'
import { Lifecycle } from './lifecycle.js'
import { Messages } from './messages.js'
import type { Argument, Operation, Request } from './script.js'
import type { Settings } from './settings.js'
import type { Origin } from './target.js'
import { ClusterTopology } from './topology/cluster.js'
import type { Confirm, ServerFacts } from './topology/primary.js'
import { SingleTopology } from './topology/single.js'
import type { Topology } from './topology/topology.js'

const INSTANCE_ID_DIGITS = 16

/** All that the patterns see of Redis. Every promise settles by a deadline, and rejects only with a HoldfastError. */
export class Client {
  readonly clock: Clock
  readonly random: Random
  readonly events: Events
  readonly timeoutMs: number
  readonly instanceId: string
  readonly keys: KeyLayout
  readonly lifecycle: Lifecycle
  readonly messages: Messages
  readonly inbox: Inbox
  private readonly topology: Topology
  private idsGiven = 0

  constructor(origin: Origin, settings: Settings) {
    const { template } = origin
    this.clock = settings.clock
    this.random = settings.random
    this.events = settings.events
    this.timeoutMs = settings.timeoutMs
    this.instanceId = settings.random.hex(INSTANCE_ID_DIGITS)
    // A Cluster copies `redisOptions.keyPrefix` to here.
    this.keys = new KeyLayout(String(template.options.keyPrefix ?? ''), settings.prefix, settings.lockPrefix)
    this.topology = template.isCluster
      ? new ClusterTopology(settings, template as Cluster)
      : new SingleTopology(settings, template as Redis)
    this.messages = new Messages(settings, this.topology)
    this.inbox = new Inbox(this.clock, this.messages, this.keys.of('inbox', ''), this.instanceId)

    const closeWithTemplate = () => void this.lifecycle.close()
    template.once('end', closeWithTemplate)
    this.lifecycle = new Lifecycle(this.clock, () => {
      template.removeListener('end', closeWithTemplate)
      this.topology.close()
      this.messages.close()
      origin.release?.()
    })
  }

  /** Unique across processes, and the address of a waiter in the inbox. */
  nextId(): string {
    return `${this.instanceId}.${(++this.idsGiven).toString(36)}`
  }

  /** For a call that has a way around Redis: fails at once while the breaker is open. */
  query<Reply>(operation: Operation<Reply>, keys: readonly string[], args: readonly Argument[] = []) {
    return this.topology.query(this.request(operation, keys, args)) as Promise<Reply>
  }

  /**
   * For a call that must land: waits for a connection until its deadline. Writes to one server keep their order.
   * A script whose reply is to be confirmed must write something even when it is a repeat, or WAIT would not cover it.
   */
  write<Reply>(
    operation: Operation<Reply>,
    keys: readonly string[],
    args: readonly Argument[] = [],
    confirm: Confirm<Reply> = false,
  ) {
    return this.topology.write(this.request(operation, keys, args), confirm) as Promise<Reply>
  }

  batcher<Item, Result>(send: (items: Item[]) => Promise<readonly Result[]>): Batcher<Item, Result> {
    return new Batcher(this.lifecycle, this.topology.isSharded, send)
  }

  /** Whether a write to the key may have to wait for a replica. */
  confirmsWrites(key: string): boolean {
    return this.topology.primaryOf(key)?.confirmsWrites ?? true
  }

  /** Of the server that holds the key. Known once a write to it has been answered. */
  factsOf(key: string): ServerFacts | undefined {
    return this.topology.primaryOf(key)?.facts
  }

  async ready(): Promise<void> {
    this.lifecycle.admit()
    const primaries = await this.topology.primaries()
    await Promise.all(primaries.map((primary) => primary.ping()))
  }

  /**
   * While a slot is being moved, its old node runs a script whose keys all exist, but stops it halfway if it touches one
   * that it has just deleted. A last key that never exists makes the node refuse the whole script instead.
   */
  private request(
    operation: Operation<unknown>,
    keys: readonly string[],
    args: readonly Argument[],
  ): Request {
    const mayBeCutShort = this.topology.isSharded && typeof operation !== 'string' && !operation.takesManyKeys
    return { operation, keys: mayBeCutShort ? [...keys, this.keys.beside(keys[0]!, 'absent')] : keys, args }
  }
}
