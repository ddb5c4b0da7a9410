import { connect } from 'holdfast'
import * as peers from '../peers/index.js'

const TTL_MS = 600_000

const peerClient = (url) => new peers.Redis(url).on('error', () => {})

export async function holdfastOn(url) {
  const holdfast = connect(url)
  holdfast.on('outage', () => {})
  await holdfast.ready()
  return holdfast
}

async function holdfastCache(url, options) {
  const { cacheAside, cache } = await holdfastOn(url)
  return { read: (key, load) => cacheAside(key, load, options), invalidate: cache.invalidate }
}

function bentoCache(store) {
  const bento = new peers.BentoCache({ default: 'only', stores: { only: store } })
  return {
    read: (key, factory) => bento.getOrSet({ key, factory, ttl: TTL_MS }),
    invalidate: (key) => bento.delete({ key }),
  }
}

const bentoRedis = (url) => peers.redisDriver({ connection: peerClient(url) })

function storeOfExpressRateLimit(url) {
  const client = peerClient(url)
  return new peers.RedisStore({ sendCommand: (...command) => client.call(...command) })
}

/** Each library, on its defaults, behind the same few calls. A limiter's `take` gives whether it allowed. */
export const CONTENDERS = {
  cache: {
    holdfast: (url) => holdfastCache(url, { ttl: '10m' }),
    'cache-manager'(url) {
      const cache = peers.createCache({ stores: [new peers.Keyv({ store: new peers.KeyvRedis(url) })] })
      return { read: (key, load) => cache.wrap(key, load, TTL_MS), invalidate: (key) => cache.del(key) }
    },
    bentocache: (url) => bentoCache(peers.bentostore().useL2Layer(bentoRedis(url))),
  },

  local: {
    holdfast: (url) => holdfastCache(url, { ttl: '10m', local: '10m' }),
    bentocache(url) {
      const { hostname: host, port } = new URL(url)
      const bus = peers.redisBusDriver({ connection: { host, port: Number(port) } })
      return bentoCache(
        peers.bentostore().useL1Layer(peers.memoryDriver()).useL2Layer(bentoRedis(url)).useBus(bus),
      )
    },
  },

  limiter: {
    async holdfast(url, { limit, perMs }) {
      const limiter = (await holdfastOn(url)).limiter('bench', { limit, per: perMs })
      return { take: async (key) => (await limiter.take(key)).allowed }
    },
    'rate-limiter-flexible'(url, { limit, perMs }) {
      const limiter = new peers.RateLimiterRedis({
        storeClient: peerClient(url),
        points: limit,
        duration: perMs / 1000,
      })
      async function take(key) {
        try {
          return Boolean(await limiter.consume(key))
        } catch (refusal) {
          if (refusal instanceof Error) throw refusal
          return false
        }
      }
      return { take }
    },
    async 'rate-limit-redis'(url, { limit, perMs }) {
      const store = storeOfExpressRateLimit(url)
      await store.init({ windowMs: perMs })
      return { take: async (key) => (await store.increment(key)).totalHits <= limit }
    },
  },
}
