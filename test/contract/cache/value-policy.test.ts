import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BOTH, failing, fakeRow, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const VIRTUAL = { virtual: true }
const BY_SHOP = { ...TTL, tagsOf: () => ['shop'] }
const SLOW = { ttl: '1s', staleIfError: '1h', staleAfter: '200ms' }

contract("ttl may be the value's own, and 0 stores nothing", VIRTUAL, async (world) => {
  const { cacheAside, cache } = await world.connect()
  const options = { ttl: (life) => life, jitter: 0 }
  const leftOf = async (life, more?) => {
    const key = `token:${life}`
    expect(await cacheAside(key, () => life, { ...options, ...more })).toBe(life)
    return (await cache.inspect(key)).expiresInMs
  }
  expect(await Promise.all(['1h', 500, Infinity, 0, -5].map((life) => leftOf(life)))).toEqual([
    3_600_000,
    500,
    Infinity,
    undefined,
    undefined,
  ])
  expect(await leftOf(null, { nullTtl: '7s' })).toBe(7000)
  expect(await leftOf(undefined, { ttl: () => '1h' })).toBe(300_000)
  expect(await leftOf(100, { jitter: '1m' })).toBeGreaterThanOrEqual(50)
  await expect(leftOf('soon')).rejects.toThrow('what ttl returns must be')
  expect((await cache.inspect('token:soon')).reason).toBe('absent')
})

contract("tags last as long as a value's own ttl, and refreshAhead follows it", VIRTUAL, async (world) => {
  const { cacheAside } = await world.connect()
  const row = fakeRow()
  const options = { ttl: () => '1h', jitter: 0, tags: 'a', tagsOf: () => 'b', refreshAhead: 0.1 }
  await cacheAside('k', row.load, options)
  world.skip('53m')
  expect(await cacheAside('k', row.load, options)).toBe('v1')
  await world.sleep(10)
  expect(row.loads).toBe(1)
  world.skip('2m')
  row.value = 'v2'
  expect(await cacheAside('k', row.load, options)).toBe('v1')
  await world.until(async () => (await cacheAside('k', mustNotLoad, options)) === 'v2')
})

contract(
  'an entry is stored at its first load with the tags of its value, and ends with them',
  async (world) => {
    const { cacheAside, cache } = await world.connect()
    await world.sleep(200)
    const options = { ...TTL, tagsOf: ({ shop }) => [[`shop:${shop}`]] }
    const read = (shop, load = () => ({ shop })) => cacheAside(`product:${shop}`, load, options)
    await Promise.all([read(1), read(2)])
    await cache.invalidateTag('shop:1')
    expect(await read(2, mustNotLoad)).toEqual({ shop: 2 })
    expect(await read(1, () => ({ shop: 3 }))).toEqual({ shop: 3 })
  },
)

for (const [name, write] of Object.entries({
  'with a delay': (cache) => cache.invalidateTag('shop'),
  'with none': (cache) => cache.invalidateTag('shop', NO_DELAY),
  'by update': (cache) => cache.update([], () => {}, { tags: 'shop', ...NO_DELAY }),
})) {
  contract(`a value whose tag was written during its load ${name} is not stored`, async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    await world.sleep(50)
    const slow = fakeRow().slowLoad()
    const reading = reader.cacheAside('k', slow.load, BY_SHOP)
    await slow.started
    await write(writer.cache)
    await writer.cacheAside('other', () => 'pins the tag anew', { ...TTL, tags: 'shop' })
    slow.finish()
    expect(await reading).toBe('v1')
    expect(await writer.cacheAside('k', () => 'v2', BY_SHOP)).toBe('v2')
  })
}

for (const afterMs of [3000, 30_000]) {
  contract(`nor is it if the load goes on for ${afterMs} ms, but the next is`, VIRTUAL, async (world) => {
    const { cacheAside, cache } = await world.connect()
    await cacheAside('k', () => cache.invalidateTag('shop').then(() => world.sleep(afterMs)), BY_SHOP)
    await world.sleep(1000)
    expect(await cacheAside('k', () => world.sleep(afterMs).then(() => 'v2'), BY_SHOP)).toBe('v2')
    expect(await cacheAside('k', mustNotLoad, BY_SHOP)).toBe('v2')
  })
}

contract('what is loaded within the delay of such a tag ends with that delay', VIRTUAL, async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cache.invalidateTag('shop')
  await world.sleep(100)
  await cacheAside('k', () => 'lagging', BY_SHOP)
  expect(await cacheAside('k', mustNotLoad, BY_SHOP)).toBe('lagging')
  await world.sleep(901)
  expect(await cacheAside('k', () => 'v2', BY_SHOP)).toBe('v2')
})

