import { expect } from 'vitest'
import { FILL } from '../../../src/patterns/cache/store.js'
import { calls, contract } from '../../support/contract.js'
import { BOTH, deferred, fakeRow, missed, mustNotLoad, NO_DELAY, times, TTL } from './support.js'

const TAGGED = { ...TTL, tags: 't' }

const WRITES = {
  invalidate: (cache, commit, options) => (commit(), cache.invalidate('k', options)),
  invalidateTag: (cache, commit, options) => (commit(), cache.invalidateTag('t', options)),
  update: (cache, commit, options) => cache.update('k', commit, options),
  'update of a tag': (cache, commit, options) => cache.update([], commit, { ...options, tags: 't' }),
  touch: (cache, commit, options) => cache.update([], ({ touch }) => touch('k').then(commit), options),
  'touch of a tag': (cache, commit, options) =>
    cache.update([], ({ touch }) => touch([], { tags: 't' }).then(commit), options),
}

for (const [name, write] of Object.entries(WRITES)) {
  contract(`${name}: a slow reader cannot store a row that was written meanwhile`, async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    const row = fakeRow()
    const slow = row.slowLoad()
    const early = reader.cacheAside('k', slow.load, TAGGED)
    await slow.started
    await write(writer.cache, () => (row.value = 'v2'), NO_DELAY)
    const late = reader.cacheAside('k', row.load, TAGGED)
    await missed(world, reader, 2)
    slow.finish()
    expect([await early, await late]).toEqual(['v1', 'v2'])
    expect(await writer.cacheAside('k', mustNotLoad, TAGGED)).toBe('v2')
  })

  contract(
    `${name}: a caller who comes after the fill was sent does not take its value`,
    { virtual: true },
    async (world) => {
      const [reader, writer] = [await world.connect(), await world.connect()]
      const row = fakeRow()
      // The reply to the late caller's own look is held behind the fill's, so both arrive together.
      const fill = reader.faults.holdNextReply(calls(FILL))
      const early = reader.cacheAside('k', row.load, TAGGED)
      await fill.reached
      await write(writer.cache, () => (row.value = 'v2'), NO_DELAY)
      const late = reader.cacheAside('k', row.load, TAGGED)
      await world.sleep(10)
      fill.release()
      expect([await early, await late]).toEqual(['v1', 'v2'])
    },
  )

  contract(`${name}: what a lagging replica gave ends with the delay`, { virtual: true }, async (world) => {
    const [reader, writer] = [await world.connect(), await world.connect()]
    const options = { ...TAGGED, local: true, staleIfError: '1h' }
    await write(writer.cache, () => {})
    writer.kill()
    await world.sleep(300)
    expect(await reader.cacheAside('k', () => 'lagging', options)).toBe('lagging')
    await world.sleep(699)
    expect(await reader.cacheAside('k', mustNotLoad, options)).toBe('lagging')
    await world.sleep(2)
    await expect(reader.cacheAside('k', mustNotLoad, options)).rejects.toThrow('should have been cached')
    expect(await reader.cacheAside('k', () => 'caught up', options)).toBe('caught up')
  })

  contract(
    `${name}: a load that began within the delay is not stored after it`,
    { virtual: true },
    async (world) => {
      const { cacheAside, cache } = await world.connect()
      await write(cache, () => {})
      await cacheAside('k', () => world.sleep('2s').then(() => 'lagging'), TAGGED)
      expect(await cacheAside('k', () => 'caught up', TAGGED)).toBe('caught up')
    },
  )
}

contract('a shorter delay does not move the deadline back', { virtual: true }, async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cache.invalidate('k', { delay: '5s' })
  await cache.invalidate('k', NO_DELAY)
  await cacheAside('k', () => 'lagging', TTL)
  await world.sleep(5001)
  expect(await cacheAside('k', () => 'caught up', TTL)).toBe('caught up')
})

for (const [target, keys, tags] of [
  ['key', 'k', []],
  ['tag', [], 't'],
]) {
  contract(`nothing is stored until both writers of a ${target} have ended`, async (world) => {
    const [a, b] = [await world.connect(), await world.connect()]
    const [began, commit] = [deferred(), deferred()]
    const second = b.cache.update(keys, () => (began.resolve(), commit.promise), { ...NO_DELAY, tags })
    await began.promise
    await a.cache.update(keys, () => {}, { ...NO_DELAY, tags })
    expect(await a.cacheAside('k', () => 1, TAGGED)).toBe(1)
    expect(await a.cacheAside('k', () => 2, TAGGED)).toBe(2)
    commit.resolve('result')
    expect(await second).toBe('result')
    await a.cacheAside('k', () => 3, TAGGED)
    expect(await a.cacheAside('k', mustNotLoad, TAGGED)).toBe(3)
  })

  contract(
    `a writer of a ${target} that dies after a late commit leaves nothing old`,
    { virtual: true },
    async (world) => {
      const [reader, writer] = [await world.connect(), await world.connect()]
      const row = fakeRow()
      const read = () => reader.cacheAside('k', row.load, TAGGED)
      await read()
      writer.cache.update(keys, () => new Promise(() => {}), { tags })
      await world.sleep('45s')
      expect(await read()).toBe('v1')
      row.value = 'v2'
      writer.kill()
      expect(await read()).toBe('v2')
      await world.sleep('12s')
      await read()
      expect(await reader.cacheAside('k', mustNotLoad, TAGGED)).toBe('v2')
    },
  )
}

