import type { Timer } from '../../base/clock.js'
import { type Effect, Target } from '../../engine/effects.js'
import { encodeCommand, writeReply } from '../../engine/resp/encoder.js'
import { ReplyError } from '../../engine/resp/reply.js'
import { requestWeight } from '../../engine/resp/weight.js'
import type { Session } from '../../engine/session/session.js'
import { type Address, formatAddress } from '../network/network.js'
import type { RunningService, ServiceHost, StopOptions } from '../service.js'
import { Follower } from './follower.js'
import { History } from './history.js'
import { Replicas } from './replicas.js'
import * as setting from './settings.js'

const TICK_MS = 1000
/** A heavier command goes into the stream in pieces, since joined it would be copied onto the heap. */
const HEAVIEST_JOINED_COMMAND = 128 * 1024
const DEMOTED = 'UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)'

/** This node's role. A primary writes its effects into the stream; a replica passes on its primary's bytes unchanged. */
export class Replication implements RunningService {
  readonly history: History
  readonly replicas: Replicas
  readonly syncCounts = { full: 0, partial: 0, refusedPartial: 0, inputBytes: 0 }
  follower: Follower | undefined

  /** Where the last write ends. Pings and requests for acknowledgement move only `offset`. */
  writtenOffset = 0
  private askedOffset = -1
  private unsubscribe: (() => void) | undefined
  private tickTimer: Timer | undefined
  private ticksSincePing = 0
  private ticksAlone = 0
  private isReady = false

  constructor(private readonly server: ServiceHost) {
    this.history = new History(server.random)
    this.replicas = new Replicas(server, this.history)
    server.settings.onChange(setting.backlogSize, (size) => this.history.backlog?.resize(size))
    const primary = server.settings.get(setting.replicaOf)
    if (primary) this.follow(primary)
  }

  get primary(): Address | undefined {
    return this.follower?.primary
  }

  get offset(): number {
    return this.history.offset
  }

  get isLinkUp(): boolean {
    return this.follower?.state === 'connected'
  }

  /** 0 while the link is up, and `Infinity` if it never was. */
  get linkDownForMs(): number {
    return this.isLinkUp ? 0 : this.server.clock.monotonic() - (this.follower?.downSince ?? -Infinity)
  }

  /** Becomes a replica. The data stays until a full sync has arrived whole. */
  follow(primary: Address): void {
    const { engine, settings } = this.server
    // Writes of the running transaction, and those that it woke, still belong to the old role.
    engine.effects.flush()
    this.stopRecording()
    this.follower?.stop()
    const isEmptied = this.follower?.isEmptied ?? false
    this.follower = new Follower(this.server, primary, this.history, this.replicas, this.syncCounts)
    this.follower.isEmptied = isEmptied
    engine.keyspace.isReplica = true
    settings.set(setting.replicaOf, primary)
    engine.blocking.unblockAll(new ReplyError(DEMOTED))
    this.server.log('notice', `Now a replica of ${formatAddress(primary)}`)
    if (this.isReady) this.follower.connect()
    this.keepTicking()
  }

  /** Becomes a primary, with the data that it has. */
  promote(): void {
    if (this.follower === undefined) return
    this.follower.stop()
    this.follower = undefined
    this.history.branch()
    // They learn the new id when they come back, and need no full sync for it.
    this.replicas.disconnectAll()
    if (this.history.backlog) this.record()
    this.server.settings.set(setting.replicaOf, undefined)
    this.server.engine.keyspace.isReplica = false
    this.server.log('notice', 'Now a primary')
  }

  /** PSYNC, or SYNC if the replica gives no position. `offset` is how much of stream `id` it has. */
  serve(session: Session, position?: { id: string; offset: number }): void {
    this.server.engine.effects.flush()
    const missed = position && this.history.after(position.id, position.offset)
    if (missed) {
      this.syncCounts.partial++
      return this.replicas.resume(session, missed)
    }
    this.syncCounts.full++
    if (position && position.id !== '?') this.syncCounts.refusedPartial++
    if (this.follower === undefined) {
      if (!this.history.backlog) this.history.begin(this.server.settings.get(setting.backlogSize))
      this.record()
    }
    this.replicas.copy(session)
  }

