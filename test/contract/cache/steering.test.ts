import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BOTH, deferred, fakeRow, mustNotLoad, NO_DELAY, times, TTL, warmLocal } from './support.js'

const VIRTUAL = { virtual: true }

contract('inspect gives tags, inner entries and versions, and the value only if asked', async (world) => {
  const { cacheAside, cache } = await world.connect()
  const inner = () => cacheAside('inner', () => 'secret', { ...TTL, version: 'a:b', tags: 'shop' })
  await cacheAside('k*', inner, TTL)
  await cacheAside('k*', () => 2, { ...TTL, version: 2 })
  await cacheAside('other:k*', () => 3, { ...TTL, version: 3 })
  const state = await cache.inspect('k*')
  expect(state).toMatchObject({
    wouldHit: true,
    bytes: 8,
    tags: [{ name: 'shop', status: 'fresh' }],
    inner: [{ name: 'inner', version: 'a:b', status: 'fresh' }],
    otherVersions: [{ version: '2', wouldHit: true, inner: [] }],
  })
  expect(JSON.stringify(state)).not.toContain('secret')
  expect((await cache.inspect('k*', { value: true })).value).toBe('secret')

  await cache.invalidate('inner')
  expect(await cache.inspect('k*')).toMatchObject({
    wouldHit: false,
    reason: 'inner-ended',
    inner: [{ status: 'ended' }],
  })
  expect((await cache.inspect('inner', { version: 'a:b' })).reason).toBe('invalidated')
})

contract("inspect follows a key's life, and says why a read would miss", VIRTUAL, async (world) => {
  const [{ cacheAside, cache }, other] = [await world.connect(), await world.connect()]
  const options = { ...TTL, jitter: 0, tags: 'shop', staleIfError: '1h' }
  const expectState = async (state) => expect(await other.cache.inspect('k')).toMatchObject(state)
  await expectState({ wouldHit: false, reason: 'absent', writes: 0 })

  const slow = fakeRow().slowLoad()
  const readings = [cacheAside('k', slow.load, options)]
  await slow.started
  readings.push(other.cacheAside('k', mustNotLoad, options))
  await world.sleep(100)
  await expectState({ reason: 'loading', load: { leaseEndsInMs: 3900, waiting: 1 } })
  slow.finish()
  await Promise.all(readings)
  await world.sleep('10s')
  await expectState({ wouldHit: true, ageMs: 10_000, expiresInMs: 50_000, staleMs: 3_600_000 })
  world.skip('1m')
  await expectState({ reason: 'expired', expiresInMs: -10_000 })
  await cache.invalidateTag('shop')
  await expectState({ reason: 'tag-ended', tags: [{ name: 'shop', status: 'ended' }] })
  await cache.update('k', () => expectState({ reason: 'writing', writes: 1 }))
  await expectState({ reason: 'absent', writes: 0, delayEndsInMs: 1000 })
  await world.redis.set(`${world.prefix}cache:k`, 'text')
  await expectState({ reason: 'foreign' })
})

contract('inspect tells of an older epoch, and of a class that is not known here', VIRTUAL, async (world) => {
  class Money {}
  const [app, other] = [await world.connect({ types: { Money } }), await world.connect()]
  await app.cacheAside('k', () => new Money(), TTL)
  expect((await other.cache.inspect('k')).reason).toBe('undecodable')
  await world.redis.del(`${world.prefix}epoch:`)
  await world.sleep('2s')
  expect((await app.cache.inspect('k')).reason).toBe('forgotten')
})

