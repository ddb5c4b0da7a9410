import type { ConnectionOptions } from 'node:tls'
import { Cluster, Redis, type NatMap, type RedisOptions } from 'ioredis'
import { withServerName, type Origin } from './origin.js'
import { AS_NAMED } from './topology/cluster-directory.js'

/** What node-redis 5 or 6's `createClient`, `createCluster` or `createSentinel` gives. Typed by shape: it is no dependency. */
export interface NodeRedisClient {
  readonly isOpen: boolean
  duplicate(): unknown
}

interface Credentials {
  username?: string
  password?: string
}

type CredentialsProvider =
  | { type: 'async-credentials-provider'; credentials(): Promise<Credentials> }
  | {
      type: 'streaming-credentials-provider'
      subscribe(listener: object): Promise<[Credentials, { dispose(): void }]>
    }

interface NodeOptions extends Credentials {
  url?: string
  socket?: ConnectionOptions & { tls?: boolean; family?: number }
  credentialsProvider?: CredentialsProvider
  database?: number
  name?: string
}

interface Options extends NodeOptions {
  keyPrefix?: string | Buffer
  nodeAddressMap?: NatMap
  rootNodes?: NodeOptions[]
  defaults?: NodeOptions
  sentinelRootNodes?: { host: string; port: number }[]
  nodeClientOptions?: NodeOptions
  sentinelClientOptions?: NodeOptions
}

/**
 * A sentinel keeps its options private, but `duplicate` hands them to the constructor of whatever it is called on. That
 * works for all three kinds.
 */
function optionsOf(client: NodeRedisClient & { _self: unknown }): Options {
  function constructor(options: Options) {
    return options
  }
  const receiver = Object.assign(Object.create({ constructor }) as object, { _self: client._self })
  return client.duplicate.call(receiver) as Options
}

async function credentialsOf({
  credentialsProvider: provider,
  username,
  password,
}: NodeOptions): Promise<Credentials> {
  if (provider === undefined) return { username, password }
  if (provider.type === 'async-credentials-provider') return provider.credentials()
  const [credentials, subscription] = await provider.subscribe({ onNext() {}, onError() {} })
  subscription.dispose()
  return credentials
}

/** In ioredis's words, with nothing undefined, so that the result can be laid over another. */
function translate(options: NodeOptions, { username, password }: Credentials = {}): RedisOptions {
  const { tls: usesTls, host, port, path, family, ...tls } = options.socket ?? {}
  const given = {
    host,
    port,
    path,
    family,
    username,
    password,
    db: options.database,
    connectionName: options.name,
  }
  const { options: parsed } = options.url?.startsWith('redis')
    ? new Redis(options.url, { lazyConnect: true })
    : {}
  const ofUrl = {
    host: parsed?.host,
    port: parsed?.port,
    username: parsed?.username,
    password: parsed?.password,
  }
  const entries = [
    ...Object.entries(ofUrl),
    ...Object.entries(given),
    ['tls', (usesTls ?? parsed?.tls) && tls],
  ]
  return Object.fromEntries(entries.filter(([, value]) => value)) as RedisOptions
}

const translateNow = async (options: NodeOptions = {}) => translate(options, await credentialsOf(options))

export function nodeRedisOrigin(client: NodeRedisClient): Origin | undefined {
  if (!('_self' in client)) return undefined
  const options = optionsOf(client)
  const { rootNodes, sentinelRootNodes: sentinels, nodeAddressMap: natMap } = options
  const keyPrefix = String(options.keyPrefix ?? '')

  if (rootNodes) {
    const template = async () => {
      const redisOptions = await translateNow(options.defaults)
      const roots = (await Promise.all(rootNodes.map(translateNow))).map((root) => {
        const tls = (root.tls ?? redisOptions.tls) && {
          ...(redisOptions.tls as object),
          ...(root.tls as object),
        }
        return { ...root, ...withServerName({ host: root.host, tls }) }
      })
      // As node-redis does. An address would not match the certificate.
      return new Cluster(roots, { ...AS_NAMED, redisOptions, natMap, lazyConnect: true })
    }
    return { kind: 'cluster', name: 'cluster', keyPrefix, template }
  }

  if (sentinels) {
    const template = async () => {
      const node = await translateNow(options.nodeClientOptions)
      const { username, password, tls } = await translateNow(options.sentinelClientOptions)
      const toSentinels = {
        sentinelUsername: username,
        sentinelPassword: password,
        sentinelTLS: tls as ConnectionOptions,
      }
      const enableTLSForSentinelMode = node.tls !== undefined
      return new Redis({
        ...node,
        ...toSentinels,
        enableTLSForSentinelMode,
        name: options.name,
        sentinels,
        natMap,
        lazyConnect: true,
      })
    }
    return { kind: 'sentinel', name: options.name!, keyPrefix, template }
  }

  const { path, host = 'localhost', port = 6379 } = translate(options)
  const template = async () => new Redis({ ...(await translateNow(options)), lazyConnect: true })
  return { kind: 'server', name: path ?? `${host}:${port}`, keyPrefix, template }
}
