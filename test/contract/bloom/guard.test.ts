import { expect, vi } from 'vitest'
import { findItems, stopGuarding } from '../../../src/patterns/bloom/scripts.js'
import { calls, contract } from '../../support/contract.js'
import { heldSource, range } from './items.js'
import { openShop } from './shop.js'

contract('an unknown item never reaches the loader, and nothing is cached', async (world) => {
  const { app, filter, query, read } = await openShop(world, { audits: false })
  await filter.rebuild(['row'])
  expect(await Promise.all(range(20).map(read))).toEqual(Array(20).fill(undefined))
  expect(query).not.toHaveBeenCalled()
  expect(await world.keys()).toEqual([`${world.prefix}bloom:rows`])
  expect(app.stats()['cache:guarded'].count).toBe(20)
  if (world.topology !== 'cluster') expect(app.commands(calls(findItems))).toHaveLength(1)
})

contract('a hit pays nothing for the guard', async (world) => {
  const { app, filter, read } = await openShop(world)
  await filter.rebuild(['row'])
  expect([await read('row'), await read('row'), await read('row')]).toEqual(Array(3).fill({ id: 'row' }))
  expect(app.commands(calls(findItems))).toHaveLength(1)
})

contract('cache.many loads only the items that the filter knows', async (world) => {
  const { app, filter } = await openShop(world, { audits: false })
  await filter.rebuild(['a'])
  const load = vi.fn((keys) => new Map(keys.map((key) => [key, 1])))
  const guard = { filter, item: (key) => key.slice(2) }
  expect(await app.cache.many(['k:a', 'k:b'], load, { ttl: '1m', guard })).toEqual([1, undefined])
  expect(load.mock.calls).toEqual([[['k:a']]])
})

contract('no row is hidden before a rebuild has completed, nor after an eviction', async (world) => {
  const rows = range(6)
  const { filter, read } = await openShop(world, { audits: false, rows })
  const expectNextRow = async (id = rows[next++]) => expect(await read(id)).toEqual({ id })
  let next = 0

  await expectNextRow()
  await filter.add('new')
  await expectNextRow()
  const source = heldSource(rows)
  const rebuilding = filter.rebuild(source)
  await source.reached
  await expectNextRow()
  source.release()
  await rebuilding
  await expectNextRow()
  await world.redis.del(`${world.prefix}bloom:rows`)
  await expectNextRow()
  await filter.add('newer')
  await expectNextRow()
})

contract('a filter that is unreachable hides no row', async (world) => {
  const { app, filter, read } = await openShop(world, { audits: false })
  await filter.rebuild([])
  expect(await read('row')).toBeUndefined()
  app.faults.cut()
  expect(await read('row')).toEqual({ id: 'row' })
})

contract('about one refusal in a hundred goes to the loader', { only: ['engine'] }, async (world) => {
  const { filter, query, read, warnings } = await openShop(world)
  await filter.rebuild(['row'])
  expect(new Set(await Promise.all(range(3000).map(read)))).toEqual(new Set([undefined]))
  expect(query.mock.calls.length).toBeGreaterThan(10)
  expect(query.mock.calls.length).toBeLessThan(60)
  expect(await world.keys()).toHaveLength(1)
  expect(warnings).toEqual([])
})

contract('a row that turns up stops the guard in every process until the next rebuild', async (world) => {
  const rows = ['a', 'b']
  const [auditor, other] = [
    await openShop(world, { audits: true, rows }),
    await openShop(world, { audits: false, rows }),
  ]
  await auditor.filter.rebuild([])
  expect(await other.read('b')).toBeUndefined()
  expect(await auditor.read('a')).toEqual({ id: 'a' })
  expect(auditor.warnings).toEqual(['HOLDFAST_FILTER_OUT_OF_DATE'])
  expect(await other.read('b')).toEqual({ id: 'b' })
  expect(await other.filter.info()).toMatchObject({ guarding: false })

  await auditor.filter.rebuild(rows)
  expect(await other.read('c')).toBeUndefined()
})

contract('a row that was added between the check and the load is no alarm', async (world) => {
  const { filter, query, read, warnings } = await openShop(world, { audits: true })
  await filter.rebuild([])
  query.mockImplementationOnce(async (id) => (await filter.add(id)) && { id })
  expect(await read('row')).toEqual({ id: 'row' })
  expect(warnings).toEqual([])
  expect(await filter.info()).toMatchObject({ guarding: true })
})

contract('an alarm that Redis missed is raised again', async (world) => {
  const { app, filter, read, warnings } = await openShop(world, { audits: true })
  await filter.rebuild([])
  app.faults.failAll(calls(stopGuarding), 'BUSY Redis is busy running a script')
  expect(await read('row')).toEqual({ id: 'row' })
  expect(await filter.info()).toMatchObject({ guarding: true })
  expect(await read('unknown')).toBeNull()
  app.faults.heal()
  await world.until(() => warnings.length === 1)
  expect(await filter.info()).toMatchObject({ guarding: false })
})

contract('a bad guard is refused before anything is sent', { only: ['engine'] }, async (world) => {
  const { app, filter } = await openShop(world)
  for (const guard of [null, filter, { filter }, { filter: {}, item: 1 }, { filter, item: NaN }]) {
    await expect(app.cacheAside('k', () => 1, { ttl: '1m', guard })).rejects.toMatchObject({
      code: 'BAD_ARGUMENT',
    })
  }
  expect(app.commands()).toEqual([])
})

contract(
  'rows that are found missing together give one warning for each rebuild',
  { virtual: true },
  async (world) => {
    const { bloom, cacheAside, on } = await world.connect()
    const filter = bloom('products', { capacity: 100 })
    const warnings = []
    on('warning', ({ code }) => warnings.push(code))
    for (const round of [1, 2]) {
      await filter.rebuild([])
      const read = (_, item) =>
        cacheAside(`${round}:${item}`, () => 'row', { ttl: '1m', guard: { filter, item } })
      await Promise.all(Array.from({ length: 800 }, read))
      expect(warnings).toEqual(Array(round).fill('HOLDFAST_FILTER_OUT_OF_DATE'))
    }
  },
)
