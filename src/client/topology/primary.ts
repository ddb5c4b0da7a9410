import type { Timer } from '../../base/clock.js'
import type { HoldfastError } from '../../base/errors.js'
import type { Connection, Dial } from '../connection/connection.js'
import { CHECK_INTERVAL_MS, LARGE_REQUEST_BYTES, Link, PING } from '../connection/link.js'
import { classify, closed, isErrorReply, unavailable } from '../failures.js'
import { sizeOf, type Request } from '../script.js'
import type { Settings } from '../settings.js'
import { EpochTracker, type Epoch, type EpochOptions } from './epoch.js'
import {
  demoted,
  handshake,
  INFO,
  readReplication,
  saysDemoted,
  type ProbeNames,
  type ServerFacts,
} from './handshake.js'
import { Health } from './health.js'
import { Replicas, type FailoverObservers } from './replicas.js'
import { replicationOf } from './replication.js'

/** Which replies of a write count only once a replica has it. */
export type Confirm<Reply = never> = boolean | ((reply: Reply) => boolean)

export interface PrimaryOptions {
  name: string
  dial: Dial
  probe: ProbeNames
  epoch: Omit<EpochOptions, 'server'>
  observers?: FailoverObservers | undefined
  onHandshake: (facts: ServerFacts) => void
  /** The server has failed or was demoted, so another may have taken its place. */
  onDoubt?: () => void
}

/** Each has a connection, opened at its first use: a WAIT or an upload holds up no query, and a large reply no urgent one. */
type Lane = 'queries' | 'urgent' | 'uploads' | 'writes'

const PROOF_OF_LIFE = { operation: PING, keys: [], args: [] }

/** One Redis primary. */
export class Primary {
  /** Known once a connection has been opened. */
  facts: ServerFacts | undefined
  private replicas: Replicas | undefined
  private readonly links = new Map<Lane, Link>()
  private readonly runIds = new WeakMap<Connection, string>()
  private readonly epochs: EpochTracker
  private readonly health: Health
  private readonly ending = new AbortController()
  private coverTimer: Timer | undefined

  constructor(
    private readonly settings: Settings,
    private readonly options: PrimaryOptions,
  ) {
    this.health = new Health(settings, options.name)
    this.epochs = new EpochTracker(settings, { ...options.epoch, server: options.name })
  }

  get isWell(): boolean {
    return !this.health.isOut
  }

  get epoch(): Epoch | undefined {
    return this.epochs.current
  }

  /** Fails at once while the breaker is open. */
  query(request: Request, asking?: boolean): Promise<unknown> {
    const lane = this.laneOf(request)
    // A lane that is not open yet need not find out for itself that the server is down.
    const failure = this.links.has(lane) ? undefined : this.failure
    const link = this.link(lane)
    const refusal = failure ?? link.failure
    return refusal ? Promise.reject(refusal) : this.send(link, request, asking)
  }

  /** Waits for a connection until its deadline. */
  write(request: Request, confirm: Confirm, asking?: boolean): Promise<unknown> {
    const link = this.link('writes')
    const sending = this.send(link, request, asking)
    if (confirm === false) return sending
    return sending.then((reply) => {
      if (confirm !== true && !confirm(reply as never)) return reply
      if (this.replicas!.mayBeNeeded) return this.confirmed(link, reply)
      this.epochs.wroteAlone()
      this.coverLater(link)
      return reply
    })
  }

  /** Takes note of a request that failed for good, and gives the error for the caller. */
  explain(cause: unknown): HoldfastError {
    const error = classify(cause)
    if (isErrorReply(cause)) this.onRefused(error)
    return error
  }

  /** Opens the connections that most apps need, and resolves when all of them serve. */
  async ping(): Promise<void> {
    const urgent = { ...PROOF_OF_LIFE, operation: { ...PING, isUrgent: true } }
    try {
      await Promise.all([this.query(PROOF_OF_LIFE), this.query(urgent), this.write(PROOF_OF_LIFE, false)])
    } catch (error) {
      throw this.explain(error)
    }
  }

  /** Lets go of the connections that `isAstray` picks, and dials whichever server is the primary now. */
  reset(reason: HoldfastError, isAstray: (connection: Connection) => boolean = () => true): void {
    for (const link of this.links.values())
      if (link.connection && isAstray(link.connection)) link.reset(reason)
  }

  /** Another server has taken this one's place, which ends its outage. */
  retire(): void {
    this.close(unavailable('the server is no longer a primary'))
    this.health.recovered()
  }

  close(reason = closed()): void {
    this.ending.abort(reason)
    this.coverTimer?.cancel()
    for (const link of this.links.values()) link.close(reason)
  }

