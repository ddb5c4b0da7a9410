import type { Timer } from '../../base/clock.js'
import type { HoldfastError } from '../../base/errors.js'
import { classify, closed, isErrorReply, unavailable } from '../failures.js'
import { ignored } from '../replies.js'
import { backoffMs } from '../retry.js'
import { defineCommand, sizeOf, type Argument, type Request } from '../script.js'
import type { Settings } from '../settings.js'
import type { Epoch } from '../topology/epoch.js'
import { CallQueue, type Call } from './call-queue.js'
import { Connection, type Dial } from './connection.js'
import { SilenceWatch } from './silence-watch.js'

export interface LinkOptions {
  readonly dial: Dial
  /** The first calls wait for the first dial, for all of `connectTimeout`. */
  readonly isPatient?: boolean
  /** Runs on a new connection before any call does. Rejects to refuse the server. */
  handshake?(connection: Connection): Promise<void>
  /** Goes out ahead of a call, once a second at most, and settles before it. Default: a PING. */
  check?(connection: Connection): Promise<void>
  epoch?(): Epoch
  opened?(connection: Connection): void
  /** A connection that was ready has ended. Another is being dialled. */
  dropped?(): void
  /** The server was silent for `timeout`, or a dial failed. */
  failed?(error: HoldfastError): void
}

export const PING = defineCommand('ping', ignored, { isRepeatable: true })
export const SUBSCRIBE = defineCommand('subscribe', ignored)

export const CHECK_INTERVAL_MS = 1000
// A cut connection is dialled again at once, unless the server keeps hanging up.
const PROMPT_REDIALS = 3
const SHORTEST_HEALTHY_LIFE_MS = 100
/** The shares of `timeout` after which a silence is worth a spare connection: on a suspect one, and in an upload. */
const SUSPECT_SHARE = 0.25
const UPLOAD_SHARE = 0.5
/** Each so many bytes of an upload excuse one such silence. */
export const LARGE_REQUEST_BYTES = 128 * 1024

/**
 * A line to one server that redials by itself. Calls go out in order, each at most once unless it is repeatable. The
 * server counts as down when calls have waited for `timeout` with nothing arriving. Two silences say less than that:
 *
 * - A connection that was idle may have died unseen, behind a NAT or while the process was frozen. It is suspect until
 *   it answers a check, and only repeatable calls go out. If it stays silent, a spare connection takes its place.
 * - Nothing arrives while a large request is on its way. A spare connection then shows whether the server is there.
 */
export class Link {
  /** The connection, while it is ready. */
  connection: Connection | undefined
  private dialling: Connection | undefined
  private redial: Timer | undefined
  private checking: Promise<unknown> | undefined
  private lastFailure: HoldfastError | undefined
  private isPatient: boolean
  private isSuspect = false
  private isClosed = false
  private drops = 0
  private excuses = 0
  private dialledAt = 0
  private openedAt = 0
  private checkedAt = 0
  private heardAt = 0
  private readonly calls = new CallQueue()
  private readonly silence: SilenceWatch
  private readonly dialWatch: SilenceWatch

  constructor(
    private readonly settings: Settings,
    private readonly options: LinkOptions,
  ) {
    const { clock, timeoutMs, connectTimeoutMs } = settings
    this.isPatient = options.isPatient ?? false
    this.silence = new SilenceWatch(clock, timeoutMs, true, (silentMs, isOver) =>
      this.onSilence(silentMs, isOver),
    )
    this.dialWatch = new SilenceWatch(clock, connectTimeoutMs, false, (_, isOver) => {
      if (isOver) this.onDialFailed(unavailable(`no connection within ${connectTimeoutMs} ms`))
    })
    this.connect()
  }

  /** Why the server counts as down, until a new connection is ready. This is the breaker. */
  get failure(): HoldfastError | undefined {
    if (this.lastFailure && !this.isClosed && this.wasFrozen()) {
      this.lastFailure = undefined
      this.connect()
    }
    return this.lastFailure
  }

