import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { AbstractConnector, type RedisOptions } from 'ioredis'

/** Options that send every connection of an ioredis client, and of its duplicates, along `route`. */
export function routedOptions(
  dial: (options: RedisOptions) => Duplex,
  route: (server: Duplex) => Duplex,
): Pick<RedisOptions, 'Connector' | 'retryStrategy'> {
  class Connector extends AbstractConnector {
    private readonly options: RedisOptions

    constructor(options: unknown) {
      super((options as RedisOptions).disconnectTimeout ?? 0)
      this.options = options as RedisOptions
    }

    // A refusal is a destroyed stream, not a rejection: after one of those, ioredis never tries again.
    connect(): Promise<Socket> {
      const link = route(dial(this.options))
      this.firstError = link.errored ?? undefined
      link.on('error', (error) => (this.firstError ??= error))
      this.stream = link as unknown as Socket
      return Promise.resolve(this.stream)
    }

    // The inherited method sets a timer that only the stream's close clears, even if that is past.
    override disconnect(): void {
      if (!this.stream?.destroyed) super.disconnect()
    }
  }
  // ioredis 6 draws its pauses between attempts from Math.random, which no seed reaches.
  return { Connector, retryStrategy: (attempt) => Math.min(attempt * 50, 2000) }
}
