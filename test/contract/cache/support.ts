/** A promise with its ends exposed. */
export function deferred() {
  const ends = {}
  const promise = new Promise((resolve, reject) => Object.assign(ends, { resolve, reject }))
  return { promise, ...ends }
}

/** One row of a database, which counts its reads. */
export function fakeRow(value = 'v1') {
  const row = {
    value,
    loads: 0,
    load: async () => (row.loads++, row.value),
    /** A load that reads the row when it starts, and returns only on `finish()`. */
    slowLoad() {
      const [started, finished] = [deferred(), deferred()]
      async function load() {
        const seen = await row.load()
        started.resolve()
        await finished.promise
        return seen
      }
      return { load, started: started.promise, finish: finished.resolve, fail: finished.reject }
    },
  }
  return row
}

export const TTL = { ttl: '1m' }
/** For a test that shows nothing more on a cluster or behind sentinels. */
export const BOTH = { only: ['engine', 'redis'] }
export const NO_DELAY = { delay: 0 }

export const failing = () => Promise.reject(new Error('the database is down'))

export function mustNotLoad() {
  throw new Error('The value should have been cached')
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))

/** Resolves when the app has had `count` misses, and so has joined whatever load there is. */
export const missed = (world, app, count) => world.until(() => app.stats()['cache:miss'].count >= count)

/** Reads until the value comes from the local tier, which takes a subscription to stand. */
export function warmLocal(world, app, key, load, options) {
  let isLocal = false
  const stop = app.on('cache:hit', (hit) => (isLocal ||= hit.tier === 'local' && hit.key === key))
  return world.until(async () => (await app.cacheAside(key, load, options), isLocal)).finally(stop)
}
