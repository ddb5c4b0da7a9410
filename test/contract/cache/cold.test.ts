import { expect } from 'vitest'
import { READ_EPOCH } from '../../../src/client/topology/epoch.js'
import { CLAIM, FILL } from '../../../src/patterns/cache/store.js'
import { contract } from '../../support/contract.js'
import { BOTH, failing, fakeRow, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const VIRTUAL = { virtual: true, skip: ['proxy'] }
const STEPS = { [CLAIM.sha]: 'claim', [FILL.sha]: 'fill' }

/** An instance whose last 256 reads have missed, on `cold 0` and so on. */
async function connectCold(world) {
  const app = await world.connect()
  await Promise.all(times(256, (index) => app.cacheAside(`cold ${index}`, () => index, TTL)))
  return app
}

async function stepsOf(world, app, read) {
  world.clearCommands()
  await read()
  const sent = app.commands(({ name, sha }) => name !== 'INFO' && sha !== READ_EPOCH.sha)
  return sent.map(({ name, sha }) => STEPS[sha] ?? name)
}

const countsOf = (app) => ['cache:hit', 'cache:miss'].map((event) => app.stats()[event].count)

contract('in a cold cache a miss is two round trips, and a hit is still one', VIRTUAL, async (world) => {
  const app = await connectCold(world)
  const read = async (load) => expect(await app.cacheAside('k', load, TTL)).toBe('v')
  expect(await stepsOf(world, app, () => read(() => 'v'))).toEqual(['claim', 'fill'])
  expect(await stepsOf(world, app, () => read(mustNotLoad))).toEqual(['claim'])
  expect(countsOf(app)).toEqual([1, 257])
})

contract('a cache is cold only while more than three reads in four miss', VIRTUAL, async (world) => {
  const app = await connectCold(world)
  const hit = () => app.cacheAside('cold 0', mustNotLoad, TTL)
  let misses = 0
  async function mix(missesAHit) {
    for (let round = 0; round < 160; round++) {
      await Promise.all(times(missesAHit, () => app.cacheAside(`k${misses++}`, () => 1, TTL)))
      await hit()
    }
    return stepsOf(world, app, hit)
  }
  expect(await mix(2)).toEqual(['MGET'])
  expect(await mix(4)).toEqual(['claim'])
})

contract('a hit with tags stays one round trip in a cold cache', VIRTUAL, async (world) => {
  const app = await connectCold(world)
  const read = (load) => app.cacheAside('k', load, { ...TTL, tags: ['a', 'b'] })
  await read(() => 1)
  expect(await stepsOf(world, app, () => read(mustNotLoad))).toEqual(['MGET'])
})

contract('cold instances load a key once, and count each read once', async (world) => {
  const apps = await Promise.all(times(2, () => connectCold(world).then((app) => [app, countsOf(app)])))
  const row = fakeRow()
  const reads = apps.flatMap(([app]) => times(20, () => app.cacheAside('k', row.load, TTL)))
  expect(await Promise.all(reads)).toEqual(times(40, () => 'v1'))
  expect(row.loads).toBe(1)
  for (const [app, [hits, misses]] of apps) {
    const [hitsNow, missesNow] = countsOf(app)
    expect(hitsNow - hits + missesNow - misses).toBe(20)
  }
})

contract('the callers of one moment share a load that fails, in a cold cache too', VIRTUAL, async (world) => {
  const app = await connectCold(world)
  let loads = 0
  const load = () => (loads++, world.sleep('100ms').then(failing))
  const reads = times(10, () => app.cacheAside('k', load, { ...TTL, fallback: 'none' }))
  expect(await Promise.all(reads)).toEqual(times(10, () => 'none'))
  expect(loads).toBe(1)
})

contract('a write that overtakes the load of a cold cache leaves no stale entry', async (world) => {
  const [app, writer] = [await connectCold(world), await world.connect()]
  const row = fakeRow()
  const slow = row.slowLoad()
  const reading = app.cacheAside('k', slow.load, TTL)
  await slow.started
  await writer.cache.update('k', () => (row.value = 'v2'), NO_DELAY)
  slow.finish()
  expect(await reading).toBe('v1')
  expect(await app.cacheAside('k', row.load, TTL)).toBe('v2')
})

contract(
  'a cold cache serves hits from a Redis that refuses writes',
  { ...BOTH, exclusive: true },
  async (world) => {
    const app = await connectCold(world)
    app.on('outage', () => {})
    await world.redis.config('SET', 'min-replicas-to-write', '1')
    expect(await app.cacheAside('cold 7', mustNotLoad, TTL)).toBe(7)
  },
)
