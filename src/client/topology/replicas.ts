import { sleep } from '../../base/clock.js'
import type { HoldfastError } from '../../base/errors.js'
import type { Connection } from '../connection/connection.js'
import type { Link } from '../connection/link.js'
import { unavailable } from '../failures.js'
import type { Command } from '../script.js'
import type { Settings } from '../settings.js'
import type { EpochTracker } from './epoch.js'
import { INFO, WAIT, type ServerFacts } from './handshake.js'
import { replicationOf, type Replication } from './replication.js'

/** Those who would replace a primary: its sentinels, or the other primaries of its cluster. */
export interface FailoverObservers {
  /** Whether they know of a replica that they could promote. */
  knowOfReplicas(): Promise<boolean>
  /** Whether most of them have heard from the primary within the last `withinMs`, and none is replacing it. */
  haveHeardFromPrimary(withinMs: number, runId: string): Promise<boolean>
}

export interface ReplicasDeps {
  readonly settings: Settings
  readonly facts: ServerFacts
  readonly epochs: EpochTracker
  readonly observers: FailoverObservers | undefined
  readonly ended: AbortSignal
}

/** How long writes go unconfirmed before the primary may stand alone: with observers, and with nobody to ask. */
const SHORTEST_DOUBT_MS = 2000
const UNOBSERVED_DOUBT_MS = 10_000
const OBSERVER_POLL_MS = 250
/** How many times `timeout` a write waits for a replica that is slow but still acknowledging. */
const TIMEOUTS_FOR_SLOW_REPLICA = 3

interface Round {
  readonly connection: Connection
  readonly needed: number
  readonly acknowledged: Promise<number>
}

const lost = () => unavailable('the connection was lost before a replica acknowledged a write')

/**
 * Makes a write to one run of a server count only once its replicas have it, since any of them may be promoted. A replica
 * may fall silent because it has been, or because the primary is cut off. So writes do not count without it until it is
 * clear that the replica is what is missing.
 */
export class Replicas {
  /** How many are waited for by default. */
  private expected: number | undefined
  /** Set once a replica has lagged: more are waited for only when they have reached this offset. */
  private catchUpOffset: number | undefined
  private unconfirmedSince: number | undefined
  private askingObservers: Promise<boolean> | undefined
  private lastRound: Promise<unknown> = Promise.resolve()
  private nextRound: Round | undefined

  constructor(private readonly deps: ReplicasDeps) {}

  /** False once it is known that there is nothing to wait for, or no way to. */
  get mayBeNeeded(): boolean {
    const { settings, facts } = this.deps
    return facts.canWait && (settings.replicas ?? this.expected) !== 0
  }

  observe({ replicas, offset }: Replication): void {
    const following = replicas.filter(
      (replica) => replica.isLive && !(replica.offset < (this.catchUpOffset ?? 0)),
    )
    if (following.length > (this.expected ?? 0)) this.expected = following.length
    else if (!this.deps.observers) this.expected ??= Number(replicas.some((replica) => replica.isOnline))
    if (this.catchUpOffset !== undefined) this.catchUpOffset = offset
  }

  /** Waits for all that was written on the connection, and gives an error if too few replicas have it. */
  async confirm(link: Link): Promise<HoldfastError | undefined> {
    const { connection } = link
    const { settings, epochs } = this.deps
    const { replicas, clock } = settings
    if (replicas === undefined && this.expected === undefined) {
      const areKnown = await this.ask((observers) => observers.knowOfReplicas(), true)
      this.expected ??= Number(areKnown)
    }
    const needed = replicas ?? this.expected!
    const startedAt = clock.monotonic()
    const acknowledged = needed === 0 ? 0 : await this.joinRound(link, connection, needed)
    if (acknowledged >= needed) {
      this.unconfirmedSince = undefined
      return needed === 0 ? void epochs.wroteAlone() : undefined
    }
    this.unconfirmedSince ??= startedAt + settings.timeoutMs / 2
    if (replicas !== undefined || !(await this.mayGoOnWith(acknowledged, this.unconfirmedSince))) {
      return unavailable(`${acknowledged} of ${needed} replicas acknowledged a write`)
    }
    this.expected = Math.min(this.expected!, acknowledged)
    this.unconfirmedSince = undefined
    return void epochs.wroteAlone()
  }

