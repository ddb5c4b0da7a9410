import type { HoldfastError } from '../../base/errors.js'
import type { InfoFields } from '../../base/info-text.js'
import type { Connection } from '../connection/connection.js'
import type { Link } from '../connection/link.js'
import { unavailable } from '../failures.js'
import type { Settings } from '../settings.js'

/** Those who would replace a primary: its sentinels, or the other primaries of its cluster. */
export interface Witnesses {
  /** Whether they know of a replica that they could promote. */
  knowOfReplicas(): Promise<boolean>
  /** Whether most of them have heard from the primary within the last `withinMs`. */
  haveHeardFromPrimary(withinMs: number): Promise<boolean>
}

/** How long writes go unconfirmed before the primary may stand alone: with witnesses, and with nobody to ask. */
const SHORTEST_DOUBT_MS = 2000
const UNWITNESSED_DOUBT_MS = 10_000
/** A replica acknowledges every second, and INFO gives its lag in whole seconds. */
const LIVE_REPLICA = /state=online.*lag=[01]$/

interface Round {
  readonly connection: Connection
  readonly acknowledged: Promise<number>
}

/**
 * Makes a write count only once a replica has it. A primary whose replicas fall silent may be the one that is cut
 * off and about to be replaced, so its writes are refused until it is clear that the replicas are what is missing.
 */
export class Replicas {
  private areExpected: boolean | undefined
  private unconfirmedSince: number | undefined
  private askingWitnesses: Promise<boolean> | undefined
  private lastRound: Promise<unknown> = Promise.resolve()
  private nextRound: Round | undefined

  constructor(
    private readonly settings: Settings,
    private readonly link: Link,
    private readonly witnesses: Witnesses | undefined,
  ) {}

  /** False once it is known that there is nothing to wait for. */
  get mayBeNeeded(): boolean {
    const { replicas } = this.settings
    return replicas === undefined ? this.areExpected !== false : replicas > 0
  }

  /** Takes in the primary's INFO. */
  observe(info: InfoFields): void {
    const replicas = [...info].filter(([name]) => /^slave\d+$/.test(name)).map(([, state]) => state)
    if (replicas.some((state) => LIVE_REPLICA.test(state))) this.areExpected = true
    else if (!this.witnesses) this.areExpected ??= replicas.some((state) => state.includes('state=online'))
  }

  /** Waits for all that was written on the connection. Gives an error if that does not count. */
  async confirm(connection: Connection | undefined): Promise<HoldfastError | undefined> {
    const { replicas, clock } = this.settings
    if (replicas === undefined) {
      this.areExpected ??= await this.ask((witnesses) => witnesses.knowOfReplicas(), true)
      if (!this.areExpected) return undefined
    }
    const needed = replicas ?? 1
    const acknowledged = await this.joinRound(connection, needed)
    if (acknowledged >= needed) {
      this.unconfirmedSince = undefined
      return undefined
    }
    this.unconfirmedSince ??= clock.monotonic()
    if (replicas === undefined && (await this.mayStandAlone(clock.monotonic() - this.unconfirmedSince))) {
      this.areExpected = false
      this.unconfirmedSince = undefined
      return undefined
    }
    return unavailable(`${acknowledged} of ${needed} replicas acknowledged a write`)
  }

  private async mayStandAlone(doubtMs: number): Promise<boolean> {
    if (!this.witnesses) return doubtMs >= UNWITNESSED_DOUBT_MS
    if (doubtMs < SHORTEST_DOUBT_MS) return false
    return this.ask((witnesses) => witnesses.haveHeardFromPrimary(doubtMs), false)
  }

  private ask(question: (witnesses: Witnesses) => Promise<boolean>, ifSilent: boolean): Promise<boolean> {
    return (this.askingWitnesses ??= question(this.witnesses!)
      .catch(() => ifSilent)
      .finally(() => (this.askingWitnesses = undefined)))
  }

  // WAIT blocks what is behind it, so only one is out at a time, and all writes made meanwhile share the next.
  private joinRound(connection: Connection | undefined, needed: number): Promise<number> {
    const lost = () => unavailable('the connection was lost before a replica acknowledged a write')
    if (connection === undefined) return Promise.reject(lost())
    if (this.nextRound?.connection === connection) return this.nextRound.acknowledged

    const acknowledged: Promise<number> = this.lastRound.then(async () => {
      // The replies of one read from the socket resume one by one. They all belong in this round.
      await new Promise((resolve) => process.nextTick(resolve))
      if (this.nextRound?.acknowledged === acknowledged) this.nextRound = undefined
      // WAIT speaks only for the connection that wrote.
      if (this.link.connection !== connection) throw lost()
      const args = [needed, Math.ceil(this.settings.timeoutMs / 2)]
      return Number(await this.link.send({ operation: 'wait', keys: [], args }))
    })
    this.nextRound = { connection, acknowledged }
    this.lastRound = acknowledged.catch(() => {})
    return acknowledged
  }
}
