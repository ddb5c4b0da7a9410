import { expect } from 'vitest'
import { calls, contract } from '../../support/contract.js'
import { READ_EPOCH } from '../../../src/client/topology/epoch.js'
import { CLAIM, FILL, RENEW } from '../../../src/patterns/cache/store.js'
import { BOTH, failing, fakeRow, missed, mustNotLoad, times, TTL } from './support.js'

contract('a cold key is loaded once for all callers of all instances', async (world) => {
  const apps = await Promise.all(times(3, () => world.connect()))
  const row = fakeRow({ id: 7 })
  const slow = row.slowLoad()
  const reads = apps.flatMap((app) => times(50, () => app.cacheAside('k', slow.load, TTL)))
  await Promise.all(apps.map((app) => missed(world, app, 50)))
  slow.finish()
  const values = await Promise.all(reads)
  expect(values).toEqual(times(150, () => ({ id: 7 })))
  expect(new Set(values).size).toBe(150)
  expect(row.loads).toBe(1)
  expect(await world.keys()).toEqual([`${world.prefix}cache:k`])
})

contract('null, undefined and other falsy values come back as themselves, loaded once', async (world) => {
  const { cacheAside } = await world.connect()
  for (const [index, value] of [null, undefined, 0, '', false, 'null'].entries()) {
    expect(await cacheAside(`k${index}`, () => value, TTL)).toBe(value)
    expect(await cacheAside(`k${index}`, mustNotLoad, TTL)).toBe(value)
  }
})

contract('a hit equals the miss, whatever types the row holds', async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const row = {
    at: new Date(5),
    big: 2n ** 70n,
    bytes: Buffer.from([0, 255]),
    map: new Map([[1, new Set(['é😀\n'])]]),
    nan: NaN,
    absent: undefined,
  }
  await a.cacheAside('k', () => row, TTL)
  expect(await b.cacheAside('k', mustNotLoad, TTL)).toEqual(row)
  expect(await b.cacheAside('k', mustNotLoad, TTL)).toHaveProperty('absent')
})

contract(
  'an unknown class is returned, not cached, with one warning that says what to add',
  async (world) => {
    class Money {}
    const app = await world.connect()
    const warnings = []
    app.on('warning', ({ message }) => warnings.push(message))
    const read = () => app.cacheAside('k', () => ({ lines: [{ price: new Money() }] }), TTL)
    const values = [...(await Promise.all([read(), read()])), await read()]
    expect(new Set(values.map((value) => value.lines[0].price)).size).toBe(3)
    expect(values[1].lines[0].price).toBeInstanceOf(Money)
    expect(warnings).toEqual([
      '"k" was not cached: value.lines[0].price is a Money. Add to the options of connect: types: { Money }',
    ])
    await world.until(async () => (await world.keys()).length === 0)
  },
)

contract('an unreadable entry is a miss, and is replaced', async (world) => {
  const { cacheAside } = await world.connect()
  const key = (name) => `${world.prefix}cache:${name}`
  await cacheAside('sound', () => 1, TTL)
  const [head] = (await world.redis.get(key('sound'))).split('\n')
  await world.redis.set(key('text'), 'not an entry')
  await world.redis.set(key('payload'), `${head}\nj{"cut`)
  await world.redis.set(key('class'), `${head}\nd[["type:Gone",1],{}]`)
  await world.redis.set(key('tags'), `${head}[7]\nj1`)
  await world.redis.set(key('head'), `${head.slice(0, -2)}?\nj1`)
  await world.redis.set(key('bytes'), Buffer.from(`${head}\xff\xfe\nj1`, 'latin1'))
  await world.redis.hset(key('hash'), 'a', 'b')
  for (const name of ['text', 'payload', 'class', 'tags', 'head', 'bytes', 'hash']) {
    expect(await cacheAside(name, () => name, TTL)).toBe(name)
    expect(await cacheAside(name, mustNotLoad, TTL)).toBe(name)
  }
})

contract('keys with braces, spaces or line breaks are only data', async (world) => {
  const { cacheAside, cache } = await world.connect()
  const keys = ['a}b', 'q:{}', '{}x}', '{tag}1', '{tag}2', 'a b\r\n', 'größe']
  const readAll = (suffix) =>
    Promise.all(keys.map((key) => cacheAside(key, () => key + suffix, { ...TTL, tags: key })))
  await readAll(' old')
  expect(await readAll(' unused')).toEqual(keys.map((key) => `${key} old`))
  await cache.invalidate(keys.slice(0, 3))
  await cache.invalidateTag(keys.slice(3))
  expect(await readAll(' new')).toEqual(keys.map((key) => `${key} new`))
})

