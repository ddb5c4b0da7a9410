import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net'
import type { Address, Link, LinkEvents, Listener, Network } from './network.js'

export const SERVER_OPTIONS = { noDelay: true, allowHalfOpen: true, highWaterMark: 64 * 1024 }

export class SocketLink implements Link {
  protected events: LinkEvents | undefined
  private failure: Error | undefined

  constructor(
    private readonly socket: Socket,
    readonly remote: Address = { host: socket.remoteAddress ?? '', port: socket.remotePort ?? 0 },
  ) {
    socket.on('error', (error) => (this.failure = error))
  }

  get local(): Address {
    return { host: this.socket.localAddress ?? '', port: this.socket.localPort ?? 0 }
  }

  get unsent(): number {
    return this.socket.writableLength
  }

  attach(events: LinkEvents): void {
    const isFirst = this.events === undefined
    this.events = events
    if (!isFirst) return
    this.socket.on('data', (chunk: Buffer) => this.receive(chunk))
    this.socket.on('drain', () => this.events?.drain?.())
    this.socket.on('end', () => {
      this.finishInput()
      if (this.events?.inputEnded) this.events.inputEnded()
      else this.end()
    })
    this.socket.on('close', () => {
      this.finishInput()
      this.events?.close(this.failure)
    })
  }

  write(bytes: string | Buffer): boolean {
    // Given a string, Node copies it straight into the system call, with no Buffer in between.
    return !this.socket.writable || this.socket.write(bytes, 'latin1')
  }

  pause(): void {
    this.socket.pause()
  }

  resume(): void {
    this.socket.resume()
  }

  end(): void {
    this.socket.destroySoon()
  }

  destroy(): void {
    this.socket.destroy()
  }

  probeAfter(seconds: number): void {
    this.socket.setKeepAlive(seconds > 0, seconds * 1000)
  }

  protected receive(chunk: Buffer): void {
    this.events?.data(chunk)
  }

  /** Hands over any input that `receive` kept back. */
  protected finishInput(): void {}
}

/**
 * Serves and sends at the end of the event loop's turn. Most of a reply's cost is waking its reader, and a burst of
 * replies wakes a reader once. Commands that run in a burst find the processor's caches warm, and share one fsync.
 */
class GatheringLink extends SocketLink {
  private static due: GatheringLink[] = []
  private isDue = false
  private input: Buffer | undefined
  private gathered = ''

  private static readonly finishTurn = (): void => {
    const links = GatheringLink.due
    for (const link of links) link.finishInput()
    GatheringLink.due = []
    for (const link of links) {
      link.isDue = false
      link.send()
    }
  }

  override get unsent(): number {
    return super.unsent + this.gathered.length
  }

  override write(bytes: string | Buffer): boolean {
    if (typeof bytes !== 'string' || this.unsent + bytes.length >= SERVER_OPTIONS.highWaterMark) {
      this.send()
      return super.write(bytes)
    }
    this.markDue()
    this.gathered += bytes
    return true
  }

  override end(): void {
    this.send()
    super.end()
  }

  override destroy(): void {
    this.input = undefined
    this.send()
    super.destroy()
  }

  protected override receive(chunk: Buffer): void {
    this.finishInput()
    this.input = chunk
    this.markDue()
  }

  protected override finishInput(): void {
    const { input } = this
    this.input = undefined
    if (input) super.receive(input)
  }

  private markDue(): void {
    if (!this.isDue && GatheringLink.due.push(this) === 1) setImmediate(GatheringLink.finishTurn)
    this.isDue = true
  }

  private send(): void {
    const { gathered } = this
    if (gathered === '') return
    this.gathered = ''
    if (this.events?.maySend?.() !== false) super.write(gathered)
  }
}

export async function listenOn(server: Server, { host, port }: Address): Promise<Listener> {
  // As in Redis, an IPv6 address serves IPv6 alone, so that `bind * ::*` can take both.
  await once(server.listen({ host, port, ipv6Only: true }), 'listening')
  // A failed accept, such as one past the limit on open files, concerns only that client.
  server.on('error', () => {})
  const bound = server.address() as AddressInfo
  return { host: bound.address, port: bound.port, close: () => void server.close() }
}

function networkOf(AcceptedLink: typeof SocketLink): Network {
  const adopt = (socket: Socket) => new AcceptedLink(socket)
  return {
    listen: (address, accept) =>
      listenOn(
        createServer(SERVER_OPTIONS, (socket) => accept(adopt(socket))),
        address,
      ),
    dial: (address) => new SocketLink(connect({ ...address, noDelay: true }), address),
    adopt,
  }
}

export const tcpNetwork = networkOf(SocketLink)

/** Faster with many clients. It needs `setImmediate`, so it is for a process in which no test fakes the timers. */
export const gatheringTcpNetwork = networkOf(GatheringLink)
