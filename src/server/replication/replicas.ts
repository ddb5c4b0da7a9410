import type { Timer } from '../../base/clock.js'
import { type Account, OFF_HEAP_WEIGHT } from '../../engine/keyspace/budget.js'
import { SnapshotEncoder } from '../../engine/rdb/snapshot-encoder.js'
import type { Session } from '../../engine/session/session.js'
import type { ServiceHost } from '../service.js'
import { Feed, type Outlet, type ReplicaProfile } from './feed.js'
import type { History } from './history.js'
import { DATA_SIZE_FIELD, MARK_LENGTH } from './snapshot-receiver.js'
import { SnapshotSender } from './snapshot-sender.js'
import { maxLagSeconds, timeoutSeconds } from './settings.js'

interface Wait {
  offset: number
  count: number
  done(): void
}

/** The replicas of this node, which is a primary or a link in a chain. Joins each feed to its session and to time. */
export class Replicas {
  readonly feeds = new Map<Session, Feed>()
  private readonly profiles = new WeakMap<Session, ReplicaProfile>()
  private readonly waits = new Set<Wait>()
  private readonly backlogAccount: Account
  private stepTimer: Timer | undefined

  constructor(
    private readonly server: ServiceHost,
    private readonly history: History,
  ) {
    this.backlogAccount = server.engine.memory.budget.open({
      measure: () => this.weighBacklog(),
      shed: () => this.shedBacklog(),
    })
  }

  /** For REPLCONF to fill in. */
  profileOf(session: Session): ReplicaProfile {
    const profile = this.profiles.get(session) ?? {
      host: this.server.linkOf(session)?.remote.host ?? '',
      port: 0,
      acknowledges: true,
      understandsMark: false,
      understandsNewId: false,
      wantsSnapshotOnly: false,
    }
    this.profiles.set(session, profile)
    return profile
  }

  /** A partial resync: the replica gets what it missed, then the stream. */
  resume(session: Session, missed: Iterable<string>): void {
    const { understandsNewId } = this.profileOf(session)
    session.sendRaw(understandsNewId ? `+CONTINUE ${this.history.id}\r\n` : '+CONTINUE\r\n')
    const feed = this.add(session, undefined)
    for (const bytes of missed) feed.append(bytes)
  }

  /** A full sync: the replica gets a snapshot as of now, then the stream from now. */
  copy(session: Session): void {
    const { id, offset, db } = this.history
    const { acknowledges, understandsMark } = this.profileOf(session)
    const aux = {
      'repl-stream-db': String(db ?? 0),
      'repl-id': id,
      'repl-offset': String(offset),
      [DATA_SIZE_FIELD]: String(this.server.engine.keyspace.bytes),
    }
    const mark = understandsMark ? this.server.random.hex(MARK_LENGTH) : undefined
    if (acknowledges) session.sendRaw(`+FULLRESYNC ${id} ${offset}\r\n`)
    this.add(session, new SnapshotSender(new SnapshotEncoder(this.server.engine, { aux }), mark))
    this.step()
  }

  /** Adds to the stream. */
  append(bytes: string): void {
    this.history.append(bytes)
    if (this.weighBacklog() > 0 && !this.server.engine.memory.budget.makeRoom(0, this.backlogAccount))
      this.shedBacklog()
    for (const feed of this.feeds.values()) {
      feed.append(bytes)
      if (feed.state !== 'online') feed.enforce(this.server.engine.limits.output.slave, this.now())
    }
  }

  acknowledge(session: Session, offset: number): void {
    this.feeds.get(session)?.acknowledge(offset, this.now())
    this.settleWaits()
  }

  /** How many replicas have acknowledged the stream up to `offset`. */
  countAt(offset: number): number {
    return this.count((feed) => feed.acknowledgedOffset >= offset)
  }

  /** How many replicas count for `min-replicas-to-write`. */
  countGood(): number {
    const longestLag = this.server.settings.get(maxLagSeconds)
    return this.count((feed) => this.lagSecondsOf(feed) <= longestLag)
  }

  lagSecondsOf(feed: Feed): number {
    return Math.floor((this.now() - feed.heardAt) / 1000)
  }

  /** Calls `done` once `count` replicas have acknowledged `offset`. Gives the function that cancels the wait. */
  wait(wait: Wait): () => void {
    this.waits.add(wait)
    return () => void this.waits.delete(wait)
  }

  tick(): void {
    const { engine, settings } = this.server
    for (const [session, feed] of this.feeds) {
      // A replica that is busy loading sends empty lines, and no command.
      if (feed.state === 'loading') {
        feed.heardAt = Math.max(feed.heardAt, this.now() - Math.max(0, engine.clock.now() - session.activeAt))
      }
      feed.enforce(engine.limits.output.slave, this.now())
      feed.tick(this.now(), settings.get(timeoutSeconds) * 1000)
    }
  }

  /** Makes every replica connect again, as it must when this node's history changes. */
  disconnectAll(): void {
    for (const session of this.feeds.keys()) session.close()
    this.stepTimer?.cancel()
  }

  private add(session: Session, snapshot: SnapshotSender | undefined): Feed {
    const profile = this.profileOf(session)
    const feed = new Feed(profile, this.outletOf(session), snapshot, this.now())
    const name = `Replica ${profile.host}:${profile.port}`
    session.role = 'replica'
    this.feeds.set(session, feed)
    this.server.log('notice', `${name} gets a ${snapshot ? 'full' : 'partial'} sync`)
    session.onClose(() => {
      feed.release()
      this.feeds.delete(session)
      this.server.log('notice', `${name} has gone`)
    })
    return feed
  }

  private outletOf(session: Session): Outlet {
    let charged = 0
    return {
      send: (bytes) => session.sendRaw(bytes),
      charge: (feedWeight) => {
        const weight = Math.floor(feedWeight)
        session.account.add(weight - charged)
        charged = weight
        session.settle()
      },
      isFirstToSync: () => {
        for (const [other, feed] of this.feeds) if (feed.state === 'sending') return other === session
        return false
      },
      backlog() {
        session.output.refresh()
        return session.output.backlog
      },
      end: () => session.end(),
      drop: (reason) => session.drop(reason),
    }
  }

  /** Gives by how much its weight has grown. */
  private weighBacklog(): number {
    const growth = (this.history.backlog?.spareBytes ?? 0) * OFF_HEAP_WEIGHT - this.backlogAccount.bytes
    this.backlogAccount.add(growth)
    return growth
  }

  private shedBacklog(): void {
    this.history.backlog?.dropOlderHalf()
    this.weighBacklog()
  }

  /** Snapshots go out in slices, with other clients served in between. */
  private step(): void {
    this.stepTimer?.cancel()
    const sending = () => [...this.feeds.values()].filter((feed) => feed.state === 'sending')
    this.server.engine.atomically(() => {
      for (const feed of sending()) {
        feed.step(this.now())
        feed.enforce(this.server.engine.limits.output.slave, this.now())
      }
    })
    if (sending().length > 0) this.stepTimer = this.server.clock.setTimer(1, () => this.step())
  }

  private settleWaits(): void {
    for (const wait of this.waits) {
      if (this.countAt(wait.offset) >= wait.count && this.waits.delete(wait)) wait.done()
    }
  }

  private count(matches: (feed: Feed) => boolean): number {
    let count = 0
    for (const feed of this.feeds.values()) if (feed.state === 'online' && matches(feed)) count++
    return count
  }

  private now(): number {
    return this.server.clock.monotonic()
  }
}
