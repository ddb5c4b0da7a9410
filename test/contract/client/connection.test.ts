import { inspect } from 'node:util'
import { expect } from 'vitest'
import { connect } from '../../../src/index.js'
import { contract } from '../../support/contract.js'
import { mustNotLoad, TTL } from '../cache/support.js'

const OWN_SERVER = { exclusive: true, skip: ['sentinel', 'cluster'] }

function record(app, ...names) {
  const seen = []
  for (const name of names) app.on(name, () => seen.push(name))
  return seen
}

contract('the first calls wait for the first connection', { virtual: true }, async (world) => {
  await (await world.connect()).cacheAside('k', () => 'cached', TTL)
  world.faults.freeze()
  const reading = world.connectNow().cacheAside('k', mustNotLoad, TTL)
  await world.sleep('4s')
  world.faults.heal()
  expect(await reading).toBe('cached')
})

contract('an instance that starts in an outage serves, and then recovers', async (world) => {
  await (await world.connect()).cacheAside('k', () => 'cached', TTL)
  world.faults.cut()
  const app = world.connectNow()
  expect(await app.cacheAside('k', () => 'loaded', TTL)).toBe('loaded')
  await expect(app.ready()).rejects.toMatchObject({ code: 'UNAVAILABLE' })
  world.faults.heal()
  await world.until(async () => (await app.cacheAside('k', () => 'loaded', TTL)) === 'cached')
})

contract('a call works after the scripts were flushed', OWN_SERVER, async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cacheAside('k', () => 'old', TTL)
  await cache.invalidate('other')
  await world.flushScripts()
  await cache.invalidate('k')
  await cacheAside('k', () => 'new', TTL)
  expect(await cacheAside('k', mustNotLoad, TTL)).toBe('new')
})

contract('a call works after a restart', OWN_SERVER, async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cache.invalidate('k')
  await world.restart({ keepData: false })
  await cache.invalidate('k')
  expect(await cacheAside('k', () => 'new', TTL)).toBe('new')
})

contract('a call settles when the socket is cut while it is out', async (world) => {
  const app = await world.connect()
  void app.faults.loseNextReply('mget')
  expect(await app.cacheAside('k', () => 'loaded', TTL)).toBe('loaded')
  expect(app.commands('mget')).toHaveLength(1)
})

contract('an outage is one event, and so is its end', { virtual: true }, async (world) => {
  const app = await world.connect()
  const seen = record(app, 'outage', 'recovery')
  app.faults.drop()
  await world.sleep('1s')
  expect(seen).toEqual([])
  app.faults.cut()
  await world.sleep('1m')
  app.faults.heal()
  await world.sleep('1s')
  expect(seen).toEqual(['outage', 'recovery'])
})

contract('a stall of our own process is not an outage', { virtual: true }, async (world) => {
  const app = await world.connect()
  await app.cacheAside('k', () => 'cached', TTL)
  const seen = record(app, 'outage')
  app.faults.delay(50)
  const reading = app.cacheAside('k', mustNotLoad, TTL)
  await world.sleep(10)
  app.clock.advance('5s')
  expect(await reading).toBe('cached')
  expect(seen).toEqual([])
})

contract('a forbidden command is MISCONFIGURED, not an outage', async (world) => {
  const app = await world.connect()
  const seen = record(app, 'outage')
  void app.faults.failNext('mget', "NOPERM this user has no permissions to run the 'mget' command")
  await expect(app.cacheAside('k', mustNotLoad, TTL)).rejects.toMatchObject({ code: 'MISCONFIGURED' })
  expect(seen).toEqual([])
})

contract('a wrong password is MISCONFIGURED, and is not repeated back', OWN_SERVER, async (world) => {
  await world.redis.config('SET', 'requirepass', 'right')
  for (const password of ['not-the-password', undefined]) {
    const app = connect(world.client({ password, lazyConnect: true }))
    world.defer(() => app.close())
    for (const call of [
      () => app.ready(),
      () => app.cacheAside('k', mustNotLoad, TTL),
      () => app.cache.update('k', mustNotLoad),
    ]) {
      const error = await call().catch((reason) => reason)
      expect(error.code).toBe('MISCONFIGURED')
      expect(inspect(error, { depth: null })).not.toContain('not-the-password')
    }
  }
})

contract('a database that does not exist is MISCONFIGURED', { only: ['single'] }, async (world) => {
  const app = connect(world.client({ db: 99, lazyConnect: true }))
  world.defer(() => app.close())
  await expect(app.ready()).rejects.toMatchObject({ code: 'MISCONFIGURED' })
})

contract("the given client's own options change no result", { only: ['single'] }, async (world) => {
  const given = world.client({ stringNumbers: true, replyMapping: 'resp3', enableAutoPipelining: true })
  const { cacheAside, close } = connect(given, { prefix: world.prefix })
  world.defer(close)
  await cacheAside('k', () => 'v', { ...TTL, staleIfError: '1m' })
  expect(await cacheAside('k', mustNotLoad, { ...TTL, staleIfError: '1m' })).toBe('v')
})

contract('an instance neither ends the given client nor ends with it', async (world) => {
  const given = world.client()
  await connect(given).close()
  const app = connect(given, { prefix: world.prefix })
  world.defer(() => app.close())
  await app.ready()
  expect(await given.ping()).toBe('PONG')
  await given.quit()
  await world.until(() => given.status === 'end')
  world.faults.drop()
  await app.cache.invalidate('k')
})

contract('close lets a read that has begun finish', async (world) => {
  const app = await world.connect()
  const reading = app.cacheAside('k', () => 'v', TTL)
  await app.close()
  expect(await reading).toBe('v')
  expect(await world.keys()).toEqual([`${world.prefix}cache:k`])
  expect(app.clock.pendingTimers).toBe(0)
})

contract('a slow link comes back into service after a reconnection', { virtual: true }, async (world) => {
  const app = await world.connect()
  app.on('outage', () => {})
  // Each reply is well within `timeout`, but a handshake and a reply together are not.
  app.faults.delay(400)
  const hold = await app.lock.acquire('job', { ttl: '9s' })
  await world.sleep('2.5s')
  app.faults.drop()
  const others = []
  for (let count = 0; count < 100; count++) {
    others.push(app.cache.invalidate('k').catch(({ code }) => code))
    await world.sleep(100)
  }
  expect(hold.signal.aborted).toBe(false)
  expect(await others.at(-1)).toBeUndefined()
})