contract('jitter only shortens, and a null has a ttl of its own', async (world) => {
  const { cacheAside } = await world.connect()
  async function secondsLeft(group, value, options) {
    await Promise.all(times(30, (index) => cacheAside(group + index, () => value, options)))
    const left = await Promise.all(
      times(30, (index) => world.redis.ttl(`${world.prefix}cache:${group}${index}`)),
    )
    return { least: Math.min(...left), most: Math.max(...left) }
  }
  const slack = 20
  for (const [group, value, options, least, most] of [
    ['default', 1, { ttl: '10000s' }, 9000, 10_000],
    ['duration', 1, { ttl: '10000s', jitter: '5000s' }, 5000, 10_000],
    ['none', 1, { ttl: '10000s', jitter: 0 }, 10_000, 10_000],
    ['null', null, { ttl: '10000s' }, 270, 300],
  ]) {
    const left = await secondsLeft(group, value, options)
    expect(left.least).toBeGreaterThanOrEqual(least - slack)
    expect(left.most).toBeLessThanOrEqual(most)
    expect(left.most - left.least).toBeGreaterThanOrEqual((most - least) / 2)
  }
})

contract('a ttl of 40 days is honoured', { virtual: true }, async (world) => {
  const { cacheAside } = await world.connect()
  const options = { ttl: '40d', jitter: 0 }
  await cacheAside('k', () => 'old', options)
  world.skip('39d')
  expect(await cacheAside('k', mustNotLoad, options)).toBe('old')
  world.skip('25h')
  expect(await cacheAside('k', () => 'new', options)).toBe('new')
})

contract(
  'a loader that throws stores nothing, and the next starts at once',
  { virtual: true },
  async (world) => {
    const [a, b] = [await world.connect(), await world.connect()]
    const slow = fakeRow().slowLoad()
    const first = a.cacheAside('k', slow.load, TTL)
    await slow.started
    const second = b.cacheAside('k', () => 'second', TTL)
    await world.sleep(100)
    const [error, failedAt] = [new Error('mine'), world.now()]
    slow.fail(error)
    await expect(first).rejects.toBe(error)
    expect(await second).toBe('second')
    expect(world.now() - failedAt).toBe(0)
  },
)

contract('the load of a dead process is taken over within 5 s', { virtual: true }, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const slow = fakeRow().slowLoad()
  a.cacheAside('k', slow.load, TTL).catch(() => {})
  await slow.started
  await world.sleep('3s')
  a.kill()
  const killedAt = world.now()
  expect(await b.cacheAside('k', () => 'taken over', TTL)).toBe('taken over')
  expect(world.now() - killedAt).toBeLessThan(5000)
})

// With no channels the waiter polls, and so makes more claims.
contract('a slow loader keeps its lease', { virtual: true, skip: ['no-channels'] }, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const first = a.cacheAside('k', () => world.sleep('30s').then(() => 'slow'), TTL)
  await world.sleep(10)
  expect(await b.cacheAside('k', mustNotLoad, { ...TTL, wait: '1m' })).toBe('slow')
  expect(await first).toBe('slow')
  expect(b.commands(calls(CLAIM)).length).toBeLessThan(35)
})

for (const where of ['the same', 'another']) {
  contract(
    `a hung loader holds callers in ${where} instance for no longer than wait`,
    { virtual: true },
    async (world) => {
      const a = await world.connect()
      const b = where === 'another' ? await world.connect() : a
      const row = fakeRow()
      const hung = row.slowLoad()
      a.cacheAside('k', hung.load, TTL).catch(() => {})
      await hung.started
      const began = world.now()
      const reads = times(20, (index) =>
        world.sleep(index * 100).then(() => b.cacheAside('k', row.load, TTL)),
      )
      expect(await Promise.all(reads)).toEqual(times(20, () => 'v1'))
      expect(world.now() - began).toBe(10_000)
      expect(row.loads).toBe(2)
    },
  )
}

