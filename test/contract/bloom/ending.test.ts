import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { openShop } from './shop.js'

const VIRTUAL = { virtual: true }

contract('a filter ends its ttl after the first add, whatever is added later', VIRTUAL, async (world) => {
  const { filter } = await openShop(world, { options: { ttl: '10m' } })
  await filter.add('first')
  await world.sleep(599_000)
  await filter.add('last')
  expect(await filter.hasMany(['first', 'last'])).toEqual([true, true])
  await world.sleep(1001)
  expect(await filter.hasMany(['first', 'last'])).toEqual([false, false])
  await world.sleep('2m')
  expect(await world.keys()).toEqual([])
})

contract('a rebuild starts the ttl again, and without one the filter lasts', async (world) => {
  const app = await world.connect()
  const ttl = () => world.redis.pttl(`${world.prefix}bloom:ids`)
  await app.bloom('ids', { capacity: 10, ttl: '1h' }).add(1)
  expect(await ttl()).toBeGreaterThan(3_500_000)
  await app.bloom('ids', { capacity: 10, ttl: '2h' }).rebuild([1])
  expect(await ttl()).toBeGreaterThan(7_100_000)
  await app.bloom('ids', { capacity: 10 }).rebuild([1])
  expect(await ttl()).toBe(-1)
})

contract('a filter whose ttl has passed guards nothing', VIRTUAL, async (world) => {
  const { filter, read } = await openShop(world, { audits: false, options: { ttl: '1m' } })
  await filter.rebuild([])
  expect(await read('row')).toBeUndefined()
  await world.sleep('61s')
  await filter.add('other')
  expect(await read('row')).toEqual({ id: 'row' })
})

contract('a deleted filter holds nothing and guards nothing', async (world) => {
  const { filter, read } = await openShop(world, { audits: false })
  await filter.rebuild(['old'])
  await filter.delete()
  await filter.delete()
  expect(await world.keys()).toEqual([])
  expect(await filter.has('old')).toBe(false)
  await filter.add('other')
  expect(await read('row')).toEqual({ id: 'row' })
})

contract('a rebuild after a delete keeps an add whose row is uncommitted', async (world) => {
  const { filter, read } = await openShop(world, { audits: false })
  await filter.add('row')
  await filter.delete()
  await filter.rebuild([])
  expect(await read('row')).toEqual({ id: 'row' })
})