  /** Rejects with a HoldfastError, or with ioredis's error for an error reply. */
  send(request: Request, asking = false): Promise<unknown> {
    const { failure } = this
    if (failure && (this.isClosed || failure.code === 'MISCONFIGURED')) return Promise.reject(failure)
    return new Promise((resolve, reject) => {
      const now = this.settings.clock.monotonic()
      if (!this.silence.isRunning) this.connection?.keepAlive(true)
      if (this.calls.size === 0) this.silence.restart(now)
      this.calls.add({ request, asking, resolve, reject, bytes: 0, place: undefined })
      if (this.connection && now - this.checkedAt >= CHECK_INTERVAL_MS) this.check(this.connection, now)
      this.transmit()
    })
  }

  /** Gives up the present connection and dials again. */
  reset(reason: HoldfastError): void {
    if (this.connection) this.drop(reason)
  }

  /** Ends the first calls' wait for the first dial, since the server is known to be down. */
  giveUpDial(error: HoldfastError): void {
    if (this.isPatient && !this.isClosed) this.giveUp(error)
  }

  /** Rejects the calls that wait for a connection, or whose replies are out. */
  rejectAll(error: HoldfastError): void {
    this.calls.rejectAll(error)
  }

  close(reason = closed()): void {
    this.isClosed = true
    this.lastFailure = reason
    this.stopDialling()?.destroy()
    this.letGo()
    this.silence.stop()
    this.calls.rejectAll(reason)
  }

  private check(connection: Connection, now: number): void {
    this.checkedAt = now
    this.isSuspect ||= now - this.heardAt >= CHECK_INTERVAL_MS
    if (this.checking) return
    const answered = () => {
      if (connection !== this.connection) return
      this.checking = undefined
      if (!this.isSuspect) return
      this.isSuspect = false
      this.stopDialling()?.destroy()
      this.transmit()
    }
    const checking = this.options.check?.(connection) ?? connection.call(PING)
    // An error reply shows life too. The call behind it meets the same fault, and reports it.
    this.checking = checking.then(answered, (error: unknown) =>
      isErrorReply(error) ? answered() : this.onEnd(connection, error),
    )
  }

  private transmit(): void {
    const { connection, calls } = this
    if (!connection?.isWritable) return
    for (let call = calls.next(this.isSuspect); call; call = calls.next(this.isSuspect)) {
      const { keys, args } = call.request
      const words = typeof args === 'function' ? args(this.options.epoch!()) : args
      calls.sent(call, sizeOf(keys) + sizeOf(words))
      this.transmitOne(connection, call, words)
    }
  }

  private transmitOne(connection: Connection, call: Call, words: readonly Argument[]): void {
    const { operation, keys } = call.request
    const { checking } = this
    const sending = connection.send(operation, keys, words, call.asking)
    const answer = checking ? sending.finally(() => checking) : sending
    answer.then(
      (reply) => {
        if (!this.calls.answered(call)) return
        try {
          call.resolve(operation.decode(reply))
        } catch (error) {
          call.reject(error)
        }
        this.transmit()
      },
      (error: unknown) => {
        if (!isErrorReply(error)) return this.onEnd(connection, error)
        if (connection.noteLostScripts(error) && call.place) return this.transmitOne(connection, call, words)
        if (this.calls.answered(call)) call.reject(error)
        this.transmit()
      },
    )
  }

  private onHeard(connection: Connection): void {
    const now = this.settings.clock.monotonic()
    if (connection === this.connection) {
      this.heardAt = now
      this.excuses = 0
    }
    // A server that refuses one handshake after another must not keep calls waiting.
    else if (connection !== this.dialling || this.lastFailure) return
    if (this.calls.size > 0) this.silence.restart(now)
  }

  private onSilence(silentMs: number, isOver: boolean): void {
    const { clock, timeoutMs } = this.settings
    const { calls, connection } = this
    if (calls.size === 0) {
      this.silence.stop()
      connection?.keepAlive(false)
      this.dialling?.keepAlive(false)
    } else if (this.isPatient) {
      this.silence.restart(clock.monotonic())
    } else if (isOver) {
      this.giveUp(this.lastFailure ?? unavailable(`no reply within ${timeoutMs} ms`))
    } else if (connection && !this.dialling) {
      const isUploading = calls.bytesInFlight >= (this.excuses + 1) * LARGE_REQUEST_BYTES
      if (this.isReplaceable() && silentMs >= SUSPECT_SHARE * timeoutMs) this.connect()
      else if (isUploading && silentMs >= UPLOAD_SHARE * timeoutMs) {
        this.excuses++
        this.connect()
      }
    }
  }

