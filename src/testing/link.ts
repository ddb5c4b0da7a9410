import { Duplex } from 'node:stream'
import { describeCommand, type LoggedCommand } from './commands.js'
import { Conversation } from './conversation.js'
import { FaultScope, type FaultyConnection, springFirst, type Way } from './fault-scope.js'
import { FrameSplitter, wordsOf } from './frames.js'
import { Lane } from './lane.js'

export interface LinkOptions {
  id: number
  from: string
  scopes: readonly FaultScope[]
  record: (command: LoggedCommand) => void
}

// These replies say that the command did not run and is to be sent again.
const TRY_AGAIN = /^-(NOSCRIPT|MOVED|ASK) /
// What a server sends after these is not one reply for each command.
const STARTS_FEED = new Set(['MONITOR', 'PSYNC', 'SYNC'])

function socketError(code: string, syscall: string): Error {
  return Object.assign(new Error(`${syscall} ${code}`), { code, syscall })
}

/** The client's end of a connection to `server`, with the faults in between. It passes for a `net.Socket`. */
export class Link extends Duplex implements FaultyConnection {
  readonly faults: FaultScope & { id: number }
  connecting: boolean
  private readonly scopes: readonly FaultScope[]
  private readonly requests: Lane
  private readonly replies: Lane
  private readonly requestFrames = new FrameSplitter()
  private readonly replyFrames = new FrameSplitter()
  private readonly conversation = new Conversation()
  private feeding = false

  constructor(
    private readonly server: Duplex & { connecting?: boolean },
    private readonly options: LinkOptions,
  ) {
    super({ allowHalfOpen: false })
    this.faults = Object.assign(new FaultScope(), { id: options.id })
    this.scopes = [this.faults, ...options.scopes]
    this.requests = this.lane('requests', (bytes) => server.writable && server.write(bytes))
    this.replies = this.lane('replies', (bytes) => this.push(bytes))
    this.connecting = server.connecting ?? false
    for (const scope of this.scopes) scope.members.add(this)

    server.once('connect', () => {
      this.connecting = false
      this.emit('connect')
    })
    server.on('data', (chunk: Buffer) => this.receive(chunk.toString('latin1')))
    server.on('error', () => {})
    server.once('close', () => this.serverClosed())
    if (this.scopes.some((scope) => scope.refusing)) this.reset(socketError('ECONNREFUSED', 'connect'))
  }

  reset(error = socketError('ECONNRESET', 'read')): void {
    this.destroy(error)
    this.requests.discard()
    this.hangUp()
  }

  flush(): void {
    this.requests.flush()
    this.replies.flush()
  }

  setNoDelay(): this {
    return this
  }

  setKeepAlive(): this {
    return this
  }

  setTimeout(): this {
    return this
  }

  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    const bytes = writes.map(({ chunk }) => chunk.toString('latin1')).join('')
    for (const frame of this.requestFrames.split(bytes)) this.send(frame)
    this.requests.flush()
    done()
  }

  override _final(done: () => void): void {
    this.requests.add({ onArrival: () => this.server.end() })
    this.requests.flush()
    done()
  }

  // What a client wrote before it gave up still reaches the server, and runs.
  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.connecting = false
    this.replies.discard()
    if (error === null) {
      this.requests.add({ onArrival: () => this.hangUp() })
      this.requests.flush()
    }
    done(error)
  }

  private lane(way: Way, deliver: (bytes: Buffer) => void): Lane {
    const frozen = () => this.scopes.some((scope) => scope.frozen.has(way))
    const delayMs = () => this.scopes.reduce((sum, scope) => sum + (scope.delaysMs.get(way) ?? 0), 0)
    return new Lane({ frozen, delayMs }, deliver)
  }

  private send(frame: string): void {
    const words = wordsOf(frame)
    if (words.length === 0) return this.requests.add({ bytes: frame })

    const command = describeCommand(words, this.options.from, this.options.id)
    const matching = this.scopes.flatMap((scope) => [...scope.traps].filter((trap) => trap.matches(command)))
    const trapsFor = (way: Way) => matching.filter((trap) => trap.way === way)
    const { error, gate } = springFirst(trapsFor('requests'), command)
    const forgedReply = error && Buffer.from(`-${error}\r\n`).toString('latin1')

    const onArrival = () => {
      this.options.record(command)
      if (forgedReply) this.sendForgedReplies()
    }
    if (!this.feeding) this.conversation.asked({ command, traps: trapsFor('replies'), forgedReply })
    this.feeding ||= STARTS_FEED.has(command.name) && !forgedReply
    this.requests.add({ bytes: forgedReply ? '' : frame, gate, onArrival })
  }

  // In a later turn, as a server's reply would be: the client is still inside its `write`.
  private sendForgedReplies(): void {
    void Promise.resolve().then(() => {
      // A server that has closed answers nothing, and bytes after the end of a stream are an error.
      if (this.destroyed || this.server.destroyed) return
      this.replies.add({ bytes: this.conversation.takeForgedReplies() })
      this.replies.flush()
    })
  }

  private receive(chunk: string): void {
    if (this.destroyed) return
    if (this.feeding) this.replies.add({ bytes: chunk })
    else for (const frame of this.replyFrames.split(chunk)) if (!this.passReply(frame)) break
    this.replies.flush()
  }

  /** Says whether the connection lives on. */
  private passReply(frame: string): boolean {
    const forgedBefore = this.conversation.takeForgedReplies()
    if (forgedBefore) this.replies.add({ bytes: forgedBefore })

    const exchange = this.conversation.answered(frame)
    const mishap = exchange && !TRY_AGAIN.test(frame) ? springFirst(exchange.traps, exchange.command) : {}
    if (mishap.lost) {
      this.replies.flush()
      this.reset()
      return false
    }
    this.replies.add({ ...mishap, bytes: frame + this.conversation.takeForgedReplies() })
    return true
  }

  private serverClosed(): void {
    if (this.destroyed) return
    const onArrival = () => {
      if (this.server.errored) return this.reset(this.server.errored)
      this.push(null)
      // Without a read, a stream that nobody listens to yet would never end.
      this.read(0)
    }
    this.replies.add({ onArrival })
    this.replies.flush()
  }

  private hangUp(): void {
    for (const scope of this.scopes) scope.members.delete(this)
    if (this.errored || this.server.writableLength === 0) this.server.destroy()
    else this.server.end(() => this.server.destroy())
  }
}
