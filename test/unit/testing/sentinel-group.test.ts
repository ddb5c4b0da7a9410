import { Redis } from 'ioredis'
import { createSentinel } from 'redis'
import { describe, expect, test } from 'vitest'
import { connect } from '../../../src/index.js'
import { startSentinelGroup } from '../../../src/testing/index.js'
import { waitFor } from '../../support/ask.js'
import { inVirtualTime } from '../../support/virtual-time.js'

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
const roleOf = async (node) => (await node.client().role())[0]

describe('a Sentinel group in memory', () => {
  const simulate = (options, body) =>
    inVirtualTime(async () => {
      await using group = await startSentinelGroup({ network: 'memory', seed: 1, ...options })
      await body(group)
    })

  test('is ready for a failover with no time passing', () =>
    inVirtualTime(async () => {
      const before = Date.now()
      await using group = await startSentinelGroup({ network: 'memory', replicas: 3, sentinels: 5 })
      for (const sentinel of group.sentinels) {
        expect(await sentinel.client().info('sentinel')).toMatch(/name=main,status=ok,.*slaves=3,sentinels=5/)
      }
      expect(Date.now()).toBe(before)
    }))

  test.each(['kill', 'freeze'])('replaces a primary after %s(), and takes it back as a replica', (fault) =>
    simulate({ config: { requirepass: 'sécret' } }, async (group) => {
      const [redis, old] = [group.client(), group.primary()]
      await redis.set('k', 'v')
      await redis.wait(2, 0)
      await old[fault]()
      const promoted = await group.replaced(old)
      await (fault === 'kill' ? old.restart() : old.thaw())
      await group.settled()
      expect([await roleOf(old), await roleOf(promoted)]).toEqual(['slave', 'master'])
      expect(await redis.append('k', '2')).toBe(2)
      await redis.wait(2, 0)
      expect(await old.client().get('k')).toBe('v2')
    }),
  )

  test('loses what a primary on the minority side took, once the partition heals', () =>
    simulate({}, async (group) => {
      const old = group.primary()
      group.partition([old, group.sentinels[0]])
      await old.client().set('k', 'doomed')
      const promoted = await group.replaced(old)
      await promoted.client().set('k', 'kept')
      group.heal()
      await group.settled()
      expect([group.primary() === promoted, await old.client().get('k')]).toEqual([true, 'kept'])
    }))

  test('fails over on request, again and again', () =>
    simulate({}, async (group) => {
      for (let round = 0; round < 3; round++) {
        const old = group.primary()
        expect((await group.failover()).port).not.toBe(old.port)
        await group.settled()
        expect(await Promise.all(group.replicas().map(roleOf))).toEqual(['slave', 'slave'])
      }
    }))

  test('promotes nothing while most sentinels are dead, and restarts them with what they knew', () =>
    simulate({ quorum: 1 }, async (group) => {
      const [, ...most] = group.sentinels
      const old = await group.failover()
      await group.settled()
      for (const node of [...most, old]) await node.kill()
      await sleep(2000)
      expect(await Promise.all(group.replicas().map(roleOf))).toEqual(['slave', 'slave'])
      await most[0].restart()
      expect(await most[0].client().sentinel('get-master-addr-by-name', 'main')).toEqual([
        old.host,
        `${old.port}`,
      ])
      expect(await roleOf(await group.replaced(old))).toBe('master')
    }))

  test('says so when no failover comes', () =>
    simulate({ replicas: 0, sentinels: 1, downAfter: '2s' }, async (group) => {
      await expect(group.failover()).rejects.toThrow('Gave up waiting for a replica that can be promoted')
    }))

  test.each([
    [{ quorum: 4 }, 'quorum must be at most the number of sentinels'],
    [{ sentinels: 0 }, 'sentinels must be a whole number'],
    [{ name: 'a,b' }, 'name must be text without spaces or commas'],
    [{ downAfter: 5 }, 'downAfter must be at least 50 ms'],
    [{ replica: 1 }, 'options has no "replica"'],
  ])('refuses %j', (options, message) => expect(startSentinelGroup(options)).rejects.toThrow(message))
})

describe.concurrent('a Sentinel group on loopback', { timeout: 90_000 }, () => {
  async function start({ onTestFinished }) {
    const group = await startSentinelGroup()
    onTestFinished(group.close)
    return group
  }

  /** Kills the primary once both replicas have its data. */
  async function crash(group) {
    const old = group.primary()
    const redis = old.client()
    await redis.incr('fence')
    await redis.wait(2, 0)
    await old.kill()
    return group.replaced(old)
  }

  test('serves an unchanged ioredis through a failover', async (context) => {
    const group = await start(context)
    const { name, sentinels } = group
    const [writer, reader] = ['master', 'slave'].map((role) =>
      new Redis({ name, sentinels, role }).on('error', () => {}),
    )
    context.onTestFinished(() => [writer, reader].forEach((redis) => redis.disconnect()))
    await writer.set('n', 1)
    context.expect((await reader.role())[0]).toBe('slave')
    const promoted = await crash(group)
    await writer.incr('n')
    context.expect(await promoted.client().get('n')).toBe('2')
  })

  test.for([2, 3])('serves an unchanged node-redis through a failover, in RESP%i', async (RESP, context) => {
    const group = await start(context)
    const sentinelRootNodes = group.sentinels.map(({ host, port }) => ({ host, port }))
    const redis = await createSentinel({ name: group.name, sentinelRootNodes, RESP })
      .on('error', () => {})
      .connect()
    context.onTestFinished(() => redis.destroy())
    await redis.set('before', 'a')
    const promoted = await crash(group)
    await waitFor('node-redis to follow', () => redis.set('after', 'b'))
    context.expect(await promoted.client().mget('before', 'after')).toEqual(['a', 'b'])
  })

  test('keeps a lock through a failover', async (context) => {
    const group = await start(context)
    const { lock, close } = connect(group.client())
    context.onTestFinished(() => close({ timeout: 0 }))
    await lock.acquire('job')
    await crash(group)
    context.expect(await waitFor('an answer', async () => [await lock.tryAcquire('job')])).toEqual([null])
  })
})
