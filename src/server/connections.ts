import { MessageChannel, type MessagePort } from 'node:worker_threads'
import type { Engine } from '../engine/engine.js'
import type { Session } from '../engine/session/session.js'
import type { Transport } from '../engine/session/transport.js'
import { formatAddress, type Link, type LinkEvents } from './network/network.js'

const HTTP_REQUEST_LINE = /^[A-Z-]+ \/\S* HTTP\/\d\.\d\r?\n/
const LONGEST_REQUEST_LINE = 8192

/** Says whether a session's output may leave now. If not, its connection is closed without it. */
export type OutputGuard = (session: Session) => boolean

/** Joins a link to a session of the engine. */
class Connection implements Transport, LinkEvents {
  readonly address: string
  readonly localAddress: string
  readonly session: Session
  private hasSpoken = false

  constructor(
    engine: Engine,
    readonly link: Link,
    readonly isLocal: boolean,
    private readonly onGone: (connection: Connection) => void,
    private readonly guard: OutputGuard | undefined,
  ) {
    this.address = formatAddress(link.remote)
    this.localAddress = formatAddress(link.local)
    this.session = engine.connect(this)
    link.attach(this)
  }

  data(chunk: Buffer): void {
    // The engine closes at POST and Host:, but UNLINK, COPY and MOVE are methods of HTTP as well as commands.
    const isHttp =
      !this.hasSpoken && HTTP_REQUEST_LINE.test(chunk.toString('latin1', 0, LONGEST_REQUEST_LINE))
    this.hasSpoken = true
    if (isHttp) this.session.drop('it sent HTTP')
    else this.session.receive(chunk)
  }

  drain(): void {
    this.session.drained()
  }

  /** As after `echo SET a 1 | nc`, whose reply may still be waiting for the disk. */
  inputEnded(): void {
    this.session.end()
  }

  close(): void {
    this.onGone(this)
    this.session.close()
  }

  write(bytes: string | Buffer): void {
    if (this.maySend()) this.link.write(bytes)
  }

  maySend(): boolean {
    if (this.guard === undefined || this.guard(this.session)) return true
    this.link.destroy()
    return false
  }

  bufferedBytes(): number {
    return this.link.unsent
  }

  end(): void {
    this.link.end()
  }

  destroy(): void {
    this.link.destroy()
  }

  pause(): void {
    this.link.pause()
  }

  resume(): void {
    this.link.resume()
  }
}

/** A socket keeps its process alive. This connection has none, so it does that itself while a call is pending. */
class EmbeddedConnection extends Connection {
  // A port rather than a timer, which fake timers would replace and `runAllTimers` never finish.
  private anchor: MessagePort | undefined

  override data(chunk: Buffer): void {
    super.data(chunk)
    this.followPendingCall()
  }

  override write(bytes: string | Buffer): void {
    super.write(bytes)
    if (this.anchor) this.followPendingCall()
  }

  override close(): void {
    super.close()
    this.anchor?.close()
  }

  private followPendingCall(): void {
    if (this.session.isWaiting) (this.anchor ??= new MessageChannel().port1).ref()
    else this.anchor?.unref()
  }
}

/** The clients of one server, however they came in. */
export class Connections {
  guard: OutputGuard | undefined
  private readonly open = new Map<Session, Connection>()

  constructor(private readonly engine: Engine) {}

  add(link: Link, isLocal: boolean): void {
    const connection = new Connection(this.engine, link, isLocal, this.forget, this.guard)
    this.open.set(connection.session, connection)
  }

  addEmbedded(link: Link): void {
    const connection = new EmbeddedConnection(this.engine, link, true, this.forget, this.guard)
    this.open.set(connection.session, connection)
  }

  linkOf(session: Session): Link | undefined {
    return this.open.get(session)?.link
  }

  closeAll(): void {
    for (const connection of this.open.values()) {
      connection.close()
      connection.destroy()
    }
  }

  private readonly forget = ({ session }: Connection) => void this.open.delete(session)
}