  private giveUp(error: HoldfastError): void {
    this.isPatient = false
    this.calls.rejectAll(error)
    this.reset(error)
    this.fail(error)
  }

  private isReplaceable(): boolean {
    return this.isSuspect && this.calls.isRepeatable
  }

  /** While the process runs, a dial ends within `connectTimeout` and the next soon follows. */
  private wasFrozen(): boolean {
    const { clock, connectTimeoutMs } = this.settings
    return clock.monotonic() - this.dialledAt > connectTimeoutMs + CHECK_INTERVAL_MS
  }

  private connect(): void {
    const { clock, turn } = this.settings
    this.stopDialling()?.destroy()
    const connection: Connection = new Connection(turn, {
      connected: () => this.connection ?? this.onHeard(connection),
      heard: () => this.onHeard(connection),
      ended: (reason) => this.onEnd(connection, reason),
    })
    this.dialling = connection
    this.dialledAt = clock.monotonic()
    this.dialWatch.restart(this.dialledAt)
    connection.keepAlive(this.calls.size > 0)
    connection
      .open(this.options.dial)
      .then(() => this.options.handshake?.(connection))
      .then(
        () => this.onOpen(connection),
        (reason: unknown) => this.onEnd(connection, reason),
      )
  }

  private onOpen(connection: Connection): void {
    if (connection !== this.dialling) return
    this.stopDialling()
    if (this.connection && !this.isReplaceable()) return connection.destroy()
    if (this.connection) this.lose(unavailable('an idle connection had died'))

    this.connection = connection
    this.lastFailure = undefined
    this.isPatient = false
    this.openedAt = this.checkedAt = this.heardAt = this.settings.clock.monotonic()
    if (this.calls.size > 0) this.silence.restart(this.openedAt)
    connection.keepAlive(this.silence.isRunning)
    this.transmit()
    this.options.opened?.(connection)
  }

  private onEnd(connection: Connection, reason: unknown): void {
    if (connection === this.connection) this.drop(classify(reason))
    else if (connection === this.dialling) this.onDialFailed(classify(reason))
  }

  private onDialFailed(error: HoldfastError): void {
    this.stopDialling()!.destroy()
    if (this.connection) return
    if (this.wasFrozen()) return this.connect()
    this.isPatient = false
    this.redialLater()
    this.fail(error)
    if (error.code === 'MISCONFIGURED') this.calls.rejectAll(error)
  }

  private drop(error: HoldfastError): void {
    this.lose(error)
    if (this.settings.clock.monotonic() - this.openedAt >= SHORTEST_HEALTHY_LIFE_MS) this.drops = 0
    if (this.dialling) return
    if (this.drops >= PROMPT_REDIALS) return this.redialLater()
    this.drops++
    this.connect()
  }

  private lose(error: HoldfastError): void {
    this.calls.rejectInFlight(error, { repeat: this.isSuspect })
    this.letGo()
    this.options.dropped?.()
  }

  private letGo(): void {
    const { connection } = this
    this.connection = this.checking = undefined
    this.isSuspect = false
    this.excuses = 0
    connection?.destroy()
  }

  /** Gives the connection that was being dialled. */
  private stopDialling(): Connection | undefined {
    const { dialling } = this
    this.dialling = undefined
    this.dialWatch.stop()
    this.redial?.cancel()
    return dialling
  }

  private redialLater(): void {
    const { clock, random } = this.settings
    this.redial = clock.setTimer(backoffMs(random, ++this.drops), () => this.connect(), { keepAlive: false })
  }

  private fail(error: HoldfastError): void {
    this.lastFailure = error
    this.options.failed?.(error)
  }
}
