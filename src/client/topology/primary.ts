import type { HoldfastError } from '../../base/errors.js'
import { parseInfo, type InfoFields } from '../../base/info-text.js'
import type { Connection, Dial } from '../connection/connection.js'
import { Link } from '../connection/link.js'
import { classify, isErrorReply, unavailable } from '../failures.js'
import type { Request } from '../script.js'
import type { Settings } from '../settings.js'
import { Health } from './health.js'
import { Replicas, type Witnesses } from './replicas.js'

/** Which replies of a write count only once a replica has it. */
export type Confirm<Reply = never> = boolean | ((reply: Reply) => boolean)

/** What a server said of itself when the connection for writes was opened. */
export interface ServerFacts {
  readonly info: InfoFields
  /** When it said so, on the monotonic clock. */
  readonly at: number
}

export interface PrimaryOptions {
  name: string
  dial: Dial
  witnesses?: Witnesses
  /** The server has failed or was demoted, so another may have taken its place. */
  onDoubt?: () => void
}

const ROLE_CHECK_INTERVAL_MS = 1000

const isReplica = (info: InfoFields) => info.get('role') === 'slave'
const demoted = () => unavailable('the server is a replica, not the primary')

/** One Redis primary. Queries and writes each have a connection, so that a WAIT never holds up a cache hit. */
export class Primary {
  facts: ServerFacts | undefined
  private readonly queries: Link
  private readonly writes: Link
  private readonly replicas: Replicas
  private readonly health: Health
  private readonly roleCheckedAt = new WeakMap<Connection, number>()

  constructor(
    private readonly settings: Settings,
    private readonly options: PrimaryOptions,
  ) {
    this.health = new Health(settings, options.name)
    this.queries = new Link(settings, options.dial, {
      opened: (connection, info) => this.onOpened(connection, info, this.writes),
      failed: (error) => {
        this.queries.rejectAll(error)
        this.onFailed(error)
      },
    })
    this.writes = new Link(settings, options.dial, {
      opened: (connection, info) => {
        this.onOpened(connection, info, this.queries)
        this.facts = { info, at: settings.clock.monotonic() }
      },
      failed: (error) => this.onFailed(error),
    })
    this.replicas = new Replicas(settings, this.writes, options.witnesses)
  }

  get isWell(): boolean {
    return !this.health.isOut
  }

  get confirmsWrites(): boolean {
    return this.replicas.mayBeNeeded
  }

  /** Fails at once while the breaker is open. */
  query(request: Request, asking?: boolean): Promise<unknown> {
    const { failure } = this.queries
    return failure ? Promise.reject(failure) : this.send(this.queries, request, asking)
  }

  /** Waits for a connection until its deadline. */
  write(request: Request, confirm: Confirm, asking?: boolean): Promise<unknown> {
    const sending = this.send(this.writes, request, asking)
    if (confirm === false) return sending
    return sending.then((reply) => {
      const counts = !this.replicas.mayBeNeeded || (confirm !== true && !confirm(reply as never))
      return counts ? reply : this.confirmed(reply)
    })
  }

  /** Takes note of a request that failed for good, and gives the error for the caller. */
  explain(cause: unknown): HoldfastError {
    const error = classify(cause)
    if (isErrorReply(cause)) this.onRefused(error)
    return error
  }

  /** Resolves when both connections serve. */
  async ping(): Promise<void> {
    const request = { operation: 'ping', keys: [], args: [] }
    try {
      await Promise.all([this.query(request), this.write(request, false)])
    } catch (error) {
      throw this.explain(error)
    }
  }

  /** Another server has taken this one's place, which ends its outage. */
  retire(): void {
    this.close(unavailable('the server is no longer a primary'))
    this.health.recovered()
  }

  close(reason?: HoldfastError): void {
    this.queries.close(reason)
    this.writes.close(reason)
  }

  /** Lets go of the server, and dials whichever is the primary now. */
  private reset(reason: HoldfastError): void {
    this.queries.reset(reason)
    this.writes.reset(reason)
  }

  private async confirmed(reply: unknown): Promise<unknown> {
    const shortfall = await this.replicas.confirm(this.writes.connection)
    if (shortfall === undefined) return reply
    this.onRefused(shortfall)
    throw shortfall
  }

  private send(link: Link, request: Request, asking: boolean | undefined): Promise<unknown> {
    if (link.connection) this.checkRole(link.connection)
    const sending = link.send(request, asking)
    if (this.health.isOut) {
      sending.then(
        () => this.queries.failure ?? this.writes.failure ?? this.health.served(),
        () => {},
      )
    }
    return sending
  }

  // Goes out ahead of the request, so a demotion or a new replica is known by the time the reply is.
  private checkRole(connection: Connection): void {
    const now = this.settings.clock.monotonic()
    if (now - this.roleCheckedAt.get(connection)! < ROLE_CHECK_INTERVAL_MS) return
    this.roleCheckedAt.set(connection, now)
    connection.redis.info('replication').then(
      (text) => {
        const info = parseInfo(text)
        if (isReplica(info)) this.reset(demoted())
        else this.replicas.observe(info)
      },
      // The request behind it meets the same fault, and reports it.
      () => {},
    )
  }

  private onOpened(connection: Connection, info: InfoFields, otherLink: Link): void {
    if (isReplica(info)) throw demoted()
    this.replicas.observe(info)
    this.roleCheckedAt.set(connection, this.settings.clock.monotonic())
    if (!otherLink.failure) this.health.served()
  }

  private onRefused(error: HoldfastError): void {
    if (error.code !== 'UNAVAILABLE') return
    this.health.refused(error)
    if (error.message.includes('READONLY')) this.reset(error)
    this.options.onDoubt?.()
  }

  private onFailed(error: HoldfastError): void {
    this.health.failed(error)
    this.options.onDoubt?.()
  }
}
