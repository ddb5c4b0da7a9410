import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BOTH, failing, fakeRow, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const ONCE = { only: ['engine'] }
const BAD = { code: 'BAD_ARGUMENT' }
const rowsOf = (ids) => new Map(ids.map((id) => [id, `row ${id}`]))

contract('a defined function and hand-written keys read and end the same entries', BOTH, async (world) => {
  const [{ cache }, other] = [await world.connect(), await world.connect()]
  const row = fakeRow()
  const product = cache.define('product', async (id) => `${id} ${await row.load()}`, TTL)
  expect([await product(7), await product('7'), row.loads]).toEqual(['7 v1', '7 v1', 1])
  expect(await other.cacheAside(product.key(7), mustNotLoad, TTL)).toBe('7 v1')

  const writes = [
    (write) => product.update(7, write),
    (write) => other.cache.update('product:7', write),
    (write) => (write(), product.invalidate('7')),
    (write) => (write(), product.refresh(7)),
    (write) => (write(), product.clear()),
  ]
  for (const [index, run] of writes.entries()) {
    await run(() => (row.value = index))
    expect(await product(7)).toBe(`7 ${index}`)
  }
  expect(await product.many([8, 7, 8])).toEqual(['8 4', '7 4', '8 4'])
})

contract(
  'a function of no argument has its name as its key, and clears only its own',
  BOTH,
  async (world) => {
    const { cache, cacheAside } = await world.connect()
    const home = cache.define('home', (page = 1) => page, { ...TTL, version: 2 })
    await cacheAside('homes', () => 'kept', TTL)
    expect([home.key(), await home(), await home(2)]).toEqual(['home', 1, 2])
    expect(await home.inspect()).toMatchObject({ wouldHit: true, version: '2' })
    expect(await home.clear()).toBe(2)
    expect(await home.inspect()).toMatchObject({ wouldHit: false })
    expect(await cacheAside('homes', mustNotLoad, TTL)).toBe('kept')
  },
)

contract('an argument that is changed after the call does not reach the loader', ONCE, async (world) => {
  const { cache } = await world.connect()
  const list = cache.define('list', ({ at }) => at.page, TTL)
  const query = { at: { page: 0 } }
  expect(await Promise.all(times(3, () => (query.at.page++, list(query))))).toEqual([1, 2, 3])
})

contract('tags and the guard follow the argument, and tags may nest', BOTH, async (world) => {
  const { cache, bloom } = await world.connect({ durable: true })
  const filter = bloom('ids', { capacity: 100 })
  await filter.rebuild([1, 2])
  const loaded = []
  const product = cache.define('product', ({ id }) => (id < 3 ? (loaded.push(id), id) : null), {
    ...TTL,
    tags: ({ id }) => ['all', [[`row:${id}`]]],
    guard: { filter, item: ({ id }) => id },
  })
  const ids = [{ id: 1 }, { id: 2 }, { id: 3 }]
  expect(await product.many(ids)).toEqual([1, 2, undefined])
  await cache.invalidateTag([['row:2']])
  await product.many(ids)
  expect(loaded.toSorted()).toEqual([1, 2, 2])
})

contract('with loadMany, the misses of one turn are one call', async (world) => {
  const { cache } = await world.connect()
  const asked = []
  const loadMany = (ids) => (
    asked.push(ids.toSorted((a, b) => a - b)),
    rowsOf(ids.filter(Boolean).map(String))
  )
  const product = cache.define('product', mustNotLoad, { ...TTL, loadMany })
  await product(99)
  const ids = times(100, (index) => index)
  const resolver = async (id) => (await null, product(id))
  const [many, ...single] = await Promise.all([product.many([5, 100]), ...[...ids, ...ids].map(resolver)])
  expect(many).toEqual(['row 5', 'row 100'])
  expect(single).toEqual([...ids, ...ids].map((id) => (id ? `row ${id}` : null)))
  expect(await product(0)).toBe(null)
  expect(asked).toEqual([[99], [...ids.slice(0, 99), 100]])
})

contract(
  'entries of one batch end by their own tags, and so do those built from them',
  BOTH,
  async (world) => {
    const { cache } = await world.connect()
    const asked = []
    const loadMany = (all) => (asked.push(all.length), new Map(all.map(({ id }) => [{ id }, asked.length])))
    const product = cache.define('product', mustNotLoad, { ...TTL, loadMany, tags: ({ id }) => `row:${id}` })
    const page = cache.define('page', (id) => product({ id }), TTL)
    const [first] = await page.many([1, 2])
    await cache.invalidateTag('row:2', NO_DELAY)
    expect(await page.many([1, 2])).toEqual([first, asked.length])
    expect(asked.reduce((sum, count) => sum + count)).toBe(3)
  },
)

