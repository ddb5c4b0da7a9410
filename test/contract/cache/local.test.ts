import { expect } from 'vitest'
import { READ } from '../../../src/patterns/cache/store.js'
import { calls, contract } from '../../support/contract.js'
import { fakeRow, mustNotLoad, NO_DELAY, times, warmLocal } from './support.js'

const LOCAL = { ttl: '10m', local: '1m', tags: 't' }
const WITH_CHANNELS = { skip: ['no-channels'] }

contract('a local hit sends nothing, and gives a copy of its own', WITH_CHANNELS, async (world) => {
  const app = await world.connect()
  await warmLocal(world, app, 'k', () => ({ n: 1 }), LOCAL)
  world.clearCommands()
  ;(await app.cacheAside('k', mustNotLoad, LOCAL)).n++
  expect(await app.cacheAside('k', mustNotLoad, LOCAL)).toEqual({ n: 1 })
  expect(app.commands().filter(({ name }) => name !== 'PING')).toEqual([])
})

for (const [name, write] of Object.entries({
  invalidate: (cache) => cache.invalidate('k', NO_DELAY),
  invalidateTag: (cache) => cache.invalidateTag('t', NO_DELAY),
  update: (cache) => cache.update('k', () => {}, NO_DELAY),
  refresh: (cache) => cache.refresh('k', () => 'v2', LOCAL),
})) {
  contract(
    `${name} clears the writer's own tier at once, and the others by message`,
    WITH_CHANNELS,
    async (world) => {
      const [writer, other] = [await world.connect(), await world.connect()]
      const row = fakeRow()
      for (const app of [writer, other]) await warmLocal(world, app, 'k', row.load, LOCAL)
      row.value = 'v2'
      await write(writer.cache)
      expect(await writer.cacheAside('k', row.load, LOCAL)).toBe('v2')
      await world.until(async () => (await other.cacheAside('k', row.load, LOCAL)) === 'v2')
    },
  )
}

contract(
  'a reply that a change has overtaken is not kept',
  { ...WITH_CHANNELS, virtual: true },
  async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    await warmLocal(world, reader, 'other', () => 1, LOCAL)
    await writer.cacheAside('k', () => 'v1', LOCAL)
    const reply = reader.faults.holdNextReply(calls(READ))
    const early = reader.cacheAside('k', mustNotLoad, LOCAL)
    await reply.reached
    await writer.cache.invalidate('k', NO_DELAY)
    await world.sleep(10)
    reply.release()
    expect(await early).toBe('v1')
    expect(await reader.cacheAside('k', () => 'v2', LOCAL)).toBe('v2')
  },
)

contract('a copy never outlives the shared entry', { ...WITH_CHANNELS, virtual: true }, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()]
  const options = { ttl: '5s', jitter: 0, local: '1m' }
  await a.cacheAside('k', () => 'old', options)
  await world.sleep('4s')
  await warmLocal(world, b, 'k', mustNotLoad, options)
  await world.sleep('1s')
  expect(await b.cacheAside('k', () => 'new', options)).toBe('new')
})

for (const fault of ['cut', 'freeze']) {
  contract(
    `after a ${fault} of 3 s, nothing old is served`,
    { ...WITH_CHANNELS, virtual: true },
    async (world) => {
      const [reader, writer] = [await world.connect(), await world.connect()]
      const row = fakeRow()
      await warmLocal(world, reader, 'k', row.load, LOCAL)
      reader.faults[fault]()
      row.value = 'v2'
      await writer.cache.invalidate('k')
      await world.sleep('3s')
      reader.faults.heal()
      await world.until(() =>
        reader.ready().then(
          () => true,
          () => false,
        ),
      )
      expect(await reader.cacheAside('k', row.load, LOCAL)).toBe('v2')
    },
  )

  contract(
    `during a ${fault}, a hot key is served for its local ttl and no longer`,
    { ...WITH_CHANNELS, virtual: true },
    async (world) => {
      const app = await world.connect()
      app.on('outage', () => {})
      await warmLocal(world, app, 'k', () => 'old', LOCAL)
      app.faults[fault]()
      for (let round = 0; round < 5; round++) {
        await world.sleep('10s')
        expect(await app.cacheAside('k', mustNotLoad, LOCAL)).toBe('old')
      }
      await world.sleep('11s')
      expect(await app.cacheAside('k', () => 'new', LOCAL)).toBe('new')
    },
  )
}

contract('the tier stays within maxLocalBytes', { ...WITH_CHANNELS, virtual: true }, async (world) => {
  const app = await world.connect({ maxLocalBytes: 50_000 })
  const load = () => 'x'.repeat(5000)
  await warmLocal(world, app, 'first', load, LOCAL)
  for (const key of times(20, String)) await app.cacheAside(key, load, LOCAL)
  const tiers = []
  app.on('cache:hit', ({ tier }) => tiers.push(tier))
  await Promise.all(times(20, (index) => app.cacheAside(String(index), mustNotLoad, LOCAL)))
  expect(tiers.filter((tier) => tier === 'local')).toHaveLength(4)
})

contract("a copy is no older than its reader's ttl", { ...WITH_CHANNELS, virtual: true }, async (world) => {
  const app = await world.connect()
  await warmLocal(world, app, 'k', () => 'old', LOCAL)
  await world.sleep('2s')
  expect(await app.cacheAside('k', () => 'new', { ...LOCAL, ttl: '1s' })).toBe('new')
})

contract('a copy ends with a version of an entry that it was built from', WITH_CHANNELS, async (world) => {
  const app = await world.connect()
  const row = fakeRow()
  const page = () => app.cacheAside('k', row.load, { ...LOCAL, version: 2 })
  await warmLocal(world, app, 'page', page, LOCAL)
  await app.cache.update('k', () => (row.value = 'v2'), NO_DELAY)
  expect(await app.cacheAside('page', page, LOCAL)).toBe('v2')
})

contract('a user with no channels keeps no copies', { only: ['no-channels'] }, async (world) => {
  const [reader, writer] = [await world.connect(), await world.connect()]
  const tiers = []
  reader.on('cache:hit', ({ tier }) => tiers.push(tier))
  for (const value of [1, 2, 3]) {
    expect(await reader.cacheAside('k', () => value, LOCAL)).toBe(value)
    expect(await reader.cacheAside('k', mustNotLoad, LOCAL)).toBe(value)
    await writer.cache.invalidate('k', NO_DELAY)
  }
  expect(tiers).toEqual(['shared', 'shared', 'shared'])
})
