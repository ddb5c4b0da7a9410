import { AsyncResource } from 'node:async_hooks'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BOTH, deferred, failing, fakeRow, missed, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const PRODUCT = { ...TTL, tags: 't' }

/** A site that is built from a page that is built from a product. */
function siteOf({ cacheAside }, row, options = PRODUCT) {
  const page = () => cacheAside('page', () => cacheAside('product', row.load, options), TTL)
  return () => cacheAside('site', page, TTL)
}

for (const [name, write] of Object.entries({
  'an update': (cache) => cache.update('product', () => {}, NO_DELAY),
  'the end of a tag': (cache) => cache.invalidateTag('t', NO_DELAY),
  'a refresh': (cache) => cache.refresh('product', () => 'v2', PRODUCT),
})) {
  contract(`${name} ends the entries that were built from the entry, to any depth`, async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    const row = fakeRow()
    const site = siteOf(reader, row)
    await site()
    expect(await writer.cacheAside('site', mustNotLoad, TTL)).toBe('v1')
    row.value = 'v2'
    await write(writer.cache)
    expect(await site()).toBe('v2')
    expect(await writer.cacheAside('site', mustNotLoad, TTL)).toBe('v2')
  })
}

contract('an entry ends with a hit, a shared load and a row of many alike', BOTH, async (world) => {
  const app = await world.connect()
  const { cacheAside, cache } = app
  await cacheAside('hit', () => 1, TTL)
  const slow = fakeRow(2).slowLoad()
  void cacheAside('shared', slow.load, TTL)
  await slow.started
  const loadPage = () =>
    Promise.all([
      cacheAside('hit', () => 1, TTL),
      cacheAside('shared', () => 2, TTL),
      cache.many(['absent'], () => new Map(), TTL),
    ])
  const first = cacheAside('page', loadPage, TTL)
  await missed(world, app, 5)
  slow.finish()
  await first
  for (const key of ['hit', 'shared', 'absent']) {
    expect(await cacheAside('page', mustNotLoad, TTL)).toEqual([1, 2, [null]])
    await cache.invalidate(key, NO_DELAY)
    await expect(cacheAside('page', failing, TTL)).rejects.toThrow('database is down')
    await cacheAside('page', loadPage, TTL)
  }
})

contract(
  'an inner entry that is written while the outer one loads is not served in it',
  BOTH,
  async (world) => {
    const { cacheAside, cache } = await world.connect()
    const row = fakeRow()
    const product = () => cacheAside('product', row.load, TTL)
    async function page() {
      const seen = await product()
      await cache.update('product', () => (row.value = 'v2'), NO_DELAY)
      return [seen, await product()]
    }
    expect(await cacheAside('page', page, TTL)).toEqual(['v1', 'v2'])
    expect(await cacheAside('page', () => 'loaded again', TTL)).toBe('loaded again')
  },
)

contract(
  'an entry expires with an inner one, and may then be served as stale',
  { virtual: true },
  async (world) => {
    const { cacheAside } = await world.connect()
    const [inner, outer] = ['1s', '1h'].map((ttl) => ({ ttl, staleIfError: '1m' }))
    await cacheAside('page', () => cacheAside('product', () => 'old', inner), outer)
    await world.sleep('2s')
    expect(await cacheAside('page', failing, outer)).toBe('old')
    expect(await cacheAside('page', () => 'new', outer)).toBe('new')
  },
)

for (const [name, inner] of Object.entries({
  'gave its fallback': ({ cacheAside }) => cacheAside('k', failing, { ...TTL, fallback: 'none' }),
  'gave a stale value': ({ cacheAside }) => cacheAside('k', failing, { ttl: '10ms', staleIfError: '1m' }),
  failed: ({ cacheAside }) => cacheAside('k', failing, TTL).catch(() => 'none'),
  'was not stored': ({ cacheAside }) => cacheAside('k', () => null, { ...TTL, nullTtl: 0 }),
})) {
  contract(`nothing is stored if an inner read ${name}`, BOTH, async (world) => {
    const app = await world.connect()
    await app.cacheAside('k', () => 'expired', { ttl: '10ms', staleIfError: '1m' })
    await world.sleep(30)
    await app.cacheAside('site', () => app.cacheAside('page', () => inner(app), TTL), TTL)
    for (const key of ['site', 'page']) expect(await app.cacheAside(key, () => 'loaded', TTL)).toBe('loaded')
  })
}

contract('an entry may be built from 1,000 entries and tags, and no more', BOTH, async (world) => {
  const { cacheAside, cache, on } = await world.connect()
  const warnings = []
  on('warning', ({ message }) => warnings.push(message))
  const rows = (keys) => new Map(keys.map((key) => [key, 1]))
  const count = (length) => async () => (await cache.many(times(length, String), rows, PRODUCT)).length
  await cacheAside('fits', count(999), TTL)
  expect(await cacheAside('fits', mustNotLoad, TTL)).toBe(999)
  for (const length of [1000, 1001]) expect(await cacheAside('large', count(length), TTL)).toBe(length)
  expect(warnings).toEqual([
    expect.stringMatching(/^"large" was not cached: .* more than 1000 entries and tags/),
  ])
})

