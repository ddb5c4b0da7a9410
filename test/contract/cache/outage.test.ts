import { expect } from 'vitest'
import { FILL } from '../../../src/patterns/cache/store.js'
import { WRITE } from '../../../src/patterns/cache/writer.js'
import { calls, contract } from '../../support/contract.js'
import { deferred, fakeRow, missed, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const QUICK = { timeout: '400ms' }
const UNAVAILABLE = { code: 'UNAVAILABLE' }

const isCachedAs = (app, value, options = TTL) =>
  app.cacheAside('k', mustNotLoad, options).then(
    (found) => found === value,
    () => false,
  )

for (const fault of ['cut', 'freeze']) {
  contract(
    `${fault}: a read reaches the loader within timeout, then at once`,
    { virtual: true },
    async (world) => {
      const app = await world.connect()
      app.faults[fault]()
      const began = world.now()
      expect(await app.cacheAside('k', () => 1, TTL)).toBe(1)
      const opened = world.now()
      expect(opened - began).toBeLessThanOrEqual(1000)
      expect(await app.cacheAside('k', () => 2, TTL)).toBe(2)
      expect(world.now()).toBe(opened)
    },
  )

  contract(`${fault}: caching resumes by itself`, async (world) => {
    const app = await world.connect(QUICK)
    await app.cacheAside('k', () => 'cached', TTL)
    app.faults[fault]()
    expect(await app.cacheAside('k', () => 'loaded', TTL)).toBe('loaded')
    app.faults.heal()
    await world.until(() => isCachedAs(app, 'cached'))
  })

  contract(`${fault}: invalidate rejects, and lands later`, async (world) => {
    const [writer, other] = [await world.connect(QUICK), await world.connect()]
    await other.cacheAside('k', () => 'old', TTL)
    writer.faults[fault]()
    await expect(writer.cache.invalidate('k')).rejects.toMatchObject(UNAVAILABLE)
    writer.faults.heal()
    await world.until(async () => (await other.cacheAside('k', () => 'new', TTL)) === 'new')
  })

  contract(`${fault}: update rejects before its write`, async (world) => {
    const app = await world.connect(QUICK)
    app.faults[fault]()
    await expect(app.cache.update('k', mustNotLoad)).rejects.toMatchObject(UNAVAILABLE)
  })
}

for (const [method, name] of [
  ['invalidate', 'k'],
  ['invalidateTag', 't'],
]) {
  contract(`until ${method} lands, its instance does not read the key from the cache`, async (world) => {
    const app = await world.connect(QUICK)
    await app.cacheAside('k', () => 'old', { ...TTL, tags: 't', local: true })
    app.faults.failAll(calls(WRITE), 'BUSY Redis is busy running a script')
    await expect(app.cache[method](name)).rejects.toMatchObject(UNAVAILABLE)
    expect(await app.cacheAside('k', () => 'new', { ...TTL, local: true })).toBe('new')
  })
}

contract('an invalidation whose reply is lost is sent again', async (world) => {
  const app = await world.connect()
  await app.cacheAside('k', () => 'old', TTL)
  void app.faults.loseNextReply(calls(WRITE))
  await app.cache.invalidate('k')
  expect(await app.cacheAside('k', () => 'new', TTL)).toBe('new')
})

contract('a fill whose reply is lost gives its value, and vouches for it to nobody', async (world) => {
  const [app, writer] = [await world.connect(), await world.connect()]
  const row = fakeRow()
  void app.faults.loseNextReply(calls(FILL))
  const page = () => app.cacheAside('page', () => app.cacheAside('k', row.load, TTL), TTL)
  expect(await page()).toBe('v1')
  await writer.cache.update('k', () => (row.value = 'v2'), NO_DELAY)
  expect(await page()).toBe('v2')
})

contract('an invalidate that comes while close is draining lands', async (world) => {
  const [app, other] = [await world.connect(), await world.connect()]
  await other.cacheAside('k', () => 'old', TTL)
  const slow = fakeRow().slowLoad()
  const reading = app.cacheAside('slow', slow.load, TTL)
  await slow.started
  const closing = app.close()
  await app.cache.invalidate('k')
  slow.finish()
  await Promise.all([reading, closing])
  expect(await other.cacheAside('k', () => 'new', TTL)).toBe('new')
  await expect(app.cache.invalidate('k')).rejects.toMatchObject({ code: 'CLOSED' })
})

contract('the queue of invalidations is bounded', { only: ['engine'] }, async (world) => {
  const app = await world.connect()
  app.faults.cut()
  await expect(app.cache.invalidate(times(10_000, String))).rejects.toMatchObject(UNAVAILABLE)
  await expect(app.cache.invalidate('0')).rejects.toMatchObject(UNAVAILABLE)
  await expect(app.cache.invalidate('one more')).rejects.toMatchObject({ code: 'OVERLOADED' })
  const update = app.cache.update('one more', mustNotLoad, { whenUnavailable: 'write' })
  await expect(update).rejects.toMatchObject({ code: 'OVERLOADED' })
})

contract("whenUnavailable: 'write' runs the write and queues the invalidation", async (world) => {
  const [writer, other] = [await world.connect(QUICK), await world.connect()]
  await other.cacheAside('k', () => 'old', TTL)
  writer.faults.cut()
  expect(await writer.cache.update('k', () => 'written', { whenUnavailable: 'write' })).toBe('written')
  writer.faults.heal()
  await world.until(async () => (await other.cacheAside('k', () => 'new', TTL)) === 'new')
})

for (const [server, durable, policy, outcome] of [
  ['is durable', true, 'noeviction', 'v2'],
  ['is durable and evicts only what expires', true, 'volatile-lru', 'v2'],
  ['may evict any key', true, 'allkeys-lru', 'INVALIDATION_PENDING'],
  ['may forget', false, 'noeviction', 'INVALIDATION_PENDING'],
]) {
  contract(
    `if a Redis that ${server} goes away during a write, update gives ${outcome}`,
    { only: ['engine', 'redis'], config: { maxmemory: '1gb', 'maxmemory-policy': policy } },
    async (world) => {
      const [writer, other] = [await world.connect({ ...QUICK, durable }), await world.connect({ durable })]
      const row = fakeRow()
      async function write() {
        writer.faults.cut()
        await other.cacheAside('k', row.load, TTL)
        return (row.value = 'v2')
      }
      expect(await writer.cache.update('k', write).catch(({ code }) => code)).toBe(outcome)
      expect(await other.cacheAside('k', row.load, TTL)).toBe('v2')
    },
  )
}

contract(
  'update rejects with the result if the write outlasts its mark',
  { virtual: true },
  async (world) => {
    const [writer, other] = [await world.connect({ durable: true }), await world.connect()]
    async function write() {
      writer.faults.cut()
      await world.sleep('12s')
      await other.cacheAside('k', () => 'old', TTL)
      return 'written'
    }
    const error = await writer.cache.update('k', write).catch((reason) => reason)
    expect([error.code, error.result]).toEqual(['INVALIDATION_PENDING', 'written'])
    writer.faults.heal()
    await world.sleep('1s')
    expect(await other.cacheAside('k', () => 'new', TTL)).toBe('new')
  },
)

contract('in an outage loads are shared, but not with a caller who came after one began', async (world) => {
  const app = await world.connect(QUICK)
  app.faults.cut()
  await app.cacheAside('opens the breaker', () => 1, TTL)
  const row = fakeRow()
  const slow = row.slowLoad()
  const early = Promise.all(times(20, () => app.cacheAside('k', slow.load, TTL)))
  await slow.started
  row.value = 'v2'
  const late = Promise.all(times(20, () => app.cacheAside('k', row.load, TTL)))
  await missed(world, app, 41)
  slow.finish()
  expect([new Set(await early), new Set(await late), row.loads]).toEqual([
    new Set(['v1']),
    new Set(['v2']),
    2,
  ])
})

contract('in an outage loads are capped, then queued, then refused', { virtual: true }, async (world) => {
  const app = await world.connect({ maxOutageLoads: 2, maxQueuedLoads: 3 })
  app.faults.cut()
  let [running, mostRunning] = [0, 0]
  async function load() {
    mostRunning = Math.max(mostRunning, ++running)
    await world.sleep(100)
    running--
    return app.cacheAside(`nested ${world.random.hex(8)}`, () => 'row', TTL)
  }
  const outcomes = await Promise.allSettled(times(7, (index) => app.cacheAside(`k${index}`, load, TTL)))
  expect(outcomes.map(({ value, reason }) => value ?? reason.code)).toEqual([
    ...times(5, () => 'row'),
    ...times(2, () => 'OVERLOADED'),
  ])
  expect(mostRunning).toBe(2)
})

contract(
  'a full Redis still serves hits and takes invalidations',
  { exclusive: true, only: ['engine', 'redis'] },
  async (world) => {
    const app = await world.connect()
    await app.cacheAside('k', () => 'old', TTL)
    await world.redis.config('SET', 'maxmemory', '1')
    expect(await app.cacheAside('k', mustNotLoad, TTL)).toBe('old')
    await app.cache.update('k', () => {}, NO_DELAY)
    await app.cache.invalidateTag('t')
    expect(await app.cacheAside('k', () => 'new', TTL)).toBe('new')
    expect(await app.cacheAside('k', () => 'newer', TTL)).toBe('newer')
  },
)

contract('close sends queued invalidations and lets a load finish', { virtual: true }, async (world) => {
  const [app, other] = [await world.connect(), await world.connect()]
  await other.cacheAside('k', () => 'old', TTL)
  app.faults.cut()
  await app.cache.invalidate('k').catch(() => {})
  const gate = deferred()
  const reading = app.cacheAside(
    'slow',
    () => gate.promise.then(() => app.cacheAside('nested', () => 1, TTL)),
    TTL,
  )
  const closing = app.close()
  await expect(app.cacheAside('k', mustNotLoad, TTL)).rejects.toMatchObject({ code: 'CLOSED' })
  await world.sleep('2s')
  app.faults.heal()
  gate.resolve()
  await closing
  expect([await reading, await other.cacheAside('k', () => 'new', TTL)]).toEqual([1, 'new'])
  expect(app.clock.pendingTimers).toBe(0)
})

contract(
  'the timeout of close ends the reads that wait behind a hung loader',
  { virtual: true },
  async (world) => {
    const app = await world.connect({ maxOutageLoads: 1 })
    app.on('outage', () => {})
    app.faults.cut()
    const hung = fakeRow().slowLoad()
    void app.cacheAside('k', hung.load, TTL)
    await hung.started
    const codes = []
    for (const key of ['k', 'queued'])
      app.cacheAside(key, mustNotLoad, TTL).catch(({ code }) => codes.push(code))
    await app.close({ timeout: '2s' })
    await world.sleep(1)
    expect(codes).toEqual(['CLOSED', 'CLOSED'])
    expect(app.clock.pendingTimers).toBe(0)
  },
)
