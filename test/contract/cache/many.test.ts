import { expect } from 'vitest'
import { PIN } from '../../../src/patterns/cache/store.js'
import { calls, contract } from '../../support/contract.js'
import { BOTH, failing, fakeRow, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const rowsOf = (keys) => new Map(keys.map((key) => [key, `row ${key}`]))

contract('one loader call gets the missing keys, and rows are matched by key', async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cacheAside('b', () => 'cached', TTL)
  const asked = []
  const load = (keys) => (asked.push(keys.toSorted()), rowsOf(['d', 'a']))
  const expected = ['row a', 'cached', null, 'row d', 'row a']
  expect(await cache.many(['a', 'b', 'c', 'd', 'a'], load, TTL)).toEqual(expected)
  expect(await cache.many(['a', 'b', 'c', 'd', 'a'], mustNotLoad, TTL)).toEqual(expected)
  expect(asked).toEqual([['a', 'c', 'd']])
  expect(await cache.many([], mustNotLoad, TTL)).toEqual([])
})

contract('overlapping calls in two instances load each key once', async (world) => {
  const apps = [await world.connect(), await world.connect()]
  const keys = times(100, (index) => `k${index}`)
  const loaded = []
  const load = async (missing) => (loaded.push(...missing), await world.sleep(20), rowsOf(missing))
  const orders = [keys, keys.toReversed()]
  const results = await Promise.all(apps.map((app, index) => app.cache.many(orders[index], load, TTL)))
  expect(results).toEqual(orders.map((order) => [...rowsOf(order).values()]))
  expect(loaded.toSorted()).toEqual(keys.toSorted())
})

contract("a key that another caller is loading does not hold up the others' load", async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const slow = fakeRow('slow').slowLoad()
  const single = a.cacheAside('x', slow.load, TTL)
  await slow.started
  const load = (keys) => (slow.finish(), rowsOf(keys))
  expect(await b.cache.many(['x', 'y'], load, TTL)).toEqual([await single, 'row y'])
})

contract('a key that is invalidated during the load is the only one not stored', async (world) => {
  const { cache } = await world.connect()
  await cache.many(['a', 'b'], (keys) => cache.invalidate('a', NO_DELAY).then(() => rowsOf(keys)), TTL)
  const reload = (keys) => new Map(keys.map((key) => [key, 'reloaded']))
  expect(await cache.many(['a', 'b'], reload, TTL)).toEqual(['reloaded', 'row b'])
})

contract('an array, or a Map by something other than the keys, is refused and not cached', async (world) => {
  const { cache } = await world.connect()
  for (const rows of [['row 1'], new Map([[1, 'row 1']])]) {
    await expect(cache.many(['p:1'], () => rows, TTL)).rejects.toMatchObject({ code: 'BAD_ARGUMENT' })
  }
  expect(await cache.many(['p:1'], rowsOf, TTL)).toEqual(['row p:1'])
})

contract('each missing key gets the fallback when the loader fails', async (world) => {
  const { cache } = await world.connect()
  await cache.many(['a'], rowsOf, TTL)
  const fallback = (_, key) => `no ${key}`
  expect(await cache.many(['a', 'b'], failing, { ...TTL, fallback })).toEqual(['row a', 'no b'])
})

contract('a loader may give only rows that were cached already', { virtual: true }, async (world) => {
  const { cache } = await world.connect()
  const everyRow = () => rowsOf(['a'])
  await cache.many(['a'], everyRow, TTL)
  expect(await cache.many(['a', 'absent'], everyRow, TTL)).toEqual(['row a', null])
})

contract('a tag is not pinned once for each key', { virtual: true }, async (world) => {
  const app = await world.connect()
  const keys = times(20, (index) => `k${index}`)
  const options = { ...TTL, tags: ['shop', 'catalogue'] }
  const rows = await app.cache.many(keys, rowsOf, options)
  expect(app.commands(calls(PIN)).length).toBeLessThan(keys.length)
  expect(await app.cache.many(keys, mustNotLoad, options)).toEqual(rows)
})

contract('a row that many found missing is not a null for a single read, nor the reverse', async (world) => {
  const { cacheAside, cache } = await world.connect()
  expect(await cache.many(['k'], () => new Map(), TTL)).toEqual([null])
  expect(await cacheAside('k', () => undefined, TTL)).toBe(undefined)
  expect(await cacheAside('k', mustNotLoad, TTL)).toBe(undefined)
  expect(await cache.many(['k'], mustNotLoad, TTL)).toEqual([null])
})

contract('with a version, a row does not end with the others of its call', BOTH, async (world) => {
  const { cache } = await world.connect()
  const options = { ...TTL, version: 2 }
  await cache.many(['a', 'b', 'c'], rowsOf, options)
  await cache.invalidate('a', NO_DELAY)
  const reload = (keys) => new Map(keys.map((key) => [key, 'reloaded']))
  expect(await cache.many(['a', 'b', 'c'], reload, options)).toEqual(['reloaded', 'row b', 'row c'])
})

contract('rows times the entries that their loader read are bounded', { virtual: true }, async (world) => {
  const { cacheAside, cache, on } = await world.connect()
  const warnings = []
  on('warning', ({ message }) => warnings.push(message))
  const pages = times(200, (index) => `page ${index}`)
  const load = (keys) => cache.many(times(501, String), rowsOf, TTL).then(() => rowsOf(keys))
  expect(await cache.many(pages, load, TTL)).toEqual([...rowsOf(pages).values()])
  expect(warnings).toEqual([expect.stringMatching(/^"page 0" was not cached: .* more than 500 entries/)])
  expect(await cacheAside('page 0', () => 'loaded', TTL)).toBe('loaded')
})
