import { Cluster, Redis } from 'ioredis'
import { onTestFinished } from 'vitest'
import { connect } from '../../src/index.js'
import { waitFor } from '../support/ask.js'
import { startBundledClusterOverTcp } from '../support/bundled-cluster.js'
import { startBundledSentinelGroup } from '../support/bundled-sentinel.js'
import { has } from '../support/programs.js'
import { startCluster } from '../support/redis-cluster.js'
import { startSentinelGroup } from '../support/sentinel-group.js'

export const TTL = { ttl: '10m' }

const IMPLEMENTATIONS = [
  { name: 'Redis', startCluster, startSentinelGroup, runs: has('redis-server') },
  {
    name: 'Holdfast',
    startCluster: startBundledClusterOverTcp,
    startSentinelGroup: startBundledSentinelGroup,
    runs: true,
  },
]

/** Each kind of server that can form a Sentinel group or a cluster on this machine. */
export const SERVERS = IMPLEMENTATIONS.filter(({ runs }) => runs)

export const sentinelClient = ({ name, sentinels }) => new Redis({ name, sentinels, lazyConnect: true })
export const clusterClient = ({ seeds }) => new Cluster(seeds, { lazyConnect: true })

/** An instance that ends with the test, with a list of its outage and recovery events. */
export async function openApp(target, options = {}, finished = onTestFinished) {
  const app = connect(target, options)
  finished(() => app.close({ timeout: 0 }))
  // The servers of other tests start meanwhile, some in this process, and can outlast `timeout`.
  await waitFor('a connection', async () => (await codeOf(app.ready())) !== 'UNAVAILABLE')
  await app.ready()
  const events = []
  for (const name of ['outage', 'recovery']) app.on(name, () => events.push(name))
  return { ...app, events }
}

export const succeeds = (promise) => promise.then(() => true)

export const codeOf = (promise) =>
  promise.then(
    () => 'resolved',
    ({ code }) => code,
  )

/** Uses every pattern once, and throws unless each was served by Redis. With `onMiss`, a cache miss goes there instead. */
export async function useEveryPattern({ cacheAside, cache, lock, limiter, bloom }, name, onMiss?) {
  const options = { ...TTL, tags: name }
  await cache.update(name, () => {}, { delay: 0, tags: name })
  await cacheAside(name, () => 'stored', options)
  const read = await cacheAside(name, () => 'not from the cache', { ...options, staleIfError: '1m' })
  await lock.withLock([name, `${name}}b`], () => {})
  const { degraded } = await limiter('every', { limit: 1e6, per: '1m' }).take(name)
  const filter = bloom(name, { capacity: 100 })
  await filter.add(name)
  if (read !== 'stored') onMiss?.()
  const served = {
    cache: read === 'stored' || onMiss !== undefined,
    limiter: !degraded,
    bloom: await filter.has(name),
  }
  const unserved = Object.keys(served).filter((pattern) => !served[pattern])
  if (unserved.length > 0) throw new Error(`Not served by Redis: ${unserved}`)
}
