import type { EventEmitter } from 'node:events'
import { Redis, type Cluster } from 'ioredis'
import { badArgument } from '../base/arguments.js'
import { HoldfastError } from '../base/errors.js'

/** An ioredis 5 or 6 `Redis` or `Cluster`. Typed by shape, so that one from another installed copy fits. */
export interface IoredisClient extends Pick<EventEmitter, 'once' | 'removeListener'> {
  readonly isCluster: boolean
  readonly options: object
  duplicate(): unknown
}

/** `'memory://'`, `'memory://name'`, a `redis://` or `rediss://` URL, or an ioredis client. */
export type Target = string | IoredisClient

/** A target, as a client to duplicate. That client itself is never used for commands. */
export interface Origin {
  readonly template: Redis | Cluster
  /** Frees what was made for the target, once the connections have ended. */
  release?(): void
}

const TAKES = "'memory://', a redis:// or rediss:// URL with a host, or an ioredis client"

const ENCODE_CREDENTIALS = 'A password with #, /, ? or % in it needs encodeURIComponent'

// The text is not quoted back, since it may hold a password.
function badUrl(problem: string): HoldfastError {
  return new HoldfastError('BAD_ARGUMENT', `target must be ${TAKES}; got a string that ${problem}`)
}

function fromUrl(text: string): Redis {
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

export function originOf(target: unknown): Origin {
  if (typeof target === 'string' && target !== '') return { template: fromUrl(target) }
  const client = target as Partial<IoredisClient> | null | undefined
  if (typeof client?.duplicate !== 'function' || typeof client.isCluster !== 'boolean') {
    throw badArgument('target', TAKES, target)
  }
  return { template: client as Redis | Cluster }
}
