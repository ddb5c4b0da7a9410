import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { mustNotLoad, TTL } from '../cache/support.js'

const NAMES = Array.from({ length: 20 }, (_, index) => `name-${index}`)

/** Calls in callbacks of their own within one turn of the event loop, as HTTP requests arrive. */
const asRequests = (call) =>
  Promise.all(NAMES.map((name) => new Promise((resolve) => setImmediate(() => resolve(call(name))))))

contract(
  'the calls of separate requests travel together',
  { realTime: true, only: ['engine', 'redis'] },
  async (world) => {
    const app = await world.connect({ durable: true })
    const limiter = app.limiter('api', { limit: 5, per: '1m' })
    const filter = app.bloom('ids', { capacity: 100 })
    await asRequests((name) => app.cacheAside(name, () => name, TTL))
    async function countCommands(call) {
      world.clearCommands()
      await asRequests(call)
      return app.commands().length
    }
    expect(await countCommands((name) => app.cacheAside(name, mustNotLoad, TTL))).toBe(1)
    expect(await countCommands((name) => limiter.take(name))).toBe(1)
    expect(await countCommands((name) => filter.add(name))).toBe(1)
    expect(await countCommands((name) => filter.has(name))).toBe(1)
    expect(await countCommands((name) => app.lock.withLock(name, () => {}))).toBeLessThanOrEqual(4)
  },
)

contract(
  'a lone caller does not wait for the turn to end, and a crowd after it does',
  { realTime: true, only: ['engine'] },
  async (world) => {
    const app = await world.connect()
    const limiter = app.limiter('api', { limit: 5, per: '1m' })
    await limiter.take('first')
    let hasTurnEnded = false
    setImmediate(() => (hasTurnEnded = true))
    await limiter.take('second')
    expect(hasTurnEnded).toBe(false)

    app.faults.delay(5)
    world.clearCommands()
    await asRequests((name) => limiter.take(name))
    await asRequests((name) => limiter.take(name))
    expect(app.commands().map(({ args }) => Number(args[1]))).toEqual([1, 19, 20])
  },
)

contract(
  'the calls that a lone caller makes at once still travel together',
  { only: ['engine', 'redis'] },
  async (world) => {
    const app = await world.connect()
    const limiter = app.limiter('api', { limit: 5, per: '1m' })
    await limiter.take('first')
    world.clearCommands()
    await Promise.all(NAMES.map((name) => limiter.take(name)))
    expect(app.commands().map(({ args }) => Number(args[1]))).toEqual([20])
  },
)

contract(
  'a lone acquisition does not overtake an earlier release',
  { only: ['engine', 'redis'] },
  async (world) => {
    const { lock } = await world.connect({ durable: true })
    const [a, b, c] = [await lock.acquire('a'), await lock.acquire('b'), await lock.acquire('c')]
    await Promise.all([a.release(), b.release()])
    const [, next] = await Promise.all([c.release(), lock.tryAcquire('c')])
    expect(await next?.release()).toBe(true)
  },
)

contract('a key that several callers of a batch want is read once', async (world) => {
  const app = await world.connect()
  await app.cacheAside('k', () => ({ id: 1 }), TTL)
  world.clearCommands()
  const rows = await Promise.all(Array.from({ length: 100 }, () => app.cacheAside('k', mustNotLoad, TTL)))
  expect(app.commands().map(({ args }) => args.length)).toEqual([1])
  expect(new Set(rows).size).toBe(100)
})

contract('no connection opens before its first use', { only: ['single'] }, async (world) => {
  const app = world.connectNow()
  await world.sleep(20)
  expect(app.faults.connections).toHaveLength(0)
  await app.limiter('api', { limit: 5, per: '1m' }).take('ada')
  expect(app.faults.connections).toHaveLength(1)
})

contract(
  "whenUnavailable on connect is the default of the cache's writes",
  { virtual: true },
  async (world) => {
    const app = await world.connect({ whenUnavailable: 'write' })
    app.faults.cut()
    expect(await app.cache.update('k', () => 'ran')).toBe('ran')
    await expect(app.cache.update('k', mustNotLoad, { whenUnavailable: 'reject' })).rejects.toMatchObject({
      code: 'UNAVAILABLE',
    })
    app.faults.heal()
    await app.close()
  },
)
