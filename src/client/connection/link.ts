import type { Timer } from '../../base/clock.js'
import type { HoldfastError } from '../../base/errors.js'
import type { InfoFields } from '../../base/info-text.js'
import { classify, closed, isErrorReply, unavailable } from '../failures.js'
import { backoffMs } from '../retry.js'
import type { Request } from '../script.js'
import type { Settings } from '../settings.js'
import { Connection, type Dial } from './connection.js'
import { DeadlineWatch } from './deadline-watch.js'

export interface LinkObserver {
  /** A connection is ready. Throw to refuse the server. */
  opened(connection: Connection, info: InfoFields): void
  /** A connection that was ready has ended. Another is being dialled. */
  dropped?(): void
  /** A deadline was missed or a dial failed. */
  failed?(error: HoldfastError): void
}

interface Call {
  readonly request: Request
  readonly asking: boolean
  readonly resolve: (reply: unknown) => void
  readonly reject: (error: Error) => void
  deadline: number
}

// A cut connection is dialled again at once, unless the server keeps hanging up.
const PROMPT_REDIALS = 3
const SHORTEST_HEALTHY_LIFE_MS = 100

/**
 * A line to one server that redials by itself. Calls go out in order, each at most once, and each settles by its
 * deadline. A missed deadline ends the connection, since nothing else tells a dead peer from a slow one.
 */
export class Link {
  /** The connection, while it is ready. */
  connection: Connection | undefined
  /** Why the server counts as down, until a new connection is ready. This is the breaker. */
  failure: HoldfastError | undefined

  private dialling: { connection: Connection; deadline: number } | undefined
  private redial: Timer | undefined
  private isFirstDial = true
  private isClosed = false
  private drops = 0
  private openedAt = 0
  /** A call with an earlier deadline spent part of its time waiting for the connection. */
  private firstFullDeadline = 0
  /** Oldest first. All are sent if there is a connection, and none otherwise. */
  private readonly calls = new Set<Call>()
  private readonly watch: DeadlineWatch

  constructor(
    private readonly settings: Settings,
    private readonly dial: Dial,
    private readonly observer: LinkObserver,
  ) {
    this.watch = new DeadlineWatch(
      settings.clock,
      settings.timeoutMs,
      () => this.earliestDeadline(),
      () => this.onMissedDeadline(),
    )
    this.connect()
  }

  /** Rejects with a HoldfastError, or with ioredis's error for an error reply. */
  send(request: Request, asking = false): Promise<unknown> {
    if (this.isClosed || this.failure?.code === 'MISCONFIGURED') return Promise.reject(this.failure!)
    return new Promise((resolve, reject) => {
      const call = {
        request,
        asking,
        resolve,
        reject,
        deadline: this.watch.deadlineIn(this.settings.timeoutMs),
      }
      this.calls.add(call)
      if (this.connection) this.transmit(this.connection, call)
    })
  }

  /** Gives up the present connection and dials again. */
  reset(reason: HoldfastError): void {
    if (this.connection) this.drop(reason)
  }

  close(reason = closed()): void {
    this.isClosed = true
    this.failure = reason
    const connection = this.connection ?? this.dialling?.connection
    this.connection = this.dialling = undefined
    connection?.destroy()
    this.redial?.cancel()
    this.watch.stop()
    this.rejectAll(reason)
  }

  private transmit(connection: Connection, call: Call): void {
    connection.send(call.request, call.asking).then(
      (reply) => {
        this.calls.delete(call)
        call.resolve(reply)
      },
      (error: unknown) => {
        this.calls.delete(call)
        call.reject(isErrorReply(error) ? error : classify(error))
      },
    )
  }

  private connect(): void {
    const connection: Connection = new Connection(this.dial, (reason) => this.onEnd(connection, reason))
    this.dialling = { connection, deadline: this.watch.deadlineIn(this.settings.connectTimeoutMs) }
    connection
      .open()
      .then((info) => this.onOpen(connection, info))
      .catch((reason: unknown) => this.onEnd(connection, reason))
  }

  private onOpen(connection: Connection, info: InfoFields): void {
    if (connection !== this.dialling?.connection) return
    this.observer.opened(connection, info)
    this.firstFullDeadline = this.watch.deadlineIn(this.settings.timeoutMs)
    this.endDial()
    this.connection = connection
    this.failure = undefined
    this.openedAt = this.settings.clock.monotonic()
    for (const call of this.calls) this.transmit(connection, call)
  }

  private onEnd(connection: Connection, reason: unknown): void {
    if (connection === this.connection) this.drop(classify(reason))
    else if (connection === this.dialling?.connection) this.abandonDial(classify(reason))
  }

  private endDial(): void {
    this.dialling = undefined
    if (!this.isFirstDial) return
    this.isFirstDial = false
    // The first calls have been waiting for the connection, not for their replies.
    for (const call of this.calls) call.deadline = this.watch.deadlineIn(this.settings.timeoutMs)
  }

  private abandonDial(error: HoldfastError): void {
    const { connection } = this.dialling!
    this.endDial()
    connection.destroy()
    this.redialLater()
    this.fail(error)
    if (error.code === 'MISCONFIGURED') this.rejectAll(error)
  }

  private drop(error: HoldfastError): void {
    const connection = this.connection!
    this.connection = undefined
    connection.destroy()
    this.rejectAll(error)
    if (this.settings.clock.monotonic() - this.openedAt >= SHORTEST_HEALTHY_LIFE_MS) this.drops = 0
    if (this.drops < PROMPT_REDIALS) {
      this.drops++
      this.connect()
    } else {
      this.redialLater()
    }
    this.observer.dropped?.()
  }

  private redialLater(): void {
    const { clock, random } = this.settings
    this.redial = clock.setTimer(backoffMs(random, ++this.drops), () => this.connect(), { keepAlive: false })
  }

  private fail(error: HoldfastError): void {
    this.failure = error
    this.observer.failed?.(error)
  }

  /** Rejects the calls that wait for a connection, or whose replies are out. */
  rejectAll(error: HoldfastError): void {
    for (const call of this.calls) call.reject(error)
    this.calls.clear()
  }

  private oldestCall(): Call | undefined {
    return this.isFirstDial ? undefined : this.calls.values().next().value
  }

  private earliestDeadline(): number | undefined {
    const earliest = Math.min(this.oldestCall()?.deadline ?? Infinity, this.dialling?.deadline ?? Infinity)
    return earliest === Infinity ? undefined : earliest
  }

  private onMissedDeadline(): void {
    const { timeoutMs, connectTimeoutMs } = this.settings
    const oldest = this.oldestCall()
    if (this.dialling && this.dialling.deadline <= (oldest?.deadline ?? Infinity)) {
      return this.abandonDial(unavailable(`no connection within ${connectTimeoutMs} ms`))
    }
    const error = this.failure ?? unavailable(`no reply within ${timeoutMs} ms`)
    // Such a call says nothing against the connection. Dropping it would make the next calls wait, and fail, in turn.
    if (this.connection && oldest!.deadline < this.firstFullDeadline) return this.rejectOverdue(error)
    if (this.connection) this.drop(error)
    this.rejectOverdue(error)
    this.fail(error)
  }

  private rejectOverdue(error: HoldfastError): void {
    const now = this.watch.now()
    for (const call of this.calls) {
      if (call.deadline > now) break
      this.calls.delete(call)
      call.reject(error)
    }
  }
}