contract('a slow loader keeps its lease when those claimed with it end', { virtual: true }, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const [slow, revoked] = [fakeRow().slowLoad(), fakeRow().slowLoad()]
  const loads = { first: () => 1, revoked: revoked.load, slow: slow.load, last: failing }
  // One hash tag, so that a cluster claims them together too.
  const reads = Promise.allSettled(
    Object.entries(loads).map(([key, load]) => a.cacheAside(`{k}${key}`, load, TTL)),
  )
  await revoked.started
  await b.cache.invalidate('{k}revoked')
  await world.sleep('20s')
  slow.finish()
  revoked.finish()
  await reads
  expect(await b.cacheAside('{k}slow', mustNotLoad, TTL)).toBe('v1')
  expect(await b.cacheAside('{k}revoked', () => 'v2', TTL)).toBe('v2')

  await world.sleep('1s')
  world.clearCommands()
  await world.sleep('20s')
  expect(a.commands(calls(RENEW))).toEqual([])
})

contract('a loader that is slower than wait still fills the key', { virtual: true }, async (world) => {
  const apps = [await world.connect(), await world.connect()]
  let loads = 0
  const load = () => (loads++, world.sleep('15s').then(() => 'v'))
  const read = (index) => world.sleep(index * 1000).then(() => apps[index % 2].cacheAside('k', load, TTL))
  expect(await Promise.all(times(40, read))).toEqual(times(40, () => 'v'))
  expect(loads).toBe(2)
})

contract('a loader that asks for its own key gets an error', async (world) => {
  const { cacheAside } = await world.connect()
  const inner = () => cacheAside('outer', mustNotLoad, TTL)
  const outer = cacheAside('outer', () => cacheAside('inner', inner, TTL), TTL)
  await expect(outer).rejects.toMatchObject({ code: 'DEADLOCK' })
})

contract("one caller's abort ends neither the load nor the others' wait", async (world) => {
  const app = await world.connect()
  const row = fakeRow()
  const slow = row.slowLoad()
  const controller = new AbortController()
  const withSignal = () => app.cacheAside('k', slow.load, { ...TTL, signal: controller.signal })
  const aborted = Promise.allSettled([withSignal(), withSignal()])
  const patient = app.cacheAside('k', slow.load, TTL)
  await slow.started
  controller.abort('gone')
  expect((await aborted).map(({ reason }) => reason)).toEqual(['gone', 'gone'])
  slow.finish()
  expect([await patient, row.loads]).toEqual(['v1', 1])
})

contract('the fallback answers for a failed loader, and is never cached', async (world) => {
  const { cacheAside } = await world.connect()
  expect(await cacheAside('k', failing, { ...TTL, fallback: null })).toBe(null)
  const fallback = (error, key) => `${key}: ${error.message}`
  expect(await cacheAside('k', failing, { ...TTL, fallback })).toBe('k: the database is down')
  expect(await cacheAside('k', () => 'real', { ...TTL, fallback })).toBe('real')
})

contract('each caller gets a copy of the fallback', BOTH, async (world) => {
  const { cacheAside } = await world.connect()
  const options = { ...TTL, fallback: [] }
  ;(await cacheAside('k', failing, options)).push('mine')
  expect(await cacheAside('k', failing, options)).toEqual([])
})

const sentBy = (app) => app.commands(({ name, sha }) => name !== 'INFO' && sha !== READ_EPOCH.sha)

contract(
  'the misses and the hits of one tick travel in batches',
  { virtual: true, skip: ['proxy'] },
  async (world) => {
    const app = await world.connect()
    const readAll = (load) => Promise.all(times(64, (index) => app.cacheAside(`k${index}`, load, TTL)))
    await app.cacheAside('loads the scripts', () => 1, TTL)
    world.clearCommands()
    await readAll(() => 1)
    expect([CLAIM, FILL].map((script) => app.commands(calls(script)).length)).toEqual([2, 2])
    expect(sentBy(app)).toHaveLength(6)
    world.clearCommands()
    await readAll(mustNotLoad)
    expect(sentBy(app).map(({ name }) => name)).toEqual(['MGET', 'MGET'])
  },
)

contract('the releases of one tick travel in batches', BOTH, async (world) => {
  const app = await world.connect()
  const keys = times(64, (index) => `k${index}`)
  await app.cache.many(keys, () => new Map(), { ...TTL, nullTtl: 0 })
  expect(app.commands(calls(RENEW))).toHaveLength(2)
  expect(await world.keys()).toEqual([])
})

