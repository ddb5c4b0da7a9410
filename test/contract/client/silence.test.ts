// Down means silent: neither a slow link, a burst nor a dead socket is an outage.
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { throttle } from '../../support/imitations.js'
import { mustNotLoad, TTL } from '../cache/support.js'

const MB = 2 ** 20
const ON_ENGINE = { virtual: true, only: ['engine'] }
const ONCE_AN_HOUR = { limit: 1, per: '1h' }
const REFUSED_BY_REDIS = { allowed: false, degraded: false }

async function spentLimiter(app) {
  const limiter = app.limiter('login', ONCE_AN_HOUR)
  await limiter.take('ada')
  return limiter
}

contract(
  'a large value on a slow link is stored and hit, and holds up no decision',
  ON_ENGINE,
  async (world) => {
    const app = await world.connect({}, { wire: (stream) => throttle(stream, 5 * MB) })
    const limiter = await spentLimiter(app)
    const value = 'x'.repeat(8 * MB)
    await app.cacheAside('large', () => value, TTL)

    const startedAt = world.now()
    const reading = app.cacheAside('large', mustNotLoad, TTL)
    await world.sleep(100)
    expect(await limiter.take('ada')).toMatchObject(REFUSED_BY_REDIS)
    expect(world.now() - startedAt).toBeLessThan(200)
    expect((await reading) === value).toBe(true)
    expect(world.now() - startedAt).toBeGreaterThan(1500)
    expect(app.stats().outage.count).toBe(0)
  },
)

contract('a large request to a frozen server is given up after the timeout', ON_ENGINE, async (world) => {
  const app = await world.connect()
  const startedAt = world.now()
  await app.cacheAside('large', () => (world.faults.freeze(), 'x'.repeat(MB)), TTL)
  await world.until(() => app.stats().outage.count === 1)
  expect(world.now() - startedAt).toBeLessThan(1100)
})

contract('a burst queues in the process, and a renewal goes ahead of it', ON_ENGINE, async (world) => {
  const app = await world.connect({ durable: true })
  const hold = await app.lock.acquire('job', { ttl: '3s' })
  const filter = app.bloom('ids', { capacity: 10 })
  world.clearCommands()
  app.faults.delay(800)
  const startedAt = world.now()
  const adding = Promise.all(Array.from({ length: 5000 }, () => filter.addMany([1])))
  await world.sleep(400)
  expect(app.commands()).toHaveLength(1024)
  await adding
  expect(world.now() - startedAt).toBeGreaterThan(3000)
  expect([hold.signal.aborted, app.stats().outage.count]).toEqual([false, 0])
})

contract('a call at the thaw of a frozen process is decided in Redis', { virtual: true }, async (world) => {
  const app = await world.connect()
  const limiter = await spentLimiter(app)
  await app.cacheAside('k', () => 'cached', { ttl: '1h' })
  app.pause()
  await world.sleep('5m')
  await world.redis.client('KILL', 'TYPE', 'normal')
  // The calls leave before the process has read that its sockets were closed.
  const answers = Promise.all([limiter.take('ada'), app.cacheAside('k', mustNotLoad, { ttl: '1h' })])
  await world.sleep(1)
  app.resume()
  expect(await answers).toMatchObject([REFUSED_BY_REDIS, 'cached'])
  expect(app.stats().outage.count).toBe(0)
})

contract('an outage from before a freeze does not count after it', { virtual: true }, async (world) => {
  const app = await world.connect()
  const limiter = await spentLimiter(app)
  app.faults.cut()
  await world.sleep('2s')
  app.pause()
  app.faults.heal()
  await world.sleep('5m')
  const decision = limiter.take('ada')
  await world.sleep(1)
  app.resume()
  expect(await decision).toMatchObject(REFUSED_BY_REDIS)
})

