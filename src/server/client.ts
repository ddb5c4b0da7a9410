import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { AbstractConnector, type RedisOptions } from 'ioredis'

/** Tells the library that the server cannot crash while its callers live. */
const IN_PROCESS = Symbol.for('holdfast.inProcess')

/** An ioredis `Connector` that takes each of its connections from `open`, and never dials an address. */
export function streamConnector(
  open: () => Duplex | Promise<Duplex>,
): NonNullable<RedisOptions['Connector']> {
  return class StreamConnector extends AbstractConnector {
    static readonly [IN_PROCESS] = true

    constructor() {
      super(0)
    }

    async connect(): Promise<Socket> {
      this.connecting = true
      const stream = await open()
      if (!this.connecting) {
        stream.destroy()
        // ioredis knows this text, and reports no error for it.
        throw new Error('Connection is closed.')
      }
      return (this.stream = stream as Socket)
    }

    // The inherited method sets a timer, which would keep the process alive.
    override disconnect(): void {
      this.connecting = false
      this.stream?.end()
    }
  }
}