contract('clear ends the entries of every shard and version that start with the text', async (world) => {
  const { cacheAside, cache, lock, limiter, bloom } = await world.connect({ durable: true })
  const prefix = '[p]*?\\'
  const keys = times(40, (index) => prefix + index)
  const kept = ['p', 'pab\\1', `a:${prefix}`]
  await Promise.all([...keys, ...kept].map((key) => cacheAside(key, () => 'old', TTL)))
  await cacheAside(keys[0], () => 'old', { ...TTL, version: 2 })
  await cacheAside('page', () => cacheAside(keys[1], mustNotLoad, TTL), TTL)
  const [hold, login, ids] = [
    await lock.acquire(prefix),
    limiter('login', { limit: 1, per: '1h' }),
    bloom('ids', { capacity: 10 }),
  ]
  await Promise.all([login.take(prefix), ids.add(prefix)])

  const reports = []
  expect(await cache.clear(prefix, { onProgress: (progress) => reports.push(progress) })).toBe(41)
  const shards = (await world.primaries()).length
  expect(reports.at(-1)).toEqual({ ended: 41, shardsDone: shards, shards })
  for (const key of kept) expect(await cacheAside(key, mustNotLoad, TTL)).toBe('old')
  expect(await cacheAside('page', () => 'new', TTL)).toBe('new')

  await expect(cache.clear('')).rejects.toMatchObject({ code: 'BAD_ARGUMENT' })
  await expect(cache.clear('p', { all: true })).rejects.toMatchObject({ code: 'BAD_ARGUMENT' })
  expect(await cache.clear('', { all: true })).toBe(4)
  expect((await world.keys()).filter((key) => /cache[:@]/.test(key))).toEqual([])
  expect((await lock.inspect(prefix)).holders).toMatchObject([{ token: hold.token }])
  expect([(await login.take(prefix)).allowed, await ids.has(prefix)]).toEqual([false, true])
  await hold.release()
})

contract('clear goes through many keys a page at a time', BOTH, async (world) => {
  const { cache } = await world.connectUnobserved()
  await cache.many(
    times(2500, (index) => `p${index}`),
    () => new Map(),
    TTL,
  )
  let pages = 0
  expect(await cache.clear('p', { onProgress: () => pages++ })).toBe(2500)
  expect(pages).toBeGreaterThan(2)
})

contract('clear ends a load that is running, and leaves the mark of a write', async (world) => {
  const [app, other] = [await world.connect(), await world.connect()]
  const loads = [TTL, { ...TTL, version: 2 }].map((options) => {
    const slow = fakeRow().slowLoad()
    return { ...slow, options, reading: app.cacheAside('p:1', slow.load, options) }
  })
  const [marked, written] = [deferred(), deferred()]
  const writing = app.cache.update('p:2', () => (marked.resolve(), written.promise), NO_DELAY)
  await Promise.all([marked.promise, ...loads.map(({ started }) => started)])
  expect(await other.cache.clear('p:')).toBe(2)
  expect((await other.cache.inspect('p:2')).writes).toBe(1)
  written.resolve()
  await writing
  for (const { finish, reading, options } of loads) {
    finish()
    await reading
    expect(await app.cacheAside('p:1', () => 'v2', options)).toBe('v2')
  }
})

contract(
  'clear ends local copies, also of entries that Redis has evicted',
  { skip: ['no-channels'] },
  async (world) => {
    const apps = [await world.connect(), await world.connect()]
    const options = { ...TTL, local: '1m' }
    for (const app of apps)
      for (const key of ['p:1', 'q']) await warmLocal(world, app, key, () => 'old', options)
    await world.redis.del(`${world.prefix}cache:p:1`)
    await world.redis.del(`${world.prefix}cache:q`)
    expect(await apps[0].cache.clear('p:')).toBe(0)
    const uncached = { ...options, ttl: () => 0 }
    expect(await apps[0].cacheAside('p:1', () => 'new', uncached)).toBe('new')
    await world.until(async () => (await apps[1].cacheAside('p:1', () => 'new', uncached)) === 'new')
    expect(await apps[1].cacheAside('q', mustNotLoad, options)).toBe('old')
  },
)

contract('clear and inspect reject while Redis is down', VIRTUAL, async (world) => {
  const app = await world.connect()
  app.on('outage', () => {})
  app.faults.cut()
  await expect(app.cache.clear('p')).rejects.toMatchObject({ code: 'UNAVAILABLE' })
  await expect(app.cache.inspect('p')).rejects.toMatchObject({ code: 'UNAVAILABLE' })
})