  private async mayGoOnWith(acknowledged: number, doubtBegan: number): Promise<boolean> {
    const { settings, observers, facts } = this.deps
    const { clock, timeoutMs } = settings
    const doubtMs = () => clock.monotonic() - doubtBegan
    const isVouchedFor = () => this.ask((asked) => asked.haveHeardFromPrimary(doubtMs(), facts.runId), false)
    if (acknowledged >= this.expected!) return true
    if (acknowledged === 0) {
      return observers ? doubtMs() >= SHORTEST_DOUBT_MS && isVouchedFor() : doubtMs() >= UNOBSERVED_DOUBT_MS
    }
    // One of several replicas is often restarted, so that delays writes and does not refuse them.
    while (observers && acknowledged < this.expected! && !(await isVouchedFor())) {
      if (doubtMs() >= TIMEOUTS_FOR_SLOW_REPLICA * timeoutMs) return false
      await sleep(clock, OBSERVER_POLL_MS, this.deps.ended)
    }
    return true
  }

  private ask(
    question: (observers: FailoverObservers) => Promise<boolean>,
    ifSilent: boolean,
  ): Promise<boolean> {
    return (this.askingObservers ??= question(this.deps.observers!)
      .catch(() => ifSilent)
      .finally(() => (this.askingObservers = undefined)))
  }

  // WAIT blocks what is behind it, so only one is out at a time, and all writes made meanwhile share the next.
  private joinRound(link: Link, connection: Connection | undefined, needed: number): Promise<number> {
    if (connection === undefined) return Promise.reject(lost())
    const { nextRound } = this
    if (nextRound?.connection === connection && nextRound.needed === needed) return nextRound.acknowledged

    const acknowledged: Promise<number> = this.lastRound.then(async () => {
      // The replies of one read from the socket resume one by one. They all belong in this round.
      await new Promise((resolve) => process.nextTick(resolve))
      if (this.nextRound?.acknowledged === acknowledged) this.nextRound = undefined
      const cover = this.deps.epochs.beginCovering()
      const count = await this.countAcknowledged(link, connection, needed)
      if (count >= needed) cover(-Infinity)
      return count
    })
    this.nextRound = { connection, needed, acknowledged }
    this.lastRound = acknowledged.catch(() => {})
    return acknowledged
  }

  /** Slow is not silent: while enough replicas are live, it waits on for them to reach the primary's present offset. */
  private async countAcknowledged(link: Link, connection: Connection, needed: number): Promise<number> {
    const { settings, facts } = this.deps
    const { clock, timeoutMs } = settings
    // WAIT speaks only for the connection that wrote, and a call that was queued may have left on a later one.
    async function send<Reply>(operation: Command<Reply>, args: (string | number)[]): Promise<Reply> {
      const reply = link.connection === connection && (await link.send({ operation, keys: [], args }))
      if (link.connection !== connection) throw lost()
      return reply as Reply
    }

    const until = clock.monotonic() + TIMEOUTS_FOR_SLOW_REPLICA * timeoutMs
    let target: number | undefined
    for (;;) {
      const count = await send(WAIT, [needed, Math.ceil(timeoutMs / 2)])
      if (count >= needed || !facts.info.has('role')) return count
      // Each WAIT also covers the writes that came since, so under load only the offsets show that ours have arrived.
      const { replicas, offset } = replicationOf(await send(INFO, ['replication']))
      const reached = (target ??= offset)
      this.catchUpOffset = offset
      const arrived = replicas.filter((replica) => replica.isOnline && replica.offset >= reached).length
      const live = replicas.filter((replica) => replica.isLive).length
      if (arrived >= needed || live < needed || clock.monotonic() >= until) return Math.max(count, arrived)
    }
  }
}