for (const [name, inner] of Object.entries({
  update: (cache) => cache.update('product', () => {}, NO_DELAY),
  'update of a tag': (cache) => cache.update([], () => {}, { ...NO_DELAY, tags: 't' }),
  touch: (cache) => cache.update([], ({ touch }) => touch('product'), NO_DELAY),
  invalidate: (cache) => cache.invalidate('product', NO_DELAY),
})) {
  contract(`an inner ${name} stays marked until the outermost update has ended`, BOTH, async (world) => {
    const [{ cache }, other] = [await world.connect(), await world.connect()]
    const row = fakeRow()
    const read = () => other.cacheAside('product', row.load, PRODUCT)
    async function transaction() {
      await cache.update('middle', () => inner(cache), NO_DELAY)
      expect(await read()).toBe('v1')
      row.value = 'v2'
      expect(await read()).toBe('v2')
    }
    await cache.update('order', transaction, NO_DELAY)
    await read()
    expect(await other.cacheAside('product', mustNotLoad, PRODUCT)).toBe('v2')
  })
}

contract(
  'an update keeps its marks when one whose context leaked into it ends first',
  BOTH,
  async (world) => {
    const { cacheAside, cache } = await world.connect()
    const row = fakeRow()
    const [began, commit] = [deferred(), deferred()]
    const write = () => (began.resolve(), commit.promise.then(() => (row.value = 'v2')))
    let unrelated
    await cache.update(
      'other',
      () => ((unrelated = cache.update('k', write, NO_DELAY)), began.promise),
      NO_DELAY,
    )
    for (const value of [1, 2]) expect(await cacheAside('k', () => value, TTL)).toBe(value)
    commit.resolve()
    await unrelated
    expect(await cacheAside('k', row.load, TTL)).toBe('v2')
  },
)

contract(
  "a read into which a loader's context leaked is answered, and ends as usual",
  BOTH,
  async (world) => {
    const { cacheAside, cache } = await world.connect()
    const slow = fakeRow('page').slowLoad()
    let leaked
    const page = cacheAside('page', () => ((leaked = AsyncResource.bind(cacheAside)), slow.load()), TTL)
    await slow.started
    expect(await leaked('k', () => 'v1', TTL)).toBe('v1')
    slow.finish()
    expect(await page).toBe('page')
    await cache.invalidate('k', NO_DELAY)
    expect(await leaked('k', () => 'v2', TTL)).toBe('v2')
  },
)

contract("a read of a loader's key, into which its context leaked, shares the load", BOTH, async (world) => {
  const app = await world.connect()
  const slow = fakeRow().slowLoad()
  let leaked
  const first = app.cacheAside('k', () => ((leaked = AsyncResource.bind(app.cacheAside)), slow.load()), TTL)
  await slow.started
  const second = leaked('k', mustNotLoad, TTL)
  await Promise.race([second, missed(world, app, 2)])
  slow.finish()
  expect([await first, await second]).toEqual(['v1', 'v1'])
})

contract('a loader that awaits its own key is refused at once', { virtual: true }, async (world) => {
  const { cacheAside, cache } = await world.connect()
  const options = { ...TTL, wait: Infinity }
  const single = () => cacheAside('k', mustNotLoad, options)
  for (const call of [
    () => cacheAside('k', single, options),
    () => cacheAside('k', () => cache.many(['k'], mustNotLoad, options), options),
    () => cacheAside('k', () => cache.refresh('k', mustNotLoad, options), options),
    () => cache.many(['k'], single, options),
  ])
    await expect(call()).rejects.toMatchObject({ code: 'DEADLOCK' })
})

function categoriesOf({ cache }, parents) {
  const rowOf = async (id) => [id, { id, parent: id in parents ? await category(parents[id]) : null }]
  const loadMany = async (ids) => new Map(await Promise.all(ids.map(rowOf)))
  const category = cache.define('category', mustNotLoad, { ...TTL, loadMany })
  return category
}

contract('rows of one batch may be built from each other, and are stored', BOTH, async (world) => {
  const app = await world.connect()
  const category = categoriesOf(app, { 2: 1, 3: 2, 4: 2 })
  const rows = await category.many([1, 2, 3, 4, 99])
  expect(rows[3]).toEqual({ id: 4, parent: { id: 2, parent: { id: 1, parent: null } } })
  const misses = app.stats()['cache:miss'].count
  expect(await category.many([1, 2, 3, 4, 99])).toEqual(rows)
  expect(app.stats()['cache:miss'].count).toBe(misses)

  await category.invalidate(1)
  expect(await app.cacheAside('category:4', () => 'ended', TTL)).toBe('ended')
})

contract(
  'rows that are built from themselves are refused, and the rest of their batch is not',
  { virtual: true },
  async (world) => {
    const category = categoriesOf(await world.connect(), { 1: 2, 2: 1, 3: 3 })
    const outcomes = await Promise.allSettled([1, 2, 3, 99].map((id) => category(id)))
    expect(outcomes.map(({ reason, value }) => reason?.code ?? value.id)).toEqual([
      'DEADLOCK',
      'DEADLOCK',
      'DEADLOCK',
      99,
    ])
  },
)

contract(
  'a loader that asks for itself behind a callback is refused too',
  { virtual: true },
  async (world) => {
    const { cacheAside } = await world.connect()
    let loads = 0
    const load = () => new Promise((resolve, reject) => (loads++, read().then((row) => resolve(row), reject)))
    const read = () => cacheAside('k', load, TTL)
    await expect(read()).rejects.toMatchObject({ code: 'DEADLOCK' })
    expect(loads).toBe(2)
  },
)
