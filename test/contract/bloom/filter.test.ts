import { expect } from 'vitest'
import { addItems } from '../../../src/patterns/bloom/scripts.js'
import { calls, contract } from '../../support/contract.js'
import { range, shareOf } from './items.js'

const ONCE_EACH = { only: ['engine', 'redis'] }

contract('add says whether an item is new, and another process has it', async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const { add, addMany } = a.bloom('a}b{', { capacity: 1000 })
  const { has, hasMany } = b.bloom('a}b{', { capacity: 1000 })
  expect(await has('é😀')).toBe(false)
  expect(await world.keys()).toEqual([])
  expect([await add('é😀'), await add('é😀'), await has('é😀')]).toEqual([true, false, true])
  expect(await addMany(['x', 'é😀', 'x', 'y'])).toEqual([true, false, false, true])
  expect(await hasMany(new Set(['y', 'z']))).toEqual([true, false])
  expect(await addMany([])).toEqual([])
})

contract('a number, a bigint and their text are one item', async (world) => {
  const filter = (await world.connect()).bloom('ids', { capacity: 100 })
  expect(await filter.addMany([7, '7', 7n, '07'])).toEqual([true, false, false, true])
})

contract('the calls of one tick share a round trip, and a long list goes in slices', async (world) => {
  const app = await world.connect()
  const filter = app.bloom('ids', { capacity: 1000 })
  await Promise.all(range(20).map(filter.add))
  expect(app.commands(calls(addItems))).toHaveLength(1)
  await filter.addMany(range(600))
  expect(app.commands(calls(addItems))).toHaveLength(1 + 3)
})

contract(
  'the rate holds at capacity and at three times it, with no false negative',
  ONCE_EACH,
  async (world) => {
    const filter = (await world.connect()).bloom('ids', { capacity: 2000, errorRate: 0.02 })
    for (const [count, layers] of [
      [2000, 1],
      [6000, 2],
    ]) {
      await filter.addMany(range(count))
      expect(shareOf(await filter.hasMany(range(count)))).toBe(1)
      const measured = shareOf(await filter.hasMany(range(8000, 'other:')))
      const info = await filter.info()
      expect(measured).toBeLessThanOrEqual(0.02)
      expect(Math.abs(measured - info.estimatedErrorRate)).toBeLessThan(0.004)
      expect(info.layers).toBe(layers)
      expect(info.count).toBeGreaterThan(count * 0.98)
    }
  },
)

contract('a tiny filter holds its rate through many layers', ONCE_EACH, async (world) => {
  const filter = (await world.connect()).bloom('ids', { capacity: 1, errorRate: 0.05 })
  await filter.addMany(range(1500))
  expect(shareOf(await filter.hasMany(range(1500)))).toBe(1)
  expect(shareOf(await filter.hasMany(range(2000, 'other:')))).toBeLessThanOrEqual(0.05)
  expect((await filter.info()).layers).toBe(6)
})

contract('a filter takes at most twice the textbook bits', ONCE_EACH, async (world) => {
  const app = await world.connect()
  for (const errorRate of [0.25, 0.208, 0.1, 0.01, 1e-4, 1e-9]) {
    const filter = app.bloom(`at ${errorRate}`, { capacity: 1000, errorRate })
    await filter.addMany(range(100))
    const { bytes } = await filter.info()
    expect(bytes * 8).toBeLessThanOrEqual((2 * 1000 * -Math.log(errorRate)) / Math.LN2 ** 2)
    expect(await world.redis.strlen(`${world.prefix}bloom:at ${errorRate}`)).toBeLessThanOrEqual(bytes)
  }
})

