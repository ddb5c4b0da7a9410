import { Cluster, type Redis } from 'ioredis'
import { parseInfo } from '../base/info-text.js'
import { classify } from '../client/failures.js'
import { withServerName } from '../client/origin.js'
import { parseUrl } from '../client/target.js'
import { connect, type ConnectOptions, type Holdfast } from '../connect.js'

const ONE_TRY = { lazyConnect: true, retryStrategy: null, commandTimeout: 5000 }

/** ioredis rejects with "Connection is closed", and gives the reason only in an event. */
async function dial<Target extends Redis | Cluster>(client: Target): Promise<Target> {
  let reason: unknown
  client.on('error', (error) => (reason ??= error))
  await client.connect().catch((error: unknown) => Promise.reject(classify(reason ?? error)))
  return client
}

/** A client of the server, or of the cluster that it is a node of. */
export async function open(url: string): Promise<Redis | Cluster> {
  const parsed = parseUrl(url)
  const redis = await dial(parsed.duplicate({ ...ONE_TRY, ...withServerName(parsed.options) }))
  let isCluster = true
  try {
    isCluster = parseInfo(await redis.info()).get('cluster_enabled') === '1'
  } finally {
    if (isCluster) redis.disconnect()
  }
  if (!isCluster) return redis
  const { host, port, username, password, tls } = redis.options
  const redisOptions = { username, password, tls, commandTimeout: ONE_TRY.commandTimeout }
  return dial(new Cluster([{ host, port }], { lazyConnect: true, clusterRetryStrategy: null, redisOptions }))
}

/** Names come from users, and must not steer the terminal. */
export const printable = (text: string) => text.replace(/\p{Cc}/gu, (control) => encodeURIComponent(control))

/** Whether Redis has forgotten is for the app to judge. Ending a `durable` app's epoch would empty its whole cache. */
export function connectAsOperator(client: Redis | Cluster, options: ConnectOptions): Holdfast {
  return connect(client, { ...options, durable: true })
}
