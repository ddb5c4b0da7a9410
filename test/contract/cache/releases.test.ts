import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import * as old from './scripts-0.1.0.js'
import { BOTH, fakeRow, mustNotLoad, NO_DELAY, TTL } from './support.js'

const VERSIONS = [undefined, 1, 'a:b', 'a']

contract('each version hits its own entry, and a write ends them all', async (world) => {
  const { cacheAside, cache } = await world.connect()
  const readAll = (load) =>
    Promise.all(VERSIONS.map((version) => cacheAside('k', () => load(version), { ...TTL, version })))
  for (const age of ['old', 'new']) {
    await readAll((version) => `${age} ${version}`)
    expect(await readAll(mustNotLoad)).toEqual(VERSIONS.map((version) => `${age} ${version}`))
    await cache.update('k', () => readAll(() => 'under the mark'), NO_DELAY)
  }
})

contract('a slow reader of a version cannot store a row that was written meanwhile', async (world) => {
  const { cacheAside, cache } = await world.connect()
  const options = { ...TTL, version: 2 }
  const slow = fakeRow().slowLoad()
  const early = cacheAside('k', slow.load, options)
  await slow.started
  await cache.invalidate('k', NO_DELAY)
  slow.finish()
  expect([await early, await cacheAside('k', () => 'v2', options)]).toEqual(['v1', 'v2'])
})

/** What a process of 0.1.0 sends for the key `k` and the tag `t`. */
function oldRelease({ redis, prefix, random }) {
  const run = (script, name, ...args) =>
    redis.eval(script, 2, prefix + name, `${prefix}state:{${prefix}${name}}`, ...args)
  return {
    claim: async () => (await run(old.CLAIM, 'cache:k', 'old.1', 4000, '', 0, ''))[0],
    fill: () => run(old.FILL, 'cache:k', 'old.1', 60_000, 0, '', 'j"of 0.1.0"', 'inbox', 'changes'),
    pin: () => run(old.PIN_TAG, 'tag:t', random.hex(16), 60_000),
    write: (name, markMs) => run(old.INVALIDATE, name, 'old.2', markMs, 0, 'inbox', 'changes'),
  }
}

contract('an entry of 0.1.0 is a miss, as ours is there', BOTH, async (world) => {
  const [{ cacheAside }, before] = [await world.connect(), oldRelease(world)]
  await before.claim()
  expect(await before.fill()).toBe(60_000)
  expect(await cacheAside('k', () => 'ours', TTL)).toBe('ours')
  expect(await before.claim()).toBe('lease')
})

contract('our writes end the entries, loads and tags of 0.1.0, which sees our marks', BOTH, async (world) => {
  const [{ cache }, before] = [await world.connect(), oldRelease(world)]
  await before.claim()
  await before.fill()
  const pinned = await before.pin()
  const during = await cache.update('k', () => Promise.all([before.claim(), before.pin()]), {
    ...NO_DELAY,
    tags: 't',
  })
  expect(during).toEqual(['writing', null])
  expect(await before.pin()).not.toBe(pinned)
  expect(await before.claim()).toBe('lease')
  await cache.invalidate('k', NO_DELAY)
  expect(await before.fill()).toBe(0)
})

for (const name of ['cache:k', 'tag:t']) {
  contract(
    `a write of ${name} by 0.1.0 ends our entries and loads, and we see its mark`,
    BOTH,
    async (world) => {
      const [{ cacheAside }, before] = [await world.connect(), oldRelease(world)]
      const read = (load) => cacheAside('k', load, { ...TTL, tags: 't' })
      await read(() => 'v1')
      await before.write(name, 10_000)
      expect([await read(() => 'v2'), await read(() => 'v3')]).toEqual(['v2', 'v3'])
      await before.write(name, 0)
      await read(() => before.write(name, 0).then(() => 'overtaken'))
      expect([await read(() => 'v4'), await read(mustNotLoad)]).toEqual(['v4', 'v4'])
    },
  )
}
