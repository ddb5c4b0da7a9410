import { setTimeout as sleep } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { connect } from 'holdfast'
import { Redis } from 'ioredis'

setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

const TTL = { ttl: '10m' }
const CALLERS = 64
const ROW = { name: 'Kettle', price: 2900 }

const atOnce = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

function byCallers(count, call) {
  let next = 0
  return atOnce(CALLERS, async () => {
    while (next < count) await call(next++)
  })
}

function heapKib() {
  collectGarbage()
  return Math.round(process.memoryUsage().heapUsed / 1024)
}

/** Each runs a load of `count`, and awaits `atPeak` when it holds the most. */
const LOADS = {
  /** Each key is loaded with a tag, kept locally, counted by a limiter, and at last invalidated. */
  async keys({ cacheAside, cache, limiter }, count, atPeak) {
    const visits = limiter('visits', { limit: 10, per: '10m' })
    await byCallers(count, async (id) => {
      await cacheAside(`row:${id}`, () => ROW, { ...TTL, tags: 'rows', local: true })
      await visits.take(id)
    })
    await atPeak()
    await byCallers(count, (id) => cache.invalidate(`row:${id}`))
  },

  /** All miss one key, and share its load. */
  async 'cache waiters'({ cacheAside, ready }, count, atPeak) {
    const load = () =>
      ready()
        .then(atPeak)
        .then(() => ROW)
    await atOnce(count, () => cacheAside('cold', load, TTL))
  },

  /** All queue for one lock, and are served in turn. */
  async 'lock waiters'({ lock }, count, atPeak) {
    const hold = await lock.acquire('crowded')
    const served = atOnce(count, () => lock.withLock('crowded', () => {}))
    while ((await lock.inspect('crowded')).waiting < count) await sleep(100)
    await atPeak()
    await hold.release()
    await served
  },

  /** Hits and limiter decisions, all made in one tick. */
  async calls({ cacheAside, limiter }, count, atPeak) {
    const api = limiter('api', { limit: 1e6, per: '1s' })
    await cacheAside('hot', () => ROW, TTL)
    const answered = atOnce(count, (index) =>
      index % 2 ? api.take('all') : cacheAside('hot', () => ROW, TTL),
    )
    await atPeak()
    await answered
  },
}

/** Mostly hits and decisions. Every other call has a name that is never used again, so whatever is kept by name shows. */
function mixedCalls({ cacheAside, cache, lock, limiter }) {
  const api = limiter('api', { limit: 10, per: '1s' })
  const { signal } = new AbortController()
  const rare = [
    (id) => cacheAside(`row:${id}`, () => ROW, { ttl: '1s', tags: `tag:${id}`, signal }),
    (id) => cache.update(`row:${id}`, () => {}),
    (id) => lock.withLock(`job:${id}`, () => {}, { signal }),
    (id) => atOnce(2, () => lock.withLock(`job:${id}`, () => {}, { signal })),
  ]
  let operations = 0
  return () => {
    const id = operations++
    if (id % 50 < rare.length) return rare[id % 50](id)
    return id % 4 === 0 ? api.take(id) : cacheAside(`hot:${id % 100}`, () => ROW, TTL)
  }
}

export default ({ url }) => {
  const redis = new Redis(url)
  const field = async (section, name) =>
    Number(new RegExp(`^${name}:(.*)`, 'm').exec(await redis.info(section))[1])
  // The heap first, and at once: some peaks last only until the next tick.
  const memoryKib = async () => heapKib() + (await field('memory', 'used_memory_dataset')) / 1024

  async function cpuMs() {
    const { user, system } = process.cpuUsage()
    return (
      (user + system) / 1000 +
      1000 * ((await field('cpu', 'used_cpu_user')) + (await field('cpu', 'used_cpu_sys')))
    )
  }

  async function fresh(use) {
    await redis.flushall()
    const holdfast = connect(url)
    await holdfast.ready()
    // What the last instance held goes only once its sockets have closed, and in more than one collection.
    await sleep(50)
    collectGarbage()
    return use(holdfast).finally(holdfast.close)
  }

  let call
  return {
    measure: (load, count) =>
      fresh(async (holdfast) => {
        const baseKib = await memoryKib()
        let [kib, weighingMs] = [0, 0]
        const startMs = await cpuMs()
        await LOADS[load](holdfast, count, async () => {
          const before = process.cpuUsage()
          const weighing = memoryKib()
          const { user, system } = process.cpuUsage(before)
          weighingMs = (user + system) / 1000
          kib = (await weighing) - baseKib
        })
        return { kib, ms: (await cpuMs()) - startMs - weighingMs }
      }),

    /** On one instance, which lives on from call to call. */
    async heapAfter(operations) {
      call ??= mixedCalls(connect(url))
      await byCallers(operations, call)
      return heapKib()
    },
  }
}
