import type { User } from '../acl/user.js'
import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import { ServerContext } from '../dispatch/server-context.js'
import type { Engine } from '../engine.js'
import { type Account, type Holder, noRoom } from '../keyspace/budget.js'
import { Watch } from '../keyspace/watch.js'
import { writeReply } from '../resp/encoder.js'
import { NO_REPLY, pushesIn, type Reply, ReplyError } from '../resp/reply.js'
import { ProtocolError, type RequestLimits, RequestParser, RequestRefused } from '../resp/request-parser.js'
import type { ClientClass } from '../settings/output-limits.js'
import { Output, OutputRefused, type Parcel } from './output.js'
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
/** Input and output that weigh less are never refused, and need not be counted. */
const SMALL_TRAFFIC_WEIGHT = 4096
const TOO_LARGE = 'memory ran short, and it held the most'

/** One connection: bytes in, commands run in order, bytes out. */
export class Session implements RequestLimits, Holder {
  /** All that this client makes the engine hold. */
  readonly account: Account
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
  /** What the account has for input and output. */
  private trafficWeight = 0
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
    this.account = engine.memory.budget.open(this)
    // What a primary or the log sends was weighed when it was first written, and must all be applied.
    if (this.isReplaying) this.account.close()
    this.watch = new Watch(this.account)
    this.output = new Output(transport, () => this.fitsBudget())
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

  /** The weight of the request being served. */
  get requestWeight(): number {
    return this.requests.lastWeight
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
    this.weighTraffic()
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
    if (this.replyMode === 'on') return this.send(reply, true)
    for (const message of pushesIn(reply)) this.send(message)
    if (this.replyMode !== 'off') this.replyMode = this.replyMode === 'skip-next' ? 'skip' : 'on'
  }

  send(reply: Reply, isAnswer = false): void {
    if (reply === NO_REPLY || this.state === 'closed') return
    const start = this.output.gatheredBytes
    try {
      writeReply(this.output, reply, this.context.protocol)
    } catch (error) {
      if (!(error instanceof OutputRefused)) throw error
      // After a write, an error would say that it had not run.
      const onlyRead = isAnswer && (this.lastCommand?.flags ?? 0) & Flag.readonly
      if (!onlyRead || reply instanceof ReplyError) return this.drop(TOO_LARGE)
      this.output.truncate(start)
      if (!this.fitsBudget()) return this.drop(TOO_LARGE)
      return this.send(this.counted(noRoom('this reply')))
    }
    this.flushSoon()
  }

  sendRaw(bytes: string | Buffer): void {
    if (this.state === 'closed') return
    try {
      if (typeof bytes === 'string') this.output.append(bytes)
      else this.output.appendApart(bytes)
    } catch (error) {
      if (!(error instanceof OutputRefused)) throw error
      return this.drop(TOO_LARGE)
    }
    this.flushSoon()
  }

  /** Ends a suspension with this reply. Does nothing if it has ended already. */
  resume(reply: Reply): void {
    this.engine.blocking.resume(this, reply)
  }

  rename(name: string): void {
    const growth = name.length - this.name.length
    if (growth > 0) this.account.take(growth)
    else this.account.release(-growth)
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
    const wasOpen = this.release()
    this.account.close()
    if (wasOpen) this.transport.destroy()
  }

  drop(reason: string): void {
    if (this.state !== 'closed')
      this.engine.log('warning', `Closed client ${this.id} (${this.transport.address}): ${reason}.`)
    this.close()
  }

  /** For the parser. */
  admitsRequest(heapWeight: number): boolean {
    return this.engine.memory.budget.bounds.heapTakes(heapWeight) && this.fitsBudget()
  }

  /** For the budget. */
  measure(): void {
    this.output.pack()
    this.output.refresh()
    this.weighTraffic()
  }

  /** For the budget. */
  shed(): void {
    if (this.state === 'open' && this.parser.unfinishedWeight > this.account.bytes / 2) {
      this.parser.refuse()
      return this.weighTraffic()
    }
    // One that has ended still holds what its peer has not read.
    if (this.state === 'closed') this.transport.destroy()
    this.drop(TOO_LARGE)
  }

  /** Sheds this client, or larger ones, until the budget holds. To be called after adding to its account. */
  settle(): void {
    if (!this.fitsBudget()) this.shed()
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
      // Stop counting the request as input: a transaction that queues it would count it a second time.
      this.postponed = undefined
      if (this.trafficWeight > SMALL_TRAFFIC_WEIGHT) this.weighTraffic()
      this.postponed = argv.length === 0 || engine.dispatcher.serve(this, argv) ? undefined : argv
      this.activeAt = engine.now
      if (this.isPostponed) break
    }
    if (this.state === 'closed') return
    if (this.pendingInputBytes > 0 || this.isPostponed || this.trafficWeight > 0) {
      this.parser.trim()
      this.settle()
    }
    const isStalled = this.isWaiting || this.isBackedUp || this.isPostponed
    this.pauseInput(isStalled && this.pendingInputBytes > this.allowance(MOST_WAITING_INPUT_BYTES))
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
    if (this.trafficWeight > 0 || this.output.weight > SMALL_TRAFFIC_WEIGHT) this.settle()
    if (this.state === 'ending' && this.output.isAllWritten) this.finish()
    else if (this.isBackedUp && !this.mustWaitForReader()) this.engine.scheduler.wake(this)
  }

  /** The account stays open for what the transport still holds, until that closes. */
  private finish(): void {
    this.release()
    this.output.flush()
    if (this.output.backlog === 0) this.account.close()
    this.transport.end()
  }

  private weighTraffic(): void {
    const weight = this.output.weight + this.requests.weight + (this.isPostponed ? this.requestWeight : 0)
    this.account.add(weight - this.trafficWeight)
    this.trafficWeight = weight
  }

  private fitsBudget(): boolean {
    this.weighTraffic()
    const { budget, leastBudget } = this.engine.memory
    if (budget.held <= leastBudget || this.account.bytes <= SMALL_TRAFFIC_WEIGHT) return true
    return budget.makeRoom(0, this.account)
  }

  /** How much may wait. It shrinks with the budget, so that a client is slowed down before it is dropped. */
  private allowance(usual: number): number {
    return this.isAuthenticated ? Math.min(usual, Math.max(0, this.engine.memory.budget.room / 2)) : 0
  }

  private mustWaitForReader(): boolean {
    const { backlog } = this.output
    if (backlog <= MOST_UNAUTHENTICATED_OUTPUT_BYTES || this.role === 'replica') return false
    // Where a limit is set, the client is to be closed on reaching it rather than kept waiting below it.
    const { hard } = this.engine.limits.output[this.clientClass]
    return backlog > (this.isAuthenticated && hard ? hard : this.allowance(BACK_PRESSURE_BYTES))
  }

  private nextRequest(): string[] | undefined {
    try {
      return this.requests.next()
    } catch (error) {
      if (error instanceof RequestRefused) return this.refuseRequest(error)
      if (!(error instanceof ProtocolError)) throw error
      this.send(this.counted(new ReplyError(`ERR Protocol error: ${error.message}`)))
      this.end()
      return undefined
    }
  }

  /** Gives an empty request, which stands in for the refused one. */
  private refuseRequest({ commandName }: RequestRefused): string[] {
    if (this.transaction !== undefined) this.transaction.isDoomed = true
    // The client may have sent its transaction already, which must not run unguarded.
    else if (/^watch$/i.test(commandName)) this.watch.isTouched = true
    this.answer(this.counted(noRoom('this request')))
    return []
  }

  private counted(error: ReplyError): ReplyError {
    this.engine.stats.countError(error)
    return error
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
