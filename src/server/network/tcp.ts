import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import type { Address, Link, LinkEvents, Network } from './network.js'

const HIGH_WATER_MARK = 64 * 1024

export class SocketLink implements Link {
  private events: LinkEvents | undefined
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
    this.socket.on('data', (chunk: Buffer) => this.events?.data(chunk))
    this.socket.on('drain', () => this.events?.drain?.())
    this.socket.on('close', () => this.events?.close(this.failure))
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
}

export const tcpNetwork: Network = {
  async listen({ host, port }, accept) {
    const server = createServer({ noDelay: true, highWaterMark: HIGH_WATER_MARK }, (socket) =>
      accept(new SocketLink(socket)),
    )
    // As in Redis, an IPv6 address serves IPv6 alone, so that `bind * ::*` can take both.
    await once(server.listen({ host, port, ipv6Only: true }), 'listening')
    // A failed accept, such as one past the limit on open files, concerns only that client.
    server.on('error', () => {})
    const bound = server.address() as AddressInfo
    return { host: bound.address, port: bound.port, close: () => void server.close() }
  },

  dial: (address) => new SocketLink(connect({ ...address, noDelay: true }), address),
}
