import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { heldSource, range } from './items.js'
import { openShop, RESTARTS } from './shop.js'

const asRows = (ids) => ids.map((id) => ({ id }))
const untilBack = (world, filter) => world.until(() => filter.info().catch(() => false))

for (const reader of ['the process that added', 'a process that started later']) {
  contract(
    `after a crash with an older snapshot, ${reader} hides no row and warns`,
    RESTARTS,
    async (world) => {
      const rows = range(20)
      const writer = await openShop(world, { audits: false, rows })
      await writer.filter.rebuild([])
      await world.save()
      await writer.filter.addMany(rows)
      if (reader.endsWith('later')) await writer.app.close()
      await world.restart({ keepData: 'saved' })

      const shop = reader.endsWith('later') ? await openShop(world, { audits: false, rows }) : writer
      expect(await untilBack(world, shop.filter)).toMatchObject({ guarding: false })
      expect(await Promise.all(rows.map(shop.read))).toEqual(asRows(rows))
      expect(await shop.read('unknown')).toBeNull()
      expect(shop.warnings).toEqual(['HOLDFAST_FILTER_OUT_OF_DATE'])

      await shop.filter.rebuild(rows)
      expect(await shop.read('another unknown')).toBeUndefined()
    },
  )
}

contract('a durable Redis guards on after a restart', RESTARTS, async (world) => {
  const { filter, read, warnings } = await openShop(world, { audits: false, durable: true })
  await filter.rebuild(['row'])
  await world.save()
  await world.restart({ keepData: 'saved' })
  await untilBack(world, filter)
  expect([await read('row'), await read('unknown'), warnings]).toEqual([{ id: 'row' }, undefined, []])
})

contract('a rebuild fails if Redis goes back to a snapshot of its middle', RESTARTS, async (world) => {
  const { filter } = await openShop(world)
  const source = heldSource([])
  const rebuilding = filter.rebuild(source)
  await source.reached
  await world.save()
  await filter.add('row')
  await world.restart({ keepData: 'saved' })
  await untilBack(world, filter)
  source.release()
  await expect(rebuilding).rejects.toThrow('lost part of the work')
})

const LOSSES = {
  'a crash': [{}, (world) => world.restart({ keepData: 'saved' })],
  'an eviction of the filter and its journal': [
    { config: { maxmemory: '100mb', 'maxmemory-policy': 'allkeys-lru' } },
    async (world) => world.redis.del(await world.keys()),
  ],
  'a delete of the filter and an eviction of its journal': [
    { config: { maxmemory: '100mb', 'maxmemory-policy': 'volatile-lru' } },
    async (world) => {
      await (await openShop(world)).filter.delete()
      await world.redis.del(await world.keys())
    },
  ],
}

for (const [loss, [options, lose]] of Object.entries(LOSSES)) {
  contract(
    `a row that is committed after ${loss} and the next rebuild is not hidden`,
    { ...RESTARTS, ...options },
    async (world) => {
      const writer = await openShop(world)
      await world.save()
      await writer.filter.add('row')
      await lose(world)
      const { filter, read } = await openShop(world, { audits: false })
      await filter.rebuild([])
      expect([await read('row'), await read('unknown')]).toEqual([{ id: 'row' }, undefined])
    },
  )
}

contract(
  'a writer that was cut off during a loss puts its add into the new filter',
  { ...RESTARTS, virtual: true },
  async (world) => {
    const writer = await openShop(world)
    await writer.filter.add('row')
    writer.app.faults.cut()
    await world.restart()
    const { filter } = await openShop(world)
    await filter.rebuild([])
    await world.sleep('5m')
    writer.app.faults.heal()
    await world.until(() => filter.has('row'), { within: '5s' })
  },
)

for (const policy of ['volatile-lru', 'volatile-ttl', 'allkeys-lru', 'allkeys-random']) {
  const config = { 'maxmemory-policy': policy }
  contract(
    `a guard hides no row while Redis evicts by ${policy}`,
    { only: ['redis'], config },
    async (world) => {
      const rows = range(40)
      const { filter, read } = await openShop(world, { audits: false, rows, options: { ttl: '1h' } })
      await filter.rebuild([])
      const used = Number(/used_memory:(\d+)/.exec(await world.redis.info('memory'))[1])
      await world.redis.config('SET', 'maxmemory', used + 600_000)
      for (const id of rows) {
        await filter.add(id)
        await Promise.all(range(8, id).map((key) => world.redis.set(key, 'x'.repeat(10_000), 'EX', 9000)))
        expect(await read(id)).toEqual({ id })
      }
      expect(await world.redis.info('stats')).not.toContain('evicted_keys:0')
    },
  )
}