contract('the waiters of one key all learn of a close in one batch of claims', BOTH, async (world) => {
  const [holder, app] = [await world.connect(), await world.connect()]
  const slow = fakeRow().slowLoad()
  const loading = holder.cacheAside('k', slow.load, TTL)
  await slow.started
  const reads = Promise.allSettled(times(20, () => app.cacheAside('k', mustNotLoad, TTL)))
  await missed(world, app, 20)
  await app.close()
  expect((await reads).map(({ reason }) => reason.code)).toEqual(times(20, () => 'CLOSED'))
  expect(app.commands(calls(CLAIM)).length).toBeLessThanOrEqual(3)
  slow.finish()
  await loading
})

contract('a large entry is read once for all callers of one tick', BOTH, async (world) => {
  const app = await world.connect()
  await app.cacheAside('k', () => ['x'.repeat(1_000_000)], TTL)
  world.clearCommands()
  const values = await Promise.all(times(100, () => app.cacheAside('k', mustNotLoad, TTL)))
  expect(new Set(values).size).toBe(100)
  expect(sentBy(app).map(({ name, args }) => [name, args.length])).toEqual([['MGET', 1]])
})

contract('a hit is one round trip, with its tags and its version', { virtual: true }, async (world) => {
  const app = await world.connect()
  const options = { ...TTL, tags: ['a', 'b'], version: 2 }
  await app.cacheAside('k', () => 1, options)
  world.clearCommands()
  await app.cacheAside('k', mustNotLoad, options)
  expect(sentBy(app).map(({ name }) => name)).toEqual(['MGET'])
})

contract("an ORM's rows get one warning, which says to cache plain rows", BOTH, async (world) => {
  class InternalCache {}
  class Model {
    $__ = new InternalCache()
    save() {}
    toJSON() {}
  }
  class Order extends Model {}
  const app = await world.connect({ types: { Order } })
  const warnings = []
  app.on('warning', ({ message }) => warnings.push(message))
  await app.cacheAside('a', () => [new Order()], TTL)
  await app.cacheAside('b', () => new Model(), TTL)
  expect(warnings).toEqual([expect.stringMatching(/row of an ORM \(Order\)\. Cache plain rows .* encode/)])
})

contract(
  'a bad argument is refused by name, before anything is sent',
  { only: ['engine'] },
  async (world) => {
    const { cacheAside, cache } = await world.connect()
    world.clearCommands()
    const load = mustNotLoad
    for (const [call, message] of [
      [() => cacheAside('', load, TTL), /^key must be a non-empty string; got ""/],
      [() => cacheAside(undefined, load, TTL), /^key must be a non-empty string; got undefined/],
      [() => cacheAside('\ud800', load, TTL), /^key must be well-formed/],
      [() => cacheAside('k', Promise.resolve(), TTL), /^load must be a function; got a promise/],
      [() => cacheAside('k', load), /^the options of a cache read must be an object with a ttl/],
      [() => cacheAside('k', load, {}), /^ttl must be a duration above zero/],
      [() => cacheAside('k', load, { ttl: 0 }), /^ttl must be a duration above zero/],
      [() => cacheAside('k', load, { ttl: '60' }), /^ttl must be .* text with a unit/],
      [() => cacheAside('k', load, { ttl: 60 }), /^ttl must be written with its unit/],
      [() => cacheAside('k', load, { ...TTL, jitter: '2m' }), /^jitter must be a fraction below 1/],
      [() => cacheAside('k', load, { ...TTL, tag: 'a' }), /has no "tag"/],
      [() => cacheAside('k', load, { ...TTL, tags: times(101, String) }), /tags must be at most 100/],
      [() => cacheAside('k', load, { ...TTL, version: {} }), /^version must be a string or a number/],
      [() => cache.many('k', load, TTL), /^keys must be an array/],
      [() => cache.many(times(5001, String), load, TTL), /keys must be at most 5000/],
      [() => cache.invalidate(['k', undefined]), /^key must be/],
      [() => cache.invalidateTag(''), /^tag must be/],
      [() => cache.update('k'), /^write must be a function/],
      [() => cache.update('k', load, { whenUnavailable: 'allow' }), /^whenUnavailable must be one of/],
    ]) {
      await expect(call()).rejects.toMatchObject({
        code: 'BAD_ARGUMENT',
        message: expect.stringMatching(message),
      })
    }
    expect(world.commands()).toEqual([])
  },
)