const EVICTING = { ...BOTH, config: { maxmemory: '100mb', 'maxmemory-policy': 'volatile-lru' } }
contract('a write during the load counts although Redis has evicted its record', EVICTING, async (world) => {
  const { cacheAside, cache } = await world.connect()
  const slow = fakeRow().slowLoad()
  await world.redis.set('victim', 'x', 'EX', 100)
  await world.redis.config('SET', 'maxmemory', '1')
  await world.redis.set('pressure', 'x').catch(() => {})
  await world.until(async () => !(await world.redis.exists('victim')))
  await world.redis.config('SET', 'maxmemory', '100mb')

  const reading = cacheAside('k', slow.load, BY_SHOP)
  await slow.started
  await cache.invalidateTag('shop', NO_DELAY)
  expect(await world.redis.del(`${world.prefix}state:{${world.prefix}tag:shop}`)).toBe(1)
  slow.finish()
  await reading
  await world.sleep(50)
  expect(await cacheAside('k', () => 'v2', BY_SHOP)).toBe('v2')
  expect(await cacheAside('k', mustNotLoad, BY_SHOP)).toBe('v2')
})

contract('and although a restart has reset the count of evictions', EVICTING, async (world) => {
  const { cacheAside, cache } = await world.connect({ durable: true })
  const slow = fakeRow().slowLoad()
  const reading = cacheAside('k', slow.load, BY_SHOP)
  await slow.started
  await cache.invalidateTag('shop', NO_DELAY)
  expect(await world.redis.del(`${world.prefix}state:{${world.prefix}tag:shop}`)).toBe(1)
  await world.save()
  await world.restart({ keepData: 'saved' })
  await world.until(() =>
    cache.inspect('k').then(
      ({ load }) => load,
      () => false,
    ),
  )
  slow.finish()
  await reading
  expect(await cacheAside('k', () => 'v2', BY_SHOP)).toBe('v2')
})

contract('an entry that was stored without tagsOf is a miss for a read with it', VIRTUAL, async (world) => {
  const { cacheAside } = await world.connect()
  await cacheAside('k', () => 'untagged', TTL)
  expect(await cacheAside('k', () => 'tagged', BY_SHOP)).toBe('tagged')
  expect(await cacheAside('k', mustNotLoad, BY_SHOP)).toBe('tagged')
})

async function withExpired(world) {
  const app = await world.connect()
  await app.cacheAside('k', () => 'old', SLOW)
  await world.sleep('2s')
  return app
}

contract(
  'staleAfter serves the expired value in every process, and lets one load finish',
  VIRTUAL,
  async (world) => {
    const apps = [await withExpired(world), await world.connect()]
    const row = fakeRow('new')
    const slow = row.slowLoad()
    const startedAt = world.now()
    const values = await Promise.all(times(6, (index) => apps[index % 2].cacheAside('k', slow.load, SLOW)))
    expect([values, world.now() - startedAt]).toEqual([times(6, () => 'old'), 200])
    slow.finish()
    await world.sleep(10)
    expect([await apps[1].cacheAside('k', mustNotLoad, SLOW), row.loads]).toEqual(['new', 1])
    expect(apps[0].stats()['cache:degraded'].count).toBe(3)
  },
)

contract(
  'a loader that is quick enough, or that fails late, is as without staleAfter',
  VIRTUAL,
  async (world) => {
    const { cacheAside, stats } = await withExpired(world)
    expect(await cacheAside('k', () => world.sleep(300).then(failing), SLOW)).toBe('old')
    await world.sleep(200)
    expect(await cacheAside('k', () => world.sleep(100).then(() => 'new'), SLOW)).toBe('new')
    expect(stats()['cache:degraded'].count).toBe(1)
    await expect(cacheAside('k', mustNotLoad, { ...TTL, staleAfter: '1s' })).rejects.toThrow(
      'staleIfError must',
    )
  },
)

contract('a value that is invalidated during the wait is not served', VIRTUAL, async (world) => {
  const { cacheAside, cache } = await withExpired(world)
  const load = () =>
    cache
      .invalidate('k')
      .then(() => world.sleep(500))
      .then(() => 'new')
  expect(await cacheAside('k', load, SLOW)).toBe('new')
})

contract('a loader that hangs is taken over although nobody waits for it', VIRTUAL, async (world) => {
  const { cacheAside } = await withExpired(world)
  const hung = fakeRow().slowLoad()
  expect(await cacheAside('k', hung.load, SLOW)).toBe('old')
  await world.until(async () => (await cacheAside('k', () => 'new', SLOW)) === 'new', { within: '12s' })
  hung.finish()
})

contract('an entry that was built from a stale value is not stored', VIRTUAL, async (world) => {
  const { cacheAside } = await withExpired(world)
  const inner = () => cacheAside('k', () => world.sleep(300).then(() => 'new'), SLOW)
  expect(await cacheAside('page', () => inner().finally(() => world.sleep(300)), TTL)).toBe('old')
  expect(await cacheAside('page', inner, TTL)).toBe('new')
})
