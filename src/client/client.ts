import type { Clock } from '../base/clock.js'
import type { Random } from '../base/random.js'
import { Batcher, type BatchOptions } from './batcher.js'
import type { Events } from './events.js'
import { Inbox } from './inbox.js'
import { KeyLayout } from './keys.js'
import { Lifecycle } from './lifecycle.js'
import { Messages } from './messages.js'
import type { Origin } from './origin.js'
import { scan, type ScanPage } from './scan.js'
import type { Arguments, Operation, Request } from './script.js'
import type { Settings } from './settings.js'
import { ClusterTopology } from './topology/cluster.js'
import type { Epoch } from './topology/epoch.js'
import type { ServerFacts } from './topology/handshake.js'
import type { Confirm } from './topology/primary.js'
import { SingleTopology } from './topology/single.js'
import type { Topology } from './topology/topology.js'
import type { Turn } from './turn.js'

const INSTANCE_ID_DIGITS = 16

/** All that the patterns see of Redis. Every promise settles unless Redis keeps sending, and rejects only with a HoldfastError. */
export class Client {
  readonly clock: Clock
  readonly random: Random
  readonly events: Events
  readonly turn: Turn
  readonly timeoutMs: number
  /** The server never loses a write that it acknowledged: the user says so, or it is an engine in this process. */
  readonly isDurable: boolean
  readonly instanceId: string
  readonly keys: KeyLayout
  readonly lifecycle: Lifecycle
  readonly messages: Messages
  readonly inbox: Inbox
  private readonly topology: Topology
  /** Not assumed before a handshake has shown it. */
  private scriptsSpanSlots = false
  private idsGiven = 0

  constructor(origin: Origin, given: Settings) {
    const settings = origin.isInProcess ? { ...given, isDurable: true } : given
    this.clock = settings.clock
    this.random = settings.random
    this.events = settings.events
    this.turn = settings.turn
    this.timeoutMs = settings.timeoutMs
    this.isDurable = settings.isDurable
    this.instanceId = settings.random.hex(INSTANCE_ID_DIGITS)
    this.keys = new KeyLayout(origin.keyPrefix, settings.prefix, settings.lockPrefix)

    const deps = { settings, keys: this.keys, onHandshake: (facts: ServerFacts) => this.onHandshake(facts) }
    this.topology =
      origin.kind === 'cluster' ? new ClusterTopology(deps, origin) : new SingleTopology(deps, origin)
    this.messages = new Messages(settings, this.topology)
    this.inbox = new Inbox(this.clock, this.messages, this.keys.of('inbox', ''), this.instanceId)
    this.lifecycle = new Lifecycle(settings, () => {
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
  query<Reply>(operation: Operation<Reply>, keys: readonly string[], args: Arguments = []) {
    return this.topology.query(this.request(operation, keys, args)) as Promise<Reply>
  }

  /**
   * For a call that must land: waits for a connection for up to `timeout`. Writes to one server keep their order, but for
   * urgent ones. A script whose reply is to be confirmed must write something even when it is a repeat, or WAIT would not
   * cover it.
   */
  write<Reply>(
    operation: Operation<Reply>,
    keys: readonly string[],
    args: Arguments = [],
    confirm: Confirm<Reply> = false,
  ) {
    return this.topology.write(this.request(operation, keys, args), confirm) as Promise<Reply>
  }

  batcher<Item, Result>(
    send: (items: Item[]) => Promise<readonly Result[]>,
    options: BatchOptions = {},
  ): Batcher<Item, Result> {
    const { lifecycle, turn, topology } = this
    const maySpanSlots = options.isMget ? () => !topology.isCluster : () => this.scriptsSpanSlots
    return new Batcher({ lifecycle, turn, maySpanSlots }, send, options)
  }

  /** Of the server that holds the key. Known once a request for it has been answered, and never older than that reply. */
  epochOf(key: string): Epoch | undefined {
    return this.topology.primaryOf(key)?.epoch
  }

  /** Of the server that holds the key. Known once a request for it has been answered. */
  factsOf(key: string): ServerFacts | undefined {
    return this.topology.primaryOf(key)?.facts
  }

  /** The keys of every shard that match the pattern, a page at a time. */
  async *scan(pattern: string): AsyncGenerator<ScanPage> {
    yield* scan(await this.topology.primaries({ anew: true }), pattern)
  }

  /** A cluster, or one address that refuses a script across slots. */
  get isSharded(): boolean {
    return this.topology.isCluster || !this.scriptsSpanSlots
  }

  /** False from the `outage` of the server that holds the key until its `recovery`. */
  isWell(key: string): boolean {
    return this.topology.primaryOf(key)?.isWell ?? true
  }

  async ready(): Promise<void> {
    this.lifecycle.admit()
    const primaries = await this.topology.primaries()
    await Promise.all(primaries.map((primary) => primary.ping()))
  }

  private onHandshake(facts: ServerFacts): void {
    this.scriptsSpanSlots = facts.scriptsSpanSlots
    this.messages.notePublishing(facts.canPublish)
  }

  /**
   * While a slot is being moved, its old node runs a script whose keys all exist, but stops it halfway if it touches one
   * that it has just deleted. A last key that never exists makes the node refuse the whole script instead.
   */
  private request(operation: Operation, keys: readonly string[], args: Arguments): Request {
    const mayBeCutShort = this.topology.isCluster && 'sha' in operation && !operation.takesManyKeys
    return { operation, keys: mayBeCutShort ? [...keys, this.keys.beside(keys[0]!, 'absent')] : keys, args }
  }
}
