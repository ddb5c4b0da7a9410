import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BOTH, deferred, fakeRow, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const OWN = { ...BOTH, exclusive: true }
const FOR_EVER = { ttl: Infinity, tags: 't' }
const limitedTo = (policy) => ({ ...BOTH, config: { maxmemory: '1gb', 'maxmemory-policy': policy } })

async function restart(world, ...apps) {
  await world.restart({ keepData: 'saved' })
  for (const app of apps)
    await world.until(() =>
      app.ready().then(
        () => true,
        () => false,
      ),
    )
}

/** Leaves the server so many bytes more than it uses. */
async function leaveRoom({ redis }, bytes) {
  const used = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))[1])
  await redis.config('SET', 'maxmemory', used + bytes)
}

for (const [name, write] of Object.entries({
  update: (cache) => cache.update('k', () => {}, NO_DELAY),
  invalidateTag: (cache) => cache.invalidateTag('t', NO_DELAY),
})) {
  contract(`what ${name} ended does not come back with an older snapshot`, OWN, async (world) => {
    const first = await world.connect()
    const page = (app, value) =>
      app.cacheAside('page', () => app.cacheAside('k', () => value, FOR_EVER), FOR_EVER)
    await page(first, 'old')
    await world.save()
    await write(first.cache)
    await first.close()
    await restart(world)
    const later = await world.connect()
    expect(await world.keys()).toContain(`${world.prefix}cache:k`)
    expect(await page(later, 'new')).toBe('new')
    expect(await later.cacheAside('page', mustNotLoad, FOR_EVER)).toBe('new')
  })
}

contract('a lease that comes back with an older snapshot stores nothing', OWN, async (world) => {
  const app = await world.connect()
  app.on('outage', () => {})
  const slow = fakeRow('old').slowLoad()
  const early = app.cacheAside('k', slow.load, TTL)
  await slow.started
  await world.save()
  await app.cache.invalidate('k', NO_DELAY)
  await restart(world, app)
  const late = app.cacheAside('k', () => 'new', TTL)
  slow.finish()
  expect([await early, await late, await app.cacheAside('k', mustNotLoad, TTL)]).toEqual([
    'old',
    'new',
    'new',
  ])
})

contract(
  'what is loaded just after a restart ends with the marks that it lost',
  { virtual: true, exclusive: true },
  async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    reader.on('outage', () => {})
    await world.save()
    void writer.cache.update('k', () => (writer.kill(), new Promise(() => {})))
    await world.sleep(10)
    await restart(world, reader)
    await reader.cacheAside('k', () => 'before the commit', FOR_EVER)
    await world.sleep('11s')
    expect(await reader.cacheAside('k', () => 'new', FOR_EVER)).toBe('new')
    expect(await world.redis.pttl(`${world.prefix}cache:k`)).toBe(-1)
  },
)

contract('under volatile-lru, fills do not evict a write mark', limitedTo('volatile-lru'), async (world) => {
  const [reader, writer] = [await world.connect(), await world.connect()]
  await leaveRoom(world, 1_000_000)
  const row = fakeRow()
  async function write() {
    for (const key of times(100, String)) await reader.cacheAside(key, () => 'x'.repeat(50_000), TTL)
    expect((await world.keys()).length).toBeLessThan(50)
    await reader.cacheAside('k', row.load, TTL)
    row.value = 'v2'
    return reader.cacheAside('k', row.load, TTL)
  }
  expect(await writer.cache.update('k', write, NO_DELAY)).toBe('v2')
  expect((await world.keys()).filter((key) => key.includes(':state:'))).toEqual([])
})

contract(
  "under volatile-lru, the next miss sweeps a dead writer's mark",
  { ...limitedTo('volatile-lru'), virtual: true },
  async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    void writer.cache.update('k', () => (writer.kill(), new Promise(() => {})))
    await world.sleep('12s')
    await reader.cacheAside('k', () => 'stored', TTL)
    expect(await world.keys()).toEqual([`${world.prefix}cache:k`])
  },
)

contract('whichever key is lost during a write, no read after it is stale', BOTH, async (world) => {
  const { cacheAside, cache } = await world.connect()
  const row = fakeRow(0)
  const options = { ...TTL, tags: 't', version: 1 }
  const read = () => cacheAside('page', () => cacheAside('k', row.load, options), TTL)
  let losses = 0
  for (const [keys, tags] of [
    ['k', []],
    [[], 't'],
  ]) {
    for (let index = 0, isOver = false; !isOver; index++) {
      await read()
      async function write() {
        const lost = (await world.keys()).concat(`${world.prefix}epoch:`)[index]
        isOver = lost === undefined
        if (lost) losses += await world.redis.del(lost)
        await read()
        row.value++
      }
      await cache.update(keys, write, { ...NO_DELAY, tags })
      expect(await read()).toBe(row.value)
    }
  }
  // Four keys in each kind of write, and the record of the epoch.
  expect(losses).toBeGreaterThanOrEqual(9)
})

contract('a write puts back a mark that was evicted', { virtual: true }, async (world) => {
  const { cacheAside, cache } = await world.connect()
  const commit = deferred()
  const writing = cache.update('k', () => commit.promise)
  await world.sleep(10)
  await world.redis.del(...(await world.keys()))
  await cacheAside('k', () => 'unmarked', TTL)
  await world.sleep('4s')
  for (const value of [1, 2]) expect(await cacheAside('k', () => value, TTL)).toBe(value)
  commit.resolve()
  await writing
})

contract('under noeviction, the cache leaves room for locks and limiters', OWN, async (world) => {
  const app = await world.connect()
  const warnings = []
  app.on('warning', ({ code }) => warnings.push(code))
  await leaveRoom(world, 4_000_000)
  const value = 'x'.repeat(20_000)
  for (const key of times(300, String))
    expect(await app.cacheAside(key, () => value, { ...TTL, tags: key })).toBe(value)
  expect(warnings).toEqual(['HOLDFAST_CACHE_FULL'])
  expect(await app.cacheAside('0', mustNotLoad, TTL)).toBe(value)
  expect(await world.redis.set('any other write', value)).toBe('OK')
  expect(await app.lock.withLock('order', () => 'held')).toBe('held')
  expect(app.stats().outage.count).toBe(0)
})
