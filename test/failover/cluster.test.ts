import { describe, test } from 'vitest'
import { slotOfText } from '../../src/base/key-slot.js'
import { ask, waitFor } from '../support/ask.js'
import { clusterClient, codeOf, openApp, SERVERS, succeeds, TTL, useEveryPattern } from './support.js'

/** Hash tags whose slots lie on the first, second and third shard. */
const ON_SHARD = ['{b}', '{c}', '{a}']

async function moveSlot(slot, from, to, others) {
  await ask(to, 'CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id)
  await ask(from, 'CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id)
  // A few keys at a time, so that calls meet the slot half moved.
  for (let keys; (keys = await ask(from, 'CLUSTER', 'GETKEYSINSLOT', slot, 4)).length > 0;) {
    await ask(from, 'MIGRATE', to.host, to.port, '', 0, 5000, 'KEYS', ...keys)
  }
  for (const node of [to, from, ...others]) await ask(node, 'CLUSTER', 'SETSLOT', slot, 'NODE', to.id)
}

describe.concurrent.each(SERVERS)('on a cluster of $name', { timeout: 90_000 }, ({ startCluster }) => {
  async function start({ onTestFinished }, directives = {}) {
    const cluster = await startCluster(directives)
    onTestFinished(cluster.stop)
    const open = (options?) => openApp(clusterClient(cluster), options, onTestFinished)
    return { cluster, primaries: await cluster.primaries(), open }
  }

  test('a resharding under load surfaces no error and loses no count', async (context) => {
    const { primaries, open } = await start(context)
    const apps = [await open({ timeout: '5s' }), await open({ timeout: '5s' })]
    const tags = ['{b}', '{f}', '{j}']
    let [isMoving, rounds, counter, misses] = [true, 0, 0, 0]
    async function work(app, name) {
      for (; isMoving; rounds++) {
        await useEveryPattern(app, name, () => misses++)
        await app.lock.withLock('{b}counter', async (_, seen = counter) => {
          await app.cacheAside(name, () => 0, TTL)
          counter = seen + 1
        })
      }
    }
    const load = Promise.all(apps.flatMap((app, index) => tags.map((tag) => work(app, tag + index))))
    async function reshard() {
      for (const [from, to, other] of [
        [0, 1, 2],
        [1, 2, 0],
      ]) {
        for (const tag of tags) {
          const before = rounds
          await waitFor('more load', () => rounds > before + 5)
          await moveSlot(slotOfText(tag), primaries[from], primaries[to], [primaries[other]])
        }
      }
    }
    await Promise.all([load, reshard().finally(() => (isMoving = false))])
    context.expect(counter).toBe(rounds)
    // An entry counts only in its shard's epoch, so each move may cost each worker of that slot a hit.
    context.expect(misses).toBeLessThanOrEqual(2 * apps.length * tags.length)
    context.expect(apps.flatMap(({ events }) => events)).toEqual([])
  })

  test('a dead shard affects only its own keys', async (context) => {
    const { expect } = context
    const { primaries, open } = await start(context)
    const app = await open()
    const readAll = (value) => Promise.all(ON_SHARD.map((key) => app.cacheAside(key, () => value, TTL)))
    await readAll('cached')
    primaries[0].freeze()
    expect(await readAll('loaded')).toEqual(['loaded', 'cached', 'cached'])
    const locking = ON_SHARD.map((name) => codeOf(app.lock.tryAcquire(name)))
    expect(await Promise.all(locking)).toEqual(['UNAVAILABLE', 'resolved', 'resolved'])
    expect(await codeOf(app.cache.invalidate(ON_SHARD))).toBe('UNAVAILABLE')
    expect(await readAll('new')).toEqual(['new', 'new', 'new'])
  })

  test('a lock and an invalidation outlive their primary, and the shard serves with no replica', async (context) => {
    const { expect } = context
    const { primaries, open } = await start(context, { 'cluster-node-timeout': 1500 })
    const [a, b] = [await open(), await open()]
    await a.cacheAside('{b}k', () => 'old', TTL)
    const [hold] = await Promise.all([a.lock.acquire('{b}job', { ttl: '1m' }), a.cache.invalidate('{b}k')])
    await primaries[0].kill()

    for (const app of [a, b])
      await waitFor('the new primary', () => succeeds(useEveryPattern(app, '{b}after')))
    expect(await b.lock.tryAcquire('{b}job')).toBe(null)
    expect(await b.cacheAside('{b}k', () => 'new', TTL)).toBe('new')
    const next = b.lock.acquire('{b}job')
    await hold.release()
    expect((await next).token).toBeGreaterThan(hold.token)
  })

  test('a primary grants nothing while it is cut off, and serves alone once the others vouch for it', async (context) => {
    const { cluster, primaries, open } = await start(context, { 'cluster-node-timeout': 8000 })
    const app = await open()
    const others = cluster.nodes.filter((node) => node !== primaries[0])
    const replica = cluster.nodes[3]
    await useEveryPattern(app, '{b}before')
    for (const node of others) node.freeze()
    for (const end = performance.now() + 3000; performance.now() < end;) {
      context.expect(await codeOf(app.cache.update('{b}k', () => {}))).toBe('UNAVAILABLE')
    }
    await replica.kill()
    for (const node of others) if (node !== replica) node.thaw()
    await waitFor('service', () => succeeds(useEveryPattern(app, '{b}alone')))
  })
})