contract('other options never misread a filter, and take effect with a rebuild', async (world) => {
  const app = await world.connect()
  const other = app.bloom('ids', { capacity: 5000, errorRate: 0.001 })
  expect(await other.info()).toMatchObject({ count: 0, bytes: 0, capacity: 5000, guarding: false })
  await app.bloom('ids', { capacity: 100 }).addMany(range(50))
  await other.add('late')
  expect(shareOf(await other.hasMany([...range(50), 'late']))).toBe(1)
  expect(await other.info()).toMatchObject({ count: 51, capacity: 100, errorRate: 0.01 })
  await other.rebuild(range(50))
  expect(await other.info()).toMatchObject({ count: 51, capacity: 5000, errorRate: 0.001, guarding: true })
})

contract('a key that holds something else is refused and left alone', async (world) => {
  const filter = (await world.connect()).bloom('ids', { capacity: 100 })
  const key = `${world.prefix}bloom:ids`
  await world.redis.set(key, 'HFB2'.padEnd(100, '.'))
  for (const call of [() => filter.has(1), () => filter.add(1), () => filter.rebuild([1])]) {
    await expect(call()).rejects.toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringMatching(/newer format/),
    })
  }
  expect(await world.redis.get(key)).toBe('HFB2'.padEnd(100, '.'))
})

contract(
  'the journal holds only recent adds, and only the filter lasts',
  { virtual: true },
  async (world) => {
    const filter = (await world.connect()).bloom('ids', { capacity: 1000 })
    for (const item of range(100)) {
      await filter.add(item)
      await world.sleep('10s')
    }
    const journal = (await world.keys()).find((key) => key.includes('recent'))
    expect((await world.redis.hkeys(journal)).filter((field) => /^\d/.test(field))).toHaveLength(7)
    await world.sleep('1m')
    expect(await world.keys()).toEqual([`${world.prefix}bloom:ids`])
  },
)

contract('in an outage add and has reject, since either answer could be wrong', async (world) => {
  const app = await world.connect({ timeout: '300ms' })
  app.on('outage', () => {})
  const filter = app.bloom('ids', { capacity: 100 })
  app.faults.cut()
  await expect(filter.add(1)).rejects.toMatchObject({ code: 'UNAVAILABLE' })
  await expect(filter.has(1)).rejects.toMatchObject({ code: 'UNAVAILABLE' })
})

contract(
  'an add waits for a replica',
  { only: ['sentinel', 'cluster'], skip: ['no-wait'] },
  async (world) => {
    const app = await world.connect()
    await app.bloom('ids', { capacity: 100 }).add(1)
    expect(app.commands('wait')).not.toEqual([])
  },
)

contract('a bad argument is named before anything is sent', { only: ['engine'] }, async (world) => {
  const app = await world.connect()
  const bad = (name) =>
    expect.objectContaining({ code: 'BAD_ARGUMENT', message: expect.stringContaining(name) })
  expect(() => app.bloom('', { capacity: 1 })).toThrow(bad('name'))
  expect(() => app.bloom('ids')).toThrow('{ capacity: 1000 }')
  expect(() => app.bloom('ids')).toThrow(bad('options'))
  for (const capacity of [undefined, 0, 1.5, '100', 400_000_000]) {
    expect(() => app.bloom('ids', { capacity })).toThrow(bad('capacity'))
  }
  for (const errorRate of [0, 1, NaN, '0.1']) {
    expect(() => app.bloom('ids', { capacity: 1, errorRate })).toThrow(bad('errorRate'))
  }
  for (const ttl of [0, 60, 'soon']) expect(() => app.bloom('ids', { capacity: 1, ttl })).toThrow(bad('ttl'))
  const filter = app.bloom('ids', { capacity: 100 })
  for (const item of [undefined, null, '', NaN, 2 ** 53, {}, '\ud800']) {
    await expect(filter.add(item)).rejects.toEqual(bad('item'))
    await expect(filter.addMany([...range(300), item])).rejects.toEqual(bad('item'))
  }
  await expect(filter.hasMany('abc')).rejects.toEqual(bad('items'))
  await expect(filter.rebuild('abc')).rejects.toEqual(bad('source'))
  await expect(filter.rebuild(Promise.resolve([]))).rejects.toEqual(bad('a promise'))
  expect(app.commands()).toEqual([])
})
