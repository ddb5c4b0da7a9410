import type { User } from '../acl/user.js'
import type { Command } from '../dispatch/command-table.js'
import { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import { Watch } from '../keyspace/watch.js'
import { writeReply } from '../resp/encoder.js'
import { NO_REPLY, pushesIn, type Reply, ReplyError } from '../resp/reply.js'
import { ProtocolError, type RequestLimits, RequestParser } from '../resp/request-parser.js'
import type { ClientClass } from '../settings/output-limits.js'
import { Output, type Parcel } from './output.js'
import { ReadAhead } from './read-ahead.js'
import type { Transaction } from './transaction.js'
import type { Transport } from './transport.js'

/** `primary` and `loader` are sessions inside the server, which replay the primary's commands and the log's. */
export type Role = 'client' | 'replica' | 'primary' | 'loader'

const MEGABYTE = 1024 * 1024
/** With this much unread, a client's commands wait. Generous, as some clients send a whole pipeline before they read. */
const BACK_PRESSURE_BYTES = 32 * MEGABYTE
/** With this much input waiting, no more is read. */
const MOST_WAITING_INPUT_BYTES = 64 * MEGABYTE
const MOST_UNAUTHENTICATED_OUTPUT_BYTES = 64 * 1024

/** One connection: bytes in, commands run in order, bytes out. */
export class Session implements RequestLimits {
  readonly context: ServerContext
  readonly output: Output
  readonly watch: Watch
  readonly createdAt: number
  activeAt = 0
  name = ''
  lastCommand: Command | undefined
  transaction: Transaction | undefined
  hasAuthenticated: boolean
  user: User
  /** What CLIENT SETINFO has said. */
  library: Record<'lib-name' | 'lib-ver', string> | undefined
  /** What CLIENT REPLY has asked for. `skip` drops one more reply. */
  replyMode: 'on' | 'off' | 'skip-next' | 'skip' = 'on'
  isSubscriber = false
  isMonitor = false
  /** Whether it is blocked or suspended. */
  isWaiting = false
  noEvict = false
  /** ASKING and READONLY, in a cluster. */
  asking = false
  readOnly = false

  private state: 'open' | 'ending' | 'closed' = 'open'
  private readonly parser: RequestParser
  private readonly requests: ReadAhead
  /** A request that CLIENT PAUSE held back. */
  private postponed: string[] | undefined
  private isFlushDue = false
  private isBackedUp = false
  private isInputPaused = false
  private readonly closeListeners: (() => void)[] = []

  constructor(
    private readonly engine: Engine,
    readonly id: number,
    readonly transport: Transport,
    public role: Role,
  ) {
    this.context = new ServerContext(engine, this, engine.keyspace.databases[0]!)
    this.context.canBlock = !this.isReplaying
    if (role === 'loader') this.context.effectTargets = 0
    this.watch = new Watch(engine.memory.clientState)
    this.output = new Output(transport)
    this.parser = new RequestParser(this)
    this.requests = new ReadAhead(this.parser, this.context)
    this.createdAt = this.activeAt = engine.clock.now()
    this.hasAuthenticated = !engine.acl.needsPassword
    this.user = this.isReplaying ? engine.acl.superuser : engine.acl.defaultUser
  }

  get isAuthenticated(): boolean {
    return this.hasAuthenticated || !this.engine.acl.needsPassword
  }

  get longestBulk(): number {
    return this.engine.limits.longestBulk
  }

  get isReplaying(): boolean {
    return this.role === 'primary' || this.role === 'loader'
  }

  get isClosed(): boolean {
    return this.state === 'closed'
  }

  get isPostponed(): boolean {
    return this.postponed !== undefined
  }

  get clientClass(): ClientClass {
    if (this.role === 'replica') return 'slave'
    return this.isSubscriber ? 'pubsub' : 'normal'
  }

  get pendingInputBytes(): number {
    return this.requests.pendingBytes
  }

  /** Takes bytes from the peer. The chunk is kept, so it must not be reused. */
  receive(chunk: Buffer): void {
    if (this.state !== 'open') return
    this.engine.stats.counters.inputBytes += chunk.length
    this.parser.push(chunk)
    if (this.pendingInputBytes + (this.transaction?.bytes ?? 0) > this.engine.limits.mostInputBytes) {
      return this.drop('its input passed client-query-buffer-limit')
    }
    this.engine.scheduler.wake(this)
  }

  /** To be called when the transport has sent what it had buffered. */
  drained(): void {
    this.output.refresh()
    if (this.isBackedUp) this.engine.scheduler.wake(this)
  }

  /** Runs a command from the log or the primary. */
  execute(argv: readonly string[]): Reply {
    return this.engine.atomically(() => {
      this.activeAt = this.engine.now
      return this.engine.dispatcher.replay(this, argv)
    })
  }

  /** Sends the reply to a command, unless CLIENT REPLY has turned it off. That does not silence pushes. */
  answer(reply: Reply): void {
    if (this.replyMode === 'on') return this.send(reply)
    for (const message of pushesIn(reply)) this.send(message)
    if (this.replyMode !== 'off') this.replyMode = this.replyMode === 'skip-next' ? 'skip' : 'on'
  }

  send(reply: Reply): void {
    if (reply === NO_REPLY || this.state === 'closed') return
    writeReply(this.output, reply, this.context.protocol)
    this.flushSoon()
  }

  sendRaw(bytes: string): void {
    if (this.state === 'closed') return
    this.output.append(bytes)
    this.flushSoon()
  }

  /** Ends a suspension with this reply. Does nothing if it has ended already. */
  resume(reply: Reply): void {
    this.engine.blocking.resume(this, reply)
  }

  rename(name: string): void {
    const { clientState } = this.engine.memory
    const growth = name.length - this.name.length
    if (growth > 0) clientState.take(growth)
    else clientState.release(-growth)
    this.name = name
  }

  endTransaction(): void {
    this.transaction?.end()
    this.transaction = undefined
    this.watch.clear()
  }

  onClose(listener: () => void): void {
    this.closeListeners.push(listener)
  }

  /** Reads no more, and closes once the replies so far are written. */
  end(): void {
    if (this.state !== 'open') return
    this.state = 'ending'
    this.flushSoon()
  }

  /** Closes at once, dropping what was not yet sent. */
  close(): void {
    if (this.release()) this.transport.destroy()
  }

  drop(reason: string): void {
    this.engine.log('warning', `Closed client ${this.id} (${this.transport.address}): ${reason}.`)
    this.close()
  }

  /** For the scheduler: runs requests until the input ends or the session must wait. */
  serveInput(): void {
    const { engine } = this
    this.isBackedUp = false
    engine.dispatcher.beginBatch()
    while (this.state === 'open' && !this.isWaiting) {
      if ((this.isBackedUp = this.mustWaitForReader())) break
      const argv = this.postponed ?? this.nextRequest()
      if (argv === undefined) break
      this.postponed = argv.length === 0 || engine.dispatcher.serve(this, argv) ? undefined : argv
      this.activeAt = engine.now
      if (this.isPostponed) break
    }
    const isStalled = this.isWaiting || this.isBackedUp || this.isPostponed
    const mostWaiting = this.isAuthenticated ? MOST_WAITING_INPUT_BYTES : 0
    this.pauseInput(isStalled && this.pendingInputBytes > mostWaiting)
  }

  /** For the scheduler. */
  takeOutput(): Parcel {
    this.isFlushDue = false
    return this.output.take()
  }

  /** For the scheduler. */
  deliver(parcel: Parcel): void {
    if (this.state === 'closed') return
    const { limits, now, stats } = this.engine
    const limit = limits.output[this.clientClass]
    this.output.refresh()
    if (this.output.exceeds(limit, now))
      return this.drop('its unread output passed client-output-buffer-limit')
    stats.counters.outputBytes += parcel.bytes
    this.output.write(parcel)
    if (this.state === 'ending' && this.output.isAllWritten && this.release()) this.transport.end()
    else if (this.isBackedUp && !this.mustWaitForReader()) this.engine.scheduler.wake(this)
  }

  private mustWaitForReader(): boolean {
    const { backlog } = this.output
    if (backlog <= MOST_UNAUTHENTICATED_OUTPUT_BYTES || this.role === 'replica') return false
    // Where a limit is set, the client is to be closed on reaching it rather than kept waiting below it.
    const { hard } = this.engine.limits.output[this.clientClass]
    return !this.isAuthenticated || backlog > (hard || BACK_PRESSURE_BYTES)
  }

  private nextRequest(): string[] | undefined {
    try {
      return this.requests.next()
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error
      const reply = new ReplyError(`ERR Protocol error: ${error.message}`)
      this.engine.stats.countError(reply)
      this.send(reply)
      this.end()
      return undefined
    }
  }

  private pauseInput(isPaused: boolean): void {
    if (isPaused === this.isInputPaused || this.state === 'closed') return
    this.isInputPaused = isPaused
    if (isPaused) this.transport.pause()
    else this.transport.resume()
  }

  private flushSoon(): void {
    if (this.isFlushDue) return
    this.isFlushDue = true
    this.engine.scheduler.flush(this)
  }

  /** Takes the session out of the engine. Gives `false` if that was done before. */
  private release(): boolean {
    if (this.state === 'closed') return false
    this.state = 'closed'
    this.endTransaction()
    this.engine.forget(this)
    this.rename('')
    for (const listener of this.closeListeners) listener()
    return true
  }
}