  /** How many replicas are known to have every write so far. */
  countInStep(): number {
    return this.replicas.countAt(this.writtenOffset)
  }

  /** Calls `done` once `count` replicas have every write so far. `count()` says how many have by then. */
  awaitReplicas(count: number, done: () => void): { count(): number; cancel(): void } {
    const offset = this.writtenOffset
    const cancel = this.replicas.wait({ offset, count, done })
    this.askForAcknowledgements()
    return { count: () => this.replicas.countAt(offset), cancel }
  }

  /** One request serves all who wait for the same writes. */
  askForAcknowledgements(): void {
    if (this.replicas.feeds.size === 0 || this.askedOffset >= this.writtenOffset) return
    this.askedOffset = this.writtenOffset
    this.replicas.append(encodeCommand(['REPLCONF', 'GETACK', '*']))
  }

  ready(): void {
    this.isReady = true
    this.follower?.connect()
  }

  listening(): void {
    this.follower?.announcePort()
  }

  /** Gives lagging replicas `shutdown-timeout` to get the last writes. */
  async prepareStop({ now, signal }: StopOptions & { signal: AbortSignal }): Promise<void> {
    const timeoutMs = this.server.settings.get(setting.shutdownTimeoutSeconds) * 1000
    const wanted = [...this.replicas.feeds.values()].filter(({ profile }) => profile.acknowledges).length
    if (now || timeoutMs === 0 || this.follower || this.countInStep() >= wanted) return
    this.server.log('notice', 'Waiting for replicas before shutting down')
    await new Promise<void>((resolve) => {
      const finish = () => {
        timer.cancel()
        wait.cancel()
        resolve()
      }
      const timer = this.server.clock.setTimer(timeoutMs, finish)
      const wait = this.awaitReplicas(wanted, finish)
      signal.addEventListener('abort', finish)
    })
  }

  close(): void {
    this.stopRecording()
    this.follower?.stop()
    this.replicas.disconnectAll()
    this.tickTimer?.cancel()
  }

  /** Puts this node's writes into the stream from here on, beginning with a SELECT. */
  private record(): void {
    this.history.db = undefined
    if (this.unsubscribe) return
    this.writtenOffset = this.offset
    this.askedOffset = -1
    this.ticksAlone = 0
    this.unsubscribe = this.server.engine.effects.subscribe(Target.replicas, (effects) => this.write(effects))
    this.keepTicking()
  }

  private stopRecording(): void {
    this.unsubscribe?.()
    this.unsubscribe = undefined
  }

  private write(effects: readonly Effect[]): void {
    for (const { db, argv } of effects) {
      if (db !== this.history.db) this.replicas.append(encodeCommand(['SELECT', String(db)]))
      this.history.db = db
      if (requestWeight(argv) > HEAVIEST_JOINED_COMMAND) writeReply(this.replicas, argv, 2)
      else this.replicas.append(encodeCommand(argv))
    }
    this.writtenOffset = this.offset
  }

  /** A node that neither follows nor is followed has no timer. */
  private keepTicking(): void {
    if (this.tickTimer || !(this.follower || this.history.backlog)) return
    const tick = () => {
      this.tickTimer = undefined
      this.server.engine.atomically(() => this.tick())
      this.keepTicking()
    }
    this.tickTimer = this.server.clock.setTimer(TICK_MS, tick, { keepAlive: false })
  }

  private tick(): void {
    const { engine, settings } = this.server
    this.replicas.tick()
    if (this.follower) return this.follower.tick()

    if (this.replicas.feeds.size === 0) {
      const ttl = settings.get(setting.backlogTtlSeconds)
      if (ttl === 0 || ++this.ticksAlone <= ttl) return
      this.stopRecording()
      return this.history.forget()
    }
    this.ticksAlone = 0
    // During a pause the offset stands still, so that a replica can be seen to have caught up.
    if (++this.ticksSincePing >= settings.get(setting.pingSeconds) && engine.keyspace.mayDiscard) {
      this.ticksSincePing = 0
      this.replicas.append(encodeCommand(['ping']))
    }
  }
}
