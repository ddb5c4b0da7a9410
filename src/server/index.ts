import type { Duplex } from 'node:stream'
import { Redis, type RedisOptions } from 'ioredis'
import { badArgument, requireName, requireOptions } from '../base/arguments.js'
import { HoldfastError } from '../base/errors.js'
import { requirepass } from '../engine/settings/general.js'
import { streamConnector } from './client.js'
import { toText } from './config/directive.js'
import { type EngineConfig, startServer } from './embedded.js'
import { formatAddress } from './network/network.js'
import type { Server } from './server.js'
import { bind, port } from './settings.js'
import { certFile, tlsPort } from './tls/settings.js'

export type { EngineConfig }

export interface ListenOptions {
  /** Default: the `port` or `tls-port` directive, or else a free port. */
  port?: number
  /** Default: the `bind` directive, or else `'127.0.0.1'`. Any but a loopback address needs a password. */
  host?: string
  /** Whether clients speak TLS, as the `tls-*` directives set it up. Default: whether `tls-cert-file` is set. */
  tls?: boolean
}

export interface ListenAddress {
  host: string
  port: number
  /** Such as `redis://127.0.0.1:40123`, or `rediss://…` with TLS. It holds no password. */
  url: string
}

/** A Redis-compatible engine inside this process. While it is idle and has no port, it keeps no process alive. */
export interface EmbeddedEngine extends AsyncDisposable {
  /**
   * A real ioredis client, connected with no port, and with the engine's password unless `options` give one.
   *
   * @example await engine.client().set('greeting', 'hello')
   */
  client(options?: Omit<RedisOptions, 'replyMapping'>): Redis
  /** A connection with no port that speaks RESP, for any client that takes a stream. */
  openStream(): Duplex
  /**
   * Serves over TCP as well.
   *
   * @example const { url } = await engine.listen()
   */
  listen(options?: ListenOptions): Promise<ListenAddress>
  /** Saves what the settings ask for, then ends every connection. Rejects, and goes on, if the save fails. */
  close(): Promise<void>
}

/**
 * Starts an engine. It takes Redis's directives, and writes files only if it is given a `dir`.
 *
 * @example
 * const engine = await createEngine({ maxmemory: '64mb' })
 * await engine.client().set('greeting', 'hello')
 * await engine.close()
 */
export async function createEngine(config?: EngineConfig): Promise<EmbeddedEngine> {
  const server = await startServer(config)
  const close = () => server.shutdown({ now: true })
  return {
    client: (options) => openClient(server, options),
    openStream: () => server.openStream(),
    listen: (options) => listen(server, options),
    close,
    [Symbol.asyncDispose]: close,
  }
}

const backOff = (attempt: number) => Math.min(attempt * 50, 2000)

function openClient(server: Server, options?: Omit<RedisOptions, 'replyMapping'>): Redis {
  if (server.isClosed) throw new HoldfastError('CLOSED', 'The engine is closed')
  const retryStrategy = options?.retryStrategy === undefined ? backOff : options.retryStrategy
  return new Redis({
    password: toText(server.settings.get(requirepass)) || undefined,
    ...options,
    // A closed engine never comes back, so its clients and their duplicates end with it.
    retryStrategy: (attempt) => (server.isClosed ? null : retryStrategy?.(attempt)),
    Connector: streamConnector(() => server.openStream()),
  })
}

async function listen(server: Server, options: ListenOptions = {}): Promise<ListenAddress> {
  requireOptions('options', options, ['port', 'host', 'tls'])
  const { tls = server.settings.get(certFile) !== '' } = options
  if (typeof tls !== 'boolean') throw badArgument('tls', 'true or false', tls)
  const wanted = options.port ?? (server.listensFor({ tls }) ? 0 : server.settings.get(tls ? tlsPort : port))
  if (!Number.isInteger(wanted) || wanted < 0 || wanted > 65_535) {
    throw badArgument('port', 'a whole number from 0 to 65535', wanted)
  }
  const hosts = options.host === undefined ? server.settings.get(bind) : [requireName('host', options.host)]
  const address = (await server.listen({ hosts, port: wanted, tls }))[0]!
  return { ...address, url: `${tls ? 'rediss' : 'redis'}://${formatAddress(address)}` }
}
