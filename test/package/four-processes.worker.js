import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'holdfast'
import { Redis } from 'ioredis'

const times = (count, act) => Promise.all(Array.from({ length: count }, act))

export default async function start({ url }) {
  // The deadline is long because a busy test machine must not pass for an outage.
  const { cacheAside, lock, limiter, ready } = connect(url, { timeout: '10s' })
  const redis = new Redis(url)
  await ready()

  async function load() {
    await sleep(100)
    return { loadNumber: await redis.incr('loads') }
  }

  async function increment() {
    const next = Number(await redis.get('counter')) + 1
    await redis.set('counter', next)
  }

  return {
    read: (count) => times(count, () => cacheAside('cold', load, { ttl: '1m' })),
    increment: (count) => times(count, () => lock.withLock('counter', increment)),
    async take(count) {
      const api = limiter('api', { limit: 100, per: '1d' })
      return times(count, async () => (await api.take('everyone')).allowed)
    },
  }
}
