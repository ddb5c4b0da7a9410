import { Redis, type Cluster } from 'ioredis'
import { badArgument } from '../base/arguments.js'
import { HoldfastError } from '../base/errors.js'
import { nodeRedisOrigin, type NodeRedisClient } from './node-redis.js'
import type { Origin, ServerOrigin } from './origin.js'
import type { ClientOptions, UrlOptions } from './settings.js'

/** An ioredis 5 or 6 `Redis` or `Cluster`. Typed by shape, so that one from another installed copy fits. */
export interface IoredisClient {
  readonly isCluster: boolean
  readonly options: object
  duplicate(): unknown
}

/** `'memory://'`, `'memory://name'`, a `redis://` or `rediss://` URL, or an ioredis or node-redis client. */
export type Target = string | IoredisClient | NodeRedisClient

const TAKES =
  "'memory://', a redis:// or rediss:// URL with a host, or a client of ioredis or node-redis from version 5 on (a node-redis sentinel from 6 on)"

const ENCODE_CREDENTIALS = 'A password with #, /, ? or % in it needs encodeURIComponent'

/** Set on the `Connector` of a client that reaches an engine in this process. */
const IN_PROCESS = Symbol.for('holdfast.inProcess')

// The text is not quoted back, since it may hold a password.
function badUrl(problem: string): HoldfastError {
  return new HoldfastError('BAD_ARGUMENT', `target must be ${TAKES}; got a string that ${problem}`)
}

export function parseUrl(text: string): Redis {
  if (!URL.canParse(text)) throw badUrl(`is not a URL. ${ENCODE_CREDENTIALS}`)
  const url = new URL(text)
  if (url.protocol !== 'redis:' && url.protocol !== 'rediss:') throw badUrl('has another scheme')
  // ioredis would dial localhost.
  if (url.hostname === '') throw badUrl('has no host')
  if (!/^\/?\d*$/.test(url.pathname)) throw badUrl('has a path other than a database number')
  try {
    // The normalised form: ioredis turns TLS on only for a scheme in lower case.
    return new Redis(url.href, { lazyConnect: true })
  } catch (error) {
    throw error instanceof URIError ? badUrl(`has a stray %. ${ENCODE_CREDENTIALS}`) : error
  }
}

/** Leaves out what is undefined, such as an unset variable: it must not take away the URL's TLS or password. */
function checkUrlOptions(options: unknown): UrlOptions {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw badArgument('redis', "an object of ioredis's options, or a function that gives one", options)
  }
  if ('keyPrefix' in options)
    throw badArgument('redis.keyPrefix', 'left out, and made part of prefix', options.keyPrefix)
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined))
}

function urlOrigin(url: string, redis: ClientOptions['redis'] = {}): ServerOrigin {
  const parsed = parseUrl(url)
  if (typeof redis !== 'function') checkUrlOptions(redis)
  return {
    ...ioredisOrigin(parsed),
    async template() {
      const options = checkUrlOptions(typeof redis === 'function' ? await redis() : redis)
      return parsed.duplicate({ ...options, lazyConnect: true })
    },
  }
}

export function ioredisOrigin(client: Redis): ServerOrigin {
  const { sentinels, name, path, host, port, keyPrefix = '', Connector } = client.options
  return {
    kind: sentinels ? 'sentinel' : 'server',
    name: sentinels ? name! : (path ?? `${host}:${port}`),
    keyPrefix: String(keyPrefix),
    isInProcess: Connector !== undefined && IN_PROCESS in Connector,
    template: () => client,
  }
}

export function originOf(target: unknown, redis: ClientOptions['redis']): Origin {
  if (typeof target === 'string' && target !== '') return urlOrigin(target, redis)
  const client = target as Partial<IoredisClient> | null | undefined
  if (typeof client?.duplicate !== 'function') throw badArgument('target', TAKES, target)
  if (redis !== undefined)
    throw badArgument('redis', 'left out for a client, which has options of its own', redis)
  if (client.isCluster === false) return ioredisOrigin(client as Redis)
  if (client.isCluster === true) {
    const cluster = client as Cluster
    // A Cluster copies `redisOptions.keyPrefix` to here.
    return {
      kind: 'cluster',
      name: 'cluster',
      keyPrefix: String(cluster.options.keyPrefix ?? ''),
      template: () => cluster,
    }
  }
  const origin = nodeRedisOrigin(client as NodeRedisClient)
  if (origin === undefined) throw badArgument('target', TAKES, target)
  return origin
}
