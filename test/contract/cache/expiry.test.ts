import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BOTH, failing, fakeRow, mustNotLoad, NO_DELAY, times } from './support.js'

contract('refresh warms an entry that never expires, and replaces it', async (world) => {
  const { cacheAside, cache } = await world.connect()
  const forever = { ttl: Infinity, tags: 't' }
  for (const value of ['first', 'second']) {
    expect(await cache.refresh('k', () => value, forever)).toBe(value)
    expect(await cacheAside('k', mustNotLoad, forever)).toBe(value)
  }
  const keys = await world.keys()
  expect(await Promise.all(keys.map((key) => world.redis.pttl(key)))).toEqual([-1, -1])
})

contract('a load that began before a refresh cannot overwrite it', async (world) => {
  const { cacheAside, cache } = await world.connect()
  const slow = fakeRow('old').slowLoad()
  const early = cacheAside('k', slow.load, { ttl: '1m' })
  await slow.started
  await cache.refresh('k', () => 'new', { ttl: '1m' })
  slow.finish()
  await early
  expect(await cacheAside('k', mustNotLoad, { ttl: '1m' })).toBe('new')
})

contract('refreshAhead reloads once across instances, and nobody waits', { virtual: true }, async (world) => {
  const apps = await Promise.all(times(3, () => world.connect()))
  const options = { ttl: '100s', jitter: 0, refreshAhead: '20s' }
  let loads = 0
  const load = () => world.sleep('3s').then(() => ++loads)
  await apps[0].cacheAside('k', load, options)
  const seen = []
  for (let second = 0; second < 110; second++) {
    const began = world.now()
    seen.push(...(await Promise.all(apps.map((app) => app.cacheAside('k', load, options)))))
    expect(world.now()).toBe(began)
    await world.sleep('1s')
  }
  expect([loads, seen[3 * 82], seen[3 * 84]]).toEqual([2, 1, 2])
})

contract(
  'a refresh ahead that fails leaves the entry, and does not hammer',
  { virtual: true },
  async (world) => {
    const { cacheAside, stats } = await world.connect()
    const options = { ttl: '100s', jitter: 0, refreshAhead: 0.2 }
    await cacheAside('k', () => 'v', options)
    await world.sleep('90s')
    for (let read = 0; read < 200; read++) {
      expect(await cacheAside('k', failing, options)).toBe('v')
      await world.sleep(10)
    }
    expect(stats()['cache:load'].count).toBe(1 + 2)
  },
)

contract('staleIfError serves an expired value only when the loader fails', async (world) => {
  const { cacheAside } = await world.connect()
  const options = { ttl: '50ms', staleIfError: '1m' }
  await cacheAside('k', () => 'old', options)
  await world.sleep(80)
  expect(await cacheAside('k', failing, options)).toBe('old')
  await expect(cacheAside('k', failing, { ttl: '1m' })).rejects.toThrow('database is down')
  expect(await cacheAside('k', () => 'new', options)).toBe('new')
})

contract('staleIfError ends', { virtual: true }, async (world) => {
  const { cacheAside } = await world.connect()
  await cacheAside('k', () => 'old', { ttl: '1s', staleIfError: '1m' })
  await world.sleep('30s')
  await expect(cacheAside('k', failing, { ttl: '1s', staleIfError: '10s' })).rejects.toThrow(
    'database is down',
  )
  await world.sleep('32s')
  await expect(cacheAside('k', failing, { ttl: '1s', staleIfError: '1m' })).rejects.toThrow(
    'database is down',
  )
})

for (const [method, name] of [
  ['invalidate', 'k'],
  ['invalidateTag', 't'],
]) {
  contract(`staleIfError never serves what ${method} ended while the loader ran`, async (world) => {
    const { cacheAside, cache } = await world.connect()
    const options = { ttl: '50ms', staleIfError: '1m', tags: 't' }
    await cacheAside('k', () => 'old', options)
    await world.sleep(80)
    const load = () => cache[method](name, NO_DELAY).then(failing)
    await expect(cacheAside('k', load, options)).rejects.toThrow('database is down')
  })
}

contract('a refresh that cannot store its value rejects', { virtual: true }, async (world) => {
  const app = await world.connect()
  const refreshing = app.cache.refresh('k', () => (app.faults.cut(), 'new'), { ttl: Infinity })
  await expect(refreshing).rejects.toMatchObject({ code: 'UNAVAILABLE' })
})

contract('a refresh to a value that is not cached ends the old one', { virtual: true }, async (world) => {
  const { cacheAside, cache, on } = await world.connect()
  on('warning', () => {})
  const options = { ttl: Infinity, nullTtl: 0 }
  for (const unstored of [null, Symbol()]) {
    await cache.refresh('k', () => 'old', options)
    await expect(cache.refresh('k', () => Promise.reject(new Error('down')), options)).rejects.toThrow('down')
    expect(await cacheAside('k', mustNotLoad, options)).toBe('old')
    await cache.refresh('k', () => unstored, options)
    expect(await cacheAside('k', () => 'loaded', options)).toBe('loaded')
  }
})

contract("an entry is no older than its reader's ttl, whoever stored it", BOTH, async (world) => {
  const { cacheAside } = await world.connect()
  for (const value of ['old', null]) await cacheAside(`${value}`, () => value, { ttl: Infinity })
  expect(await cacheAside('old', mustNotLoad, { ttl: '1m' })).toBe('old')
  await world.sleep(80)
  expect(await cacheAside('old', failing, { ttl: '50ms', staleIfError: '1m' })).toBe('old')
  expect(await cacheAside('old', () => 'new', { ttl: '50ms' })).toBe('new')
  expect(await cacheAside('null', () => 'new', { ttl: Infinity, nullTtl: '50ms' })).toBe('new')
})

contract('an entry stored with staleIfError is a hit for a reader without it', BOTH, async (world) => {
  const app = await world.connect()
  await app.cacheAside('k', () => 'v', { ttl: '1m', staleIfError: '1h' })
  world.clearCommands()
  for (let read = 0; read < 10; read++) await app.cacheAside('k', mustNotLoad, { ttl: '1m' })
  expect([app.stats()['cache:hit'].count, app.stats()['cache:miss'].count]).toEqual([10, 1])
  // Only the first needs a second round trip.
  expect(app.commands(({ name }) => name === 'MGET')).toHaveLength(1)
})

contract('a lease does not keep the entry under it alive', { virtual: true }, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const options = { ttl: '2s', jitter: 0 }
  await a.cacheAside('k', () => 'old', options)
  const refreshing = a.cache.refresh('k', () => world.sleep('5s').then(() => 'new'), options)
  await world.sleep('1s')
  expect(await b.cacheAside('k', mustNotLoad, options)).toBe('old')
  await world.sleep('2s')
  expect([await b.cacheAside('k', mustNotLoad, options), await refreshing]).toEqual(['new', 'new'])
})
