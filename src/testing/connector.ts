import type { Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { AbstractConnector, type RedisOptions } from 'ioredis'
import type { Route } from './network.js'

const DISCONNECT_TIMEOUT_MS = 2000

/** Options that send every connection of an ioredis client, and of its duplicates, along `route`. */
export function routedOptions(
  dial: (options: RedisOptions) => Duplex,
  route: Route,
): Pick<RedisOptions, 'Connector' | 'retryStrategy'> {
  class Connector extends AbstractConnector {
    private readonly options: RedisOptions

    constructor(options: unknown) {
      super(DISCONNECT_TIMEOUT_MS)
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
  }
  // ioredis 6 draws its pauses between attempts from Math.random, which no seed reaches.
  return { Connector, retryStrategy: (attempt) => Math.min(attempt * 50, 2000) }
}
