import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { range, shareOf } from './items.js'
import { openShop, RESTARTS } from './shop.js'

// Users have filters like this one in Redis. If a test here fails, the code is wrong: never make the fixture anew.
const FIXTURE = Buffer.from(
  readFileSync(new URL('./format-1.hex', import.meta.url), 'utf8').replace(/\s/g, ''),
  'hex',
)
const ITEMS = [...range(100), 7, 'é😀']
const OPTIONS = { capacity: 32, errorRate: 0.001 }
/** The rest of the header holds a time and a random id. */
const FIXED_HEADER_BYTES = 30

contract('a stored filter opens whole', async (world) => {
  await world.redis.set(`${world.prefix}bloom:ids`, FIXTURE)
  const filter = (await world.connect({ durable: true })).bloom('ids', { capacity: 5 })
  expect(shareOf(await filter.hasMany(ITEMS))).toBe(1)
  expect(shareOf(await filter.hasMany(range(100, 'other:')))).toBe(0)
  expect(await filter.info()).toMatchObject({ ...OPTIONS, count: 102, layers: 3, guarding: true })
})

contract(
  'a stored filter guards on a server that has never loaded data',
  { ...RESTARTS, only: ['redis'] },
  async (world) => {
    await world.redis.set(`${world.prefix}bloom:rows`, FIXTURE)
    const { filter, read } = await openShop(world, { audits: false })
    expect(await filter.info()).toMatchObject({ guarding: true })
    expect(await read('unknown')).toBeUndefined()
  },
)

contract(
  'a filter that names no epoch guards after a restart only on a durable Redis',
  RESTARTS,
  async (world) => {
    await world.redis.set(`${world.prefix}bloom:rows`, FIXTURE)
    await world.save()
    await (await openShop(world)).filter.add('row')
    await world.restart({ keepData: 'saved' })

    const { filter, read, warnings } = await openShop(world, { audits: false })
    expect(await read('row')).toEqual({ id: 'row' })
    expect(warnings).toEqual(['HOLDFAST_FILTER_OUT_OF_DATE'])
    expect(shareOf(await filter.hasMany(ITEMS))).toBe(1)
    expect(await (await openShop(world, { durable: true })).filter.info()).toMatchObject({ guarding: true })
  },
)

contract('the same items give the same bytes', async (world) => {
  await (await world.connect()).bloom('ids', OPTIONS).rebuild(ITEMS)
  const stored = await world.redis.getBuffer(`${world.prefix}bloom:ids`)
  expect(stored.subarray(0, FIXED_HEADER_BYTES)).toEqual(FIXTURE.subarray(0, FIXED_HEADER_BYTES))
  expect(stored.subarray(48)).toEqual(FIXTURE.subarray(48))
})

contract('the fixture is what docs/bloom.md describes', { only: ['engine'] }, () => {
  const [firstProbes, capacity] = [FIXTURE[5], FIXTURE.readDoubleBE(6)]
  const layers = Buffer.alloc(FIXTURE.length - 48)
  let [start, done] = [0, 0]
  for (let layer = 0; done < ITEMS.length; layer++) {
    const items = Math.max(capacity, 32) * 2 ** layer
    const probes = layer === 0 ? firstProbes : firstProbes + layer + 1
    const bits = Math.ceil((items * probes * 1.4427) / 8) * 8
    for (const item of ITEMS.slice(done, (done += items))) {
      const digest = createHash('sha256').update(String(item)).digest()
      const b = digest.readUInt32BE(4)
      for (let probe = 0, x = digest.readUInt32BE(0); probe < probes; probe++) {
        x = (x * 1664525 + b) % 2 ** 32
        const position = start + Math.floor((x + (b % 256) / 256) * (bits / 2 ** 32))
        layers[position >> 3] |= 0x80 >> (position % 8)
      }
    }
    start += bits
  }
  expect(FIXTURE.toString('latin1', 0, 4)).toBe('HFB1')
  expect(layers).toEqual(FIXTURE.subarray(48))
})
