import { isIP } from 'node:net'
import type { ConnectionOptions } from 'node:tls'
import type { Cluster, Redis, RedisOptions } from 'ioredis'

interface OriginOf<Kind, Template> {
  readonly kind: Kind
  /** For events: an address, or the name of a Sentinel group. */
  readonly name: string
  readonly keyPrefix: string
  /** An engine in this process, which cannot crash while its callers live. */
  readonly isInProcess?: boolean
  /** An ioredis client to duplicate, asked for at each dial so that its credentials are today's. It sends nothing. */
  template(): Template | Promise<Template>
  /** Frees what was made for the target, once the connections have ended. */
  release?(): void
}

export type ServerOrigin = OriginOf<'server' | 'sentinel', Redis>
export type ClusterOrigin = OriginOf<'cluster', Cluster>

/** A target of any form, as the client needs it. */
export type Origin = ServerOrigin | ClusterOrigin

/** Node sends no SNI by itself, and some proxies route by it. An address is not allowed there. */
export function withServerName({ host, tls }: RedisOptions): Pick<RedisOptions, 'tls'> {
  if (!tls || !host || isIP(host) !== 0) return { tls }
  // A `rediss://` URL leaves `true` there, which spreads to nothing.
  const given = tls as ConnectionOptions
  return { tls: { ...given, servername: given.servername ?? host } }
}
