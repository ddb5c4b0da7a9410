import { setTimeout as sleep } from 'node:timers/promises'
import { describe, test } from 'vitest'
import { ask, waitFor } from '../support/ask.js'
import { codeOf, openApp, sentinelClient, SERVERS, succeeds, TTL, useEveryPattern } from './support.js'

describe.concurrent.each(SERVERS)(
  'on a Sentinel group of $name',
  { timeout: 90_000 },
  ({ startSentinelGroup }) => {
    async function start({ onTestFinished }, downAfterMs) {
      const group = await startSentinelGroup({}, { downAfterMs })
      onTestFinished(group.stop)
      const primary = await group.primary()
      const replicas = group.nodes.filter((node) => node !== primary)
      return {
        group,
        primary,
        replicas,
        open: (options?) => openApp(sentinelClient(group), options, onTestFinished),
      }
    }

    test('a lock, an invalidation and a Bloom add outlive the primary', async (context) => {
      const { expect } = context
      const { primary, open } = await start(context, 1000)
      const [a, b] = [await open(), await open()]
      const filter = (app) => app.bloom('ids', { capacity: 100 })
      await a.cacheAside('k', () => 'old', TTL)
      const [hold] = await Promise.all([
        a.lock.acquire('job', { ttl: '1m' }),
        a.cache.invalidate('k'),
        filter(a).add(7),
      ])
      await primary.kill()

      for (const app of [a, b])
        await waitFor('the new primary', () => succeeds(useEveryPattern(app, 'after')))
      expect(await b.lock.tryAcquire('job')).toBe(null)
      expect(await b.cacheAside('k', () => 'new', TTL)).toBe('new')
      expect(await filter(b).has(7)).toBe(true)
      expect(hold.signal.aborted).toBe(false)
      await hold.release()
      expect((await b.lock.acquire('job')).token).toBeGreaterThan(hold.token)
      expect(a.events[0]).toBe('outage')
    })

    test('a planned failover is followed before the old primary is told', async (context) => {
      const { group, primary, open } = await start(context, 60_000)
      const app = await open()
      await app.cacheAside('k', () => 'on both', TTL)
      await waitFor('a failover to start', () =>
        ask(group.sentinelNodes[0], 'SENTINEL', 'FAILOVER', group.name),
      )
      const promoted = await waitFor(
        'a promotion',
        async () => (await group.primary()) !== primary && group.primary(),
      )
      const entry = await waitFor('the entry', () => ask(promoted, 'GET', 'hf:cache:k'))
      await ask(promoted, 'SET', 'hf:cache:k', entry.replace('on both', 'on the new primary'))
      // Sentinel demotes the old primary only some ten seconds later.
      await waitFor(
        'the app to follow',
        async () => (await app.cacheAside('k', () => 0, TTL)) === 'on the new primary',
        8000,
      )
      context.expect((await ask(primary, 'ROLE'))[0]).toBe('master')
    })

    test('a planned failover loses no write that counted, and keeps the epoch', async (context) => {
      const { group, primary, open } = await start(context, 60_000)
      const app = await open()
      const filter = app.bloom('ids', { capacity: 10_000 })
      await waitFor('a failover to start', () =>
        ask(group.sentinelNodes[0], 'SENTINEL', 'FAILOVER', group.name),
      )
      const added = []
      for (let id = 0, until = Infinity; performance.now() < until; id++, await sleep(10)) {
        if ((await codeOf(filter.add(id))) === 'resolved') added.push(id)
        if (until === Infinity && (await group.primary()) !== primary) until = performance.now() + 3000
      }
      await waitFor('the new primary', () => succeeds(filter.add('last')))
      context.expect(await filter.hasMany(added)).toEqual(added.map(() => true))
      context.expect(app.stats()['epoch:ended'].count).toBe(0)
    })

    test('the loss of one of two replicas refuses no write', async (context) => {
      const { replicas, open } = await start(context, 60_000)
      const app = await open()
      await replicas[0].kill()
      for (const name of 'ab') await app.cache.update(name, () => {})
      context.expect(app.events).toEqual([])
    })

    test('a primary that is cut off from replicas and sentinels grants nothing, however long', async (context) => {
      const { expect } = context
      const { group, replicas, open } = await start(context, 60_000)
      const [app, careless] = [await open(), await open({ replicas: 0 })]
      await app.cacheAside('hot', () => 'cached', TTL)
      for (const node of [...replicas, ...group.sentinelNodes.slice(1)]) node.freeze()
      for (const end = performance.now() + 4000; performance.now() < end; await sleep(50)) {
        const writes = [
          app.lock.tryAcquire('job'),
          app.cache.update('k', () => {}),
          app.bloom('b', { capacity: 9 }).add(1),
        ]
        const codes = Promise.all(writes.map(codeOf))
        expect(await app.cacheAside('hot', () => 'loaded', TTL)).toBe('cached')
        expect(await codes).toEqual(['UNAVAILABLE', 'UNAVAILABLE', 'UNAVAILABLE'])
      }
      await useEveryPattern(careless, 'unconfirmed')
    })

    test('a primary whose replicas are gone for good comes back into service', async (context) => {
      const { replicas, open } = await start(context)
      const app = await open()
      await Promise.all(replicas.map((replica) => replica.kill()))
      context.expect(await codeOf(app.cache.update('k', () => {}))).toBe('UNAVAILABLE')
      await waitFor('service', () => succeeds(useEveryPattern(app, 'alone')))
    })
  },
)
