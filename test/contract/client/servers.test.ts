// Servers and users that allow less than a default Redis, or answer otherwise.
import { heartbeatTag } from '../../../src/patterns/cache/heartbeat.js'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { imitate, numbersAsDoubles, rewritingInfo, scriptsAcrossSlots } from '../../support/imitations.js'
import { mustNotLoad, TTL } from '../cache/support.js'

const ON_ENGINE = { virtual: true, only: ['engine'] }
const ON_REDIS = { exclusive: true, only: ['redis'] }

const through = (imitation) => ({ wire: (stream) => imitate(stream, imitation) })

async function asUser(world, rules) {
  await world.redis.acl('SETUSER', 'app', 'on', '>password', ...rules.split(' '))
  return { client: { username: 'app', password: 'password' } }
}

async function expectRefusal(app, message) {
  const calls = [app.ready(), app.cacheAside('k', mustNotLoad, TTL), app.lock.tryAcquire('job')]
  for (const { reason } of await Promise.allSettled(calls)) {
    expect(reason).toMatchObject({ code: 'MISCONFIGURED', message: expect.stringMatching(message) })
  }
}

contract('numbers that arrive as doubles are numbers', ON_ENGINE, async (world) => {
  const app = await world.connect({}, through({ rewrite: numbersAsDoubles }))
  const filter = app.bloom('ids', { capacity: 100 })
  await filter.addMany([1, 2])
  const ids = Array.from({ length: 20 }, (_, id) => id)
  const read = (id) => app.cacheAside(`row:${id}`, () => id, { ...TTL, guard: { filter, item: id } })
  expect(await Promise.all(ids.map(read))).toEqual(ids)
  expect(await filter.hasMany([1, 3])).toEqual([true, false])
  expect(await app.limiter('api', { limit: 5, per: '1m' }).take('ada')).toMatchObject({ remaining: 4 })
  expect(await app.lock.withLock('job', ({ token }) => typeof token)).toBe('number')
})

contract(
  'behind one address over shards, scripts are split by slot and MGET is not',
  ON_ENGINE,
  async (world) => {
    // The first calls are made before a handshake can have shown what the server is.
    const app = world.connectNow({}, through({ refuse: scriptsAcrossSlots }))
    const limiter = app.limiter('api', { limit: 5, per: '1m' })
    const names = Array.from({ length: 10 }, (_, index) => `name-${index}`)
    const use = (name) => [
      limiter.take(name).then(({ degraded }) => degraded),
      app.lock.withLock(name, () => name),
      app.cacheAside(name, () => name, { ...TTL, staleIfError: '1m' }),
    ]
    for (let round = 0; round < 2; round++) {
      expect(await Promise.all(names.flatMap(use))).toEqual(names.flatMap((name) => [false, name, name]))
    }
    await Promise.all(names.map((name) => app.cacheAside(`plain ${name}`, () => name, TTL)))
    world.clearCommands()
    await Promise.all(names.map((name) => app.cacheAside(`plain ${name}`, mustNotLoad, TTL)))
    expect(app.commands()).toHaveLength(1)
  },
)

contract('Redis 6.0 is refused with the version that is needed', ON_ENGINE, async (world) => {
  const rewrite = rewritingInfo((text) => text.replace(/redis_version:\S+/, 'redis_version:6.0.14'))
  await expectRefusal(world.connectNow({}, through({ rewrite })), /version 6\.0\.14.* needs Redis 6\.2/)
})

contract('a later version with more digits is not taken for an older one', ON_ENGINE, async (world) => {
  const rewrite = rewritingInfo((text) => text.replace(/redis_version:\S+/, 'redis_version:10.0.0'))
  await expect(world.connectNow({}, through({ rewrite })).ready()).resolves.toBeUndefined()
})

contract('a server that refuses TIME in scripts is refused, and says so', ON_REDIS, async (world) => {
  await expectRefusal(world.connectNow({}, await asUser(world, '~* &* +@all -time')), /may not call TIME/)
})

contract('without INFO it works only with durable, and says so', ON_REDIS, async (world) => {
  const user = await asUser(world, '~* &* +@all -@dangerous')
  await expectRefusal(world.connectNow({}, user), /INFO is refused.*durable: true/)
  const app = await world.connect({ durable: true }, user)
  await app.lock.withLock('job', () => app.cacheAside('k', () => 'cached', TTL))
  await world.sleep(1100)
  expect(await app.cacheAside('k', mustNotLoad, TTL)).toBe('cached')
})

contract('an INFO with no replication section is enough', ON_ENGINE, async (world) => {
  const rewrite = rewritingInfo((text) => text.replace(/# Replication\r\n(.+\r\n)*/, ''))
  const app = await world.connect({}, through({ rewrite }))
  await app.cacheAside('k', () => 'cached', TTL)
  await world.sleep('5s')
  await app.cache.update('other', () => {})
  expect(await app.cacheAside('k', mustNotLoad, TTL)).toBe('cached')
})

contract('with no channels writes work, waiters poll, and local is off', ON_REDIS, async (world) => {
  const user = await asUser(world, '~* resetchannels +@all')
  const [a, b] = [await world.connect({ durable: true }, user), await world.connect({ durable: true }, user)]
  const warnings = []
  a.on('warning', ({ code }) => warnings.push(code))
  b.on('warning', () => {})
  const read = (value) => a.cacheAside('k', () => value, { ...TTL, local: true })
  for (let count = 0; count < 3; count++) await read('old')
  await b.cache.update('k', () => {})
  expect(await read('new')).toBe('new')
  await b.cache.invalidate('k')
  expect(await read('newer')).toBe('newer')

  const hold = await b.lock.acquire('job')
  const waiting = a.lock.withLock('job', () => 'served')
  await world.until(async () => (await b.lock.inspect('job')).waiting === 1)
  await hold.release()
  expect(await waiting).toBe('served')
  expect(warnings).toEqual(['HOLDFAST_NO_MESSAGES'])
})

contract('local is off where scripts cannot publish, although SUBSCRIBE works', ON_REDIS, async (world) => {
  const app = await world.connect({}, await asUser(world, '~* &* +@all -publish'))
  app.on('warning', () => {})
  const tiers = new Set()
  app.on('cache:hit', ({ tier }) => tiers.add(tier))
  for (let count = 0; count < 10; count++) {
    await app.cacheAside('k', () => 1, { ...TTL, local: true })
    await world.sleep(10)
  }
  expect([...tiers]).toEqual(['shared'])
})

contract('replicas: n is refused where WAIT is', ON_ENGINE, async (world) => {
  const refuse = ([name]) => (/^wait$/i.test(name) ? "ERR unknown command 'wait'" : undefined)
  await expectRefusal(world.connectNow({ replicas: 1 }, through({ refuse })), /WAIT is refused.*replicas: 1/)
})

contract(
  'behind one address over shards, a heartbeat vouches only for reads that began while it stood',
  { only: ['proxy'] },
  async (world) => {
    const app = await world.connect()
    const tag = heartbeatTag('rows')
    const beat = (stoodMs) =>
      world.redis.set(`${world.prefix}tag:${tag}`, `${Date.now() + 60_000} ${stoodMs}`)
    const read = (value) => app.cacheAside('k', () => value, { ttl: '1m', tags: [tag, 'row'] })
    app.faults.delay(20, 'replies')
    await beat(1000)
    expect([await read('old'), await read('new')]).toEqual(['old', 'old'])
    await beat(10)
    expect(await read('new')).toBe('new')
  },
)