contract('a call that is refused or aborted does not hold up its batch', ONCE, async (world) => {
  const { cache } = await world.connect()
  const product = cache.define('product', mustNotLoad, { ...TTL, loadMany: rowsOf })
  const calls = [product(1, { signal: AbortSignal.abort('gone') }), product(NaN), product(2)]
  expect(await Promise.allSettled(calls)).toMatchObject([
    { reason: 'gone' },
    { reason: BAD },
    { value: 'row 2' },
  ])
})

contract('a batch is one call while Redis is down too', { virtual: true }, async (world) => {
  const app = await world.connect()
  app.on('outage', () => {})
  const product = app.cache.define('product', mustNotLoad, { ...TTL, loadMany: rowsOf })
  app.faults.cut()
  expect(await product.many([1, 2, 3])).toEqual(['row 1', 'row 2', 'row 3'])
  expect(app.stats()['cache:load'].count).toBe(1)
})

contract('a name can be defined again, and its figures go on', { virtual: true }, async (world) => {
  const app = await world.connect()
  const before = app.cache.define('product', () => world.sleep(30).then(() => 'old'), TTL)
  await before(1)
  const after = app.cache.define('product', () => 'new', TTL)
  expect(await after.many([1, 2])).toEqual(['old', 'new'])
  await app.cacheAside('other', () => 1, TTL)
  const stats = app.stats()
  expect(stats['cache:hit'].byName).toEqual({ product: { count: 1, totalMs: 0 } })
  expect(stats['cache:miss']).toEqual({ count: 3, totalMs: 0, byName: { product: { count: 2, totalMs: 0 } } })
  expect(stats['cache:load'].byName).toEqual({ product: { count: 2, totalMs: 30 } })
})

contract('each write has an event', ONCE, async (world) => {
  const { cache, on } = await world.connect()
  const events = []
  on('cache:write', (event) => events.push(event))
  const product = cache.define('product', mustNotLoad, TTL)
  await product.update(7, ({ touch }) => touch('list', { tags: 'shop' }))
  await cache.update('k', failing).catch(() => {})
  await cache.invalidateTag('shop')
  await cache.clear('p')
  expect(events).toMatchObject([
    { operation: 'update', name: 'product', keys: ['product:7', 'list'], tags: ['shop'], failed: false },
    { operation: 'update', name: undefined, keys: ['k'], failed: true },
    { operation: 'invalidate', keys: [], tags: ['shop'] },
    { operation: 'clear', prefix: 'p' },
  ])
})

contract('what would give a wrong key or a wrong entry is refused', ONCE, async (world) => {
  const { cache } = await world.connect()
  const product = cache.define('product', (id) => id, TTL)
  const batched = (rows) => cache.define('batched', (id) => id, { ...TTL, loadMany: () => rows })(1)
  const calls = [
    product(),
    product(1, 2),
    product.many(1),
    product.refresh(undefined),
    product.invalidate({ id: NaN }),
    product.update(undefined, mustNotLoad),
    product.clear(7),
    batched(['row 1']),
    batched(new Map([['batched:1', 'row 1']])),
  ]
  expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => ({ reason: BAD })))
  expect(() => cache.define('product:list', () => 1, TTL)).toThrow('would share keys')
  expect(() => cache.define('list', (shop, page) => shop + page, TTL)).toThrow('take an object')
  expect(() => cache.define('list', () => 1, {})).toThrow('ttl must be')
  expect(() => cache.define('list', () => 1, { ...TTL, tag: 'a' })).toThrow('has no "tag"')
})

contract('a row is matched although loadMany has changed its argument', BOTH, async (world) => {
  const { cache } = await world.connect()
  const loadMany = (lists) => new Map(lists.map((ids) => [ids, `${ids[0]} of ${ids.sort()}`]))
  const first = cache.define('first', mustNotLoad, { ...TTL, loadMany })
  expect(await Promise.all([first([1, 2]), first([2, 1])])).toEqual(['1 of 1,2', '2 of 1,2'])
})

contract('with loadMany, a row that refresh finds missing is null too', BOTH, async (world) => {
  const { cache } = await world.connect()
  const tagsOf = (row) => (row === null ? [] : row.shop)
  const product = cache.define('product', () => undefined, { ...TTL, tagsOf, loadMany: mustNotLoad })
  expect([await product.refresh(7), await product(7)]).toEqual([null, null])
})