contract('calls succeed after a NAT has forgotten the idle connections', async (world) => {
  const app = await world.connect({ durable: true })
  const limiter = await spentLimiter(app)
  const once = app.limiter('once', { limit: 5, per: '1h' })
  await world.sleep(1100)
  for (const connection of app.faults.connections) connection.freeze()
  const outcomes = await Promise.all([
    app.cache.update('k', () => 'written'),
    app.lock.tryAcquire('job').then((hold) => hold.release().then(() => 'held')),
    limiter.take('ada'),
    once.take('ada'),
  ])
  expect(outcomes).toMatchObject(['written', 'held', REFUSED_BY_REDIS, { remaining: 4 }])
  for (const connection of app.faults.connections) connection.heal()
  await world.sleep(10)
  expect(await once.peek('ada')).toMatchObject({ remaining: 4 })
  expect(app.stats().outage.count).toBe(0)
})

contract('a frozen server costs a call one timeout, after idleness too', { virtual: true }, async (world) => {
  for (const idleMs of [0, 60_000]) {
    const app = await world.connect()
    await world.sleep(idleMs)
    app.faults.freeze()
    const startedAt = world.now()
    const answers = [app.cacheAside('k', () => 'loaded', TTL), app.limiter('api', ONCE_AN_HOUR).take('ada')]
    expect(await Promise.all(answers)).toMatchObject(['loaded', { degraded: true }])
    expect(world.now() - startedAt).toBeLessThanOrEqual(1001)
  }
})

contract('a hit after idleness is still one round trip', { virtual: true }, async (world) => {
  const app = await world.connect()
  await app.cacheAside('k', () => 'cached', TTL)
  await world.sleep('10s')
  app.faults.delay(100)
  const startedAt = world.now()
  await app.cacheAside('k', mustNotLoad, TTL)
  expect(world.now() - startedAt).toBe(100)
})

contract("a proxy's own error is an outage, in its words", { virtual: true }, async (world) => {
  const app = await world.connect({ durable: true })
  const outages = []
  app.on('outage', ({ error }) => outages.push(error.message))
  const hold = await app.lock.acquire('job', { ttl: '3s' })
  await world.sleep(500)
  app.faults.failAll(() => true, 'ERR Connection refused')
  const failing = () => Promise.reject(new Error('the database is down'))
  expect(await app.cacheAside('k', failing, { ...TTL, fallback: 'fallback' })).toBe('fallback')
  await world.sleep(1200)
  app.faults.heal()
  await world.sleep('5s')
  expect(hold.signal.aborted).toBe(false)
  expect(outages).toEqual([expect.stringContaining('ERR Connection refused')])
})

contract('an upload on a socket that has died holds up no read', ON_ENGINE, async (world) => {
  const app = await world.connect()
  await app.cacheAside('small', () => 'cached', TTL)
  const upload = app.faults.holdNext(({ args }) => args.some((arg) => arg.length >= MB))
  const filling = app.cacheAside('large', () => 'x'.repeat(MB), TTL)
  await upload.reached
  const startedAt = world.now()
  expect(await app.cacheAside('small', mustNotLoad, TTL)).toBe('cached')
  expect(world.now()).toBe(startedAt)
  await filling
  await world.until(() => app.stats().outage.count === 1, { within: '5s' })
})

contract(
  'a connection that opens later may dial for long, but not on a frozen server',
  ON_ENGINE,
  async (world) => {
    const app = world.connectNow()
    await app.cacheAside('k', () => 'cached', TTL)
    const hello = app.faults.holdNext('hello')
    const decision = app.limiter('api', ONCE_AN_HOUR).take('ada')
    await world.sleep('3s')
    hello.release()
    expect(await decision).toMatchObject({ degraded: false })

    app.faults.freeze()
    const startedAt = world.now()
    await expect(app.bloom('ids', { capacity: 10 }).add(1)).rejects.toMatchObject({ code: 'UNAVAILABLE' })
    expect(world.now() - startedAt).toBeLessThanOrEqual(1001)
  },
)