contract('5,000 updates at once that share a tag all pass', { ...BOTH, timeout: 60_000 }, async (world) => {
  const { cacheAside, cache } = await world.connect()
  const allBegun = deferred()
  let begun = 0
  const write = () => (++begun === 5000 && allBegun.resolve(), allBegun.promise)
  await Promise.all(times(5000, () => cache.update([], write, { ...NO_DELAY, tags: 't' })))
  await cacheAside('k', () => 'stored', TAGGED)
  expect(await cacheAside('k', mustNotLoad, TAGGED)).toBe('stored')
})

contract("a dead writer's mark ends although live ones overlap it", { virtual: true }, async (world) => {
  const [dead, live] = [await world.connect(), await world.connect()]
  void dead.cache.update('k', () => (dead.kill(), new Promise(() => {})), NO_DELAY)
  await live.cache.update('k', () => world.sleep('11s'), NO_DELAY)
  await live.cacheAside('k', () => 'stored', TTL)
  expect(await live.cacheAside('k', mustNotLoad, TTL)).toBe('stored')
})

contract('a write that throws after its commit still ends the entry', async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cacheAside('k', () => 'v1', TTL)
  const error = new Error('after the commit')
  await expect(cache.update('k', () => Promise.reject(error), NO_DELAY)).rejects.toBe(error)
  await cacheAside('k', () => 'v2', TTL)
  expect(await cacheAside('k', mustNotLoad, TTL)).toBe('v2')
})

contract('readers finish while a key is written faster than it loads', { virtual: true }, async (world) => {
  const [writer, ...readers] = await Promise.all(times(7, () => world.connect()))
  let [version, acknowledged, isOver] = [0, 0, false]
  const writing = (async () => {
    while (!isOver) {
      version++
      await writer.cache.invalidate('k')
      acknowledged = version
      await world.sleep(20)
    }
  })()
  const load = async (seen = version) => (await world.sleep(100), seen)
  async function keepReading(app) {
    for (let round = 0; round < 5; round++) {
      const [atLeast, began] = [acknowledged, world.now()]
      expect(await app.cacheAside('k', load, TTL)).toBeGreaterThanOrEqual(atLeast)
      expect(world.now() - began).toBeLessThan(500)
    }
  }
  await Promise.all(readers.flatMap((app) => times(3, () => keepReading(app)))).finally(() => (isOver = true))
  await writing
})

contract("an entry without the reader's tag is not served to that reader", async (world) => {
  const { cacheAside, cache } = await world.connect()
  await cacheAside('k', () => 'untagged', TTL)
  await cache.invalidateTag('t', NO_DELAY)
  expect(await cacheAside('k', () => 'tagged', TAGGED)).toBe('tagged')
  expect(await cacheAside('k', mustNotLoad, TTL)).toBe('tagged')
  await cache.invalidateTag('t', NO_DELAY)
  expect(await cacheAside('k', () => 'new', TTL)).toBe('new')
})

contract('a tag whose version has gone missing reads as a miss', async (world) => {
  const { cacheAside } = await world.connect()
  await cacheAside('k', () => 'old', TAGGED)
  await world.redis.del(`${world.prefix}tag:t`)
  expect(await cacheAside('k', () => 'new', TAGGED)).toBe('new')
})

contract('ending a tag costs one command, and all bookkeeping expires', { virtual: true }, async (world) => {
  const app = await world.connect()
  const readAll = (value) =>
    Promise.all(times(200, (index) => app.cacheAside(`k${index}`, () => value, TAGGED)))
  await readAll('old')
  world.clearCommands()
  await app.cache.invalidateTag('t')
  expect(app.commands()).toHaveLength(1)
  await world.sleep('2s')
  expect(new Set(await readAll('new'))).toEqual(new Set(['new']))
  world.skip('3m')
  expect(await world.keys()).toEqual([])
})

contract('instances with different prefixes keep a tag of one name apart', BOTH, async (world) => {
  const [a, b] = [await world.connect(), await world.connect({ prefix: `${world.prefix}other:` })]
  const readBoth = (value) =>
    Promise.all([a, b].map((app) => app.cacheAside('k', () => value, { ...TTL, tags: 'shop' })))
  await readBoth('old')
  await b.cache.invalidateTag('shop')
  expect(await readBoth('new')).toEqual(['old', 'new'])
})

contract('a repeated tag counts once, and every tag is checked', { only: ['engine'] }, async (world) => {
  const { cacheAside } = await world.connect()
  const read = (tags) => cacheAside('k', () => 1, { ...TTL, tags })
  const hundred = times(100, (index) => `tag ${index}`)
  expect(await read([hundred, hundred])).toBe(1)
  await expect(read([hundred, 'a', 'b'])).rejects.toThrow('the number of tags must be at most 100; got 102')
  for (const bad of ['', undefined, 7, '\ud800'])
    await expect(read(['tag 0', bad])).rejects.toMatchObject({ code: 'BAD_ARGUMENT' })
})
