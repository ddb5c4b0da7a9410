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
  /** Whether most of them have heard from the primary within the last `withinMs`. */
  haveHeardFromPrimary(withinMs: number, runId: string): Promise<boolean>
}

export interface ReplicasDeps {
  readonly settings: Settings
  readonly facts: ServerFacts
  readonly epochs: EpochTracker
  readonly observers: FailoverObservers | undefined
}

/** How long writes go unconfirmed before the primary may stand alone: with observers, and with nobody to ask. */
const SHORTEST_DOUBT_MS = 2000
const UNOBSERVED_DOUBT_MS = 10_000
/** How many times `timeout` a write waits for a replica that is slow but still acknowledging. */
const TIMEOUTS_FOR_SLOW_REPLICA = 3

interface Round {
  readonly connection: Connection
  readonly acknowledged: Promise<number>
}

const lost = () => unavailable('the connection was lost before a replica acknowledged a write')

/**
 * Makes a write to one run of a server count only once a replica has it. A primary whose replicas fall silent may be the
 * one that is cut off and about to be replaced, so its writes are refused until it is clear that the replicas are what is
 * missing.
 */
export class Replicas {
  private areExpected: boolean | undefined
  /** Set while the primary stands alone: a replica is waited for again only once it has reached this offset. */
  private catchUpOffset: number | undefined
  private unconfirmedSince: number | undefined
  private askingObservers: Promise<boolean> | undefined
  private lastRound: Promise<unknown> = Promise.resolve()
  private nextRound: Round | undefined

  constructor(private readonly deps: ReplicasDeps) {}

  /** False once it is known that there is nothing to wait for, or no way to. */
  get mayBeNeeded(): boolean {
    const { settings, facts } = this.deps
    return (
      facts.canWait && (settings.replicas === undefined ? this.areExpected !== false : settings.replicas > 0)
    )
  }

  observe({ replicas, offset }: Replication): void {
    if (replicas.some((replica) => replica.isLive && !(replica.offset < (this.catchUpOffset ?? 0)))) {
      this.areExpected = true
      if (this.catchUpOffset !== undefined) this.unconfirmedSince = undefined
      this.catchUpOffset = undefined
    } else if (this.catchUpOffset !== undefined) this.catchUpOffset = offset
    else if (!this.deps.observers) this.areExpected ??= replicas.some((replica) => replica.isOnline)
  }

  /** Waits for all that was written on the connection, and gives an error if too few replicas have it. */
  async confirm(link: Link): Promise<HoldfastError | undefined> {
    const { connection } = link
    const { settings, epochs } = this.deps
    const { replicas, clock } = settings
    if (replicas === undefined) {
      this.areExpected ??= await this.ask((observers) => observers.knowOfReplicas(), true)
      if (!this.areExpected) return void epochs.wroteAlone()
    }
    const needed = replicas ?? 1
    const startedAt = clock.monotonic()
    const acknowledged = await this.joinRound(link, connection, needed)
    if (acknowledged >= needed) {
      this.unconfirmedSince = undefined
      return undefined
    }
    this.unconfirmedSince ??= startedAt + settings.timeoutMs / 2
    if (replicas !== undefined || !(await this.mayStandAlone(clock.monotonic() - this.unconfirmedSince))) {
      return unavailable(`${acknowledged} of ${needed} replicas acknowledged a write`)
    }
    this.areExpected = false
    this.catchUpOffset ??= Infinity
    return void epochs.wroteAlone()
  }

  private async mayStandAlone(doubtMs: number): Promise<boolean> {
    if (this.areExpected === false) return true
    if (!this.deps.observers) return doubtMs >= UNOBSERVED_DOUBT_MS
    if (doubtMs < SHORTEST_DOUBT_MS) return false
    return this.ask((observers) => observers.haveHeardFromPrimary(doubtMs, this.deps.facts.runId), false)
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
    if (this.nextRound?.connection === connection) return this.nextRound.acknowledged

    const acknowledged: Promise<number> = this.lastRound.then(async () => {
      // The replies of one read from the socket resume one by one. They all belong in this round.
      await new Promise((resolve) => process.nextTick(resolve))
      if (this.nextRound?.acknowledged === acknowledged) this.nextRound = undefined
      const cover = this.deps.epochs.beginCovering()
      const count = await this.countAcknowledged(link, connection, needed)
      if (count >= needed) cover(-Infinity)
      return count
    })
    this.nextRound = { connection, acknowledged }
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
      const arrived = replicas.filter((replica) => replica.isOnline && replica.offset >= reached).length
      const live = replicas.filter((replica) => replica.isLive).length
      if (arrived >= needed || live < needed || clock.monotonic() >= until) return arrived
    }
  }
}