  private get failure(): HoldfastError | undefined {
    for (const { failure } of this.links.values()) if (failure) return failure
    return undefined
  }

  private laneOf({ operation, args }: Request): Lane {
    if (operation.isUrgent) return 'urgent'
    if (operation.isRepeatable) return 'queries'
    const words = typeof args === 'function' ? this.epoch && args(this.epoch) : args
    return words && sizeOf(words) >= LARGE_REQUEST_BYTES ? 'uploads' : 'queries'
  }

  /** Learns the offset of writes that no replica confirmed. Else an idle process would doubt every later promotion. */
  private coverLater(link: Link): void {
    if (this.coverTimer || !this.epochs.hasUncoveredWrites || this.ending.signal.aborted) return
    const check = () => {
      this.coverTimer = undefined
      if (link.connection) this.check(link.connection).catch(() => {})
    }
    this.coverTimer = this.settings.clock.setTimer(CHECK_INTERVAL_MS, check, { keepAlive: false })
  }

  private link(lane: Lane): Link {
    return this.links.get(lane) ?? this.openLink(lane)
  }

  private openLink(lane: Lane): Link {
    const [sibling] = this.links.values()
    const link: Link = new Link(this.settings, {
      dial: this.options.dial,
      isPatient: this.failure === undefined,
      handshake: (connection) => this.handshake(connection),
      check: (connection) => this.check(connection),
      epoch: () => this.epochs.current!,
      opened: () => this.noteService(),
      failed: (error) => {
        if (lane !== 'writes') link.rejectAll(error)
        this.health.failed(error)
        this.options.onDoubt?.()
      },
    })
    this.links.set(lane, link)
    if (this.ending.signal.aborted) link.close(this.ending.signal.reason as HoldfastError)
    // The new lane may take long to dial, but only for as long as an open one shows that the server is there.
    else if (this.facts)
      sibling?.send(PROOF_OF_LIFE).catch((error) => isErrorReply(error) || link.giveUpDial(classify(error)))
    return link
  }

  private async handshake(connection: Connection): Promise<void> {
    const { settings, epochs, options } = this
    const viewing = handshake(settings, connection, options.probe).then((facts) => ({
      facts,
      replication: replicationOf(facts.info),
    }))
    const { facts, replication } = await epochs.follow(connection, viewing)

    // The epoch and the replicas are those of one server, so no connection may stay with an earlier one.
    if (facts.runId !== this.facts?.runId || facts.canWait !== this.facts.canWait) {
      this.replicas = new Replicas({
        settings,
        facts,
        epochs,
        observers: options.observers,
        ended: this.ending.signal,
      })
      this.reset(
        unavailable('another server is the primary now'),
        (other) => this.runIds.get(other) !== facts.runId,
      )
    }
    this.facts = facts
    this.runIds.set(connection, facts.runId)
    this.replicas!.observe(replication)
    options.onHandshake(facts)
  }

  // Goes out ahead of a request, so a demotion, a new replica or a new epoch is known by the time the reply is.
  private async check(connection: Connection): Promise<void> {
    const facts = this.facts!
    const cover = this.epochs.beginCovering()
    const viewing = readReplication(connection, facts).then((replication) => {
      if (replication.isReplica) {
        this.reset(demoted())
        throw demoted()
      }
      this.replicas!.observe(replication)
      cover(replication.offset)
      return { facts, replication }
    })
    await Promise.all([this.epochs.follow(connection, viewing), this.readMemory(connection, facts)])
  }

  /** The eviction policy can be changed while the server runs. */
  private async readMemory(connection: Connection, facts: ServerFacts): Promise<void> {
    if (!facts.info.has('maxmemory_policy')) return
    const memory = await connection.call(INFO, [], ['memory'])
    if (this.facts === facts) this.facts = { ...facts, info: new Map([...facts.info, ...memory]) }
  }

  private async confirmed(link: Link, reply: unknown): Promise<unknown> {
    const shortfall = await this.replicas!.confirm(link)
    this.coverLater(link)
    if (shortfall === undefined) return reply
    this.onRefused(shortfall)
    throw shortfall
  }

  private send(link: Link, request: Request, asking: boolean | undefined): Promise<unknown> {
    const sending = link.send(request, asking)
    if (this.health.isOut) {
      sending.then(
        () => this.noteService(),
        () => {},
      )
    }
    return sending
  }

  private noteService(): void {
    if (!this.failure) this.health.served()
  }

  private onRefused(error: HoldfastError): void {
    if (error.code !== 'UNAVAILABLE') return
    this.health.refused(error)
    if (saysDemoted(error)) this.reset(error)
    this.options.onDoubt?.()
  }
}
