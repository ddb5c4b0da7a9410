import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { Machine } from '../../../src/server/cluster/protocol/machine.js'
import { startCluster } from '../../../src/testing/index.js'
import { inVirtualTime } from '../../support/virtual-time.js'

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
const outcome = (promise) => promise.catch(({ message }) => message)

/** Key `b` lies on the first shard, and `a` on the last. */
function simulate(body, options = {}) {
  return inVirtualTime(async () => {
    const cluster = await startCluster({ network: 'memory', seed: 1, ...options })
    try {
      await body(cluster, cluster.nodes)
    } finally {
      await cluster.close()
    }
  })
}

describe('a local cluster', () => {
  test('serves over TCP with a password, and fails over on request', async () => {
    const cluster = await startCluster({ config: { requirepass: 'secret', 'cluster-node-timeout': 60_000 } })
    onTestFinished(cluster.close)
    const redis = cluster.client()
    await redis.set('b', 'kept')
    expect(await cluster.failover(cluster.primaryOf('b'))).toBe(cluster.nodes[3])
    expect(cluster.primaries().map(({ id }) => id)).toEqual([3, 1, 2].map((at) => cluster.nodes[at].id))
    expect(await redis.get('b')).toBe('kept')
  })

  test('forms and fails over with no time passing', () =>
    inVirtualTime(async () => {
      const startedAt = Date.now()
      const cluster = await startCluster({ network: 'memory', shards: 4, replicas: 2 })
      await cluster.failover(cluster.nodes[1])
      expect(Date.now() - startedAt).toBe(0)
      await cluster.close()
    }))

  test('forms although a meeting has come to nothing', () => {
    const meet = vi.spyOn(Machine.prototype, 'meet').mockImplementationOnce(() => {})
    onTestFinished(() => meet.mockRestore())
    return simulate((cluster) => expect(cluster.primaries()).toHaveLength(2), { shards: 2, replicas: 0 })
  })

  test('replaces a killed primary, which comes back as a replica and never takes a write', () =>
    simulate(async (cluster, [primary, , , replica]) => {
      const direct = primary.client()
      await Promise.all([direct.set('b', 'kept'), direct.wait(1, 0)])
      await primary.kill()
      await cluster.settled()
      expect(cluster.primaryOf('b').id).toBe(replica.id)

      await primary.restart()
      const returned = primary.client()
      expect(await outcome(returned.set('b', 'lost'))).toMatch(/^(CLUSTERDOWN|MOVED)/)
      await cluster.settled()
      await returned.readonly()
      expect(await returned.get('b')).toBe('kept')
    }))

  test('a primary in a minority has stopped taking writes by the time that its replica starts', () =>
    simulate(async (cluster, [primary, ...others]) => {
      const [old, heir] = [primary.client(), others[2].client()]
      cluster.partition([primary])
      expect(await old.set('b', 'doomed')).toBe('OK')
      let stopped = false
      while ((await outcome(heir.set('b', 'new'))) !== 'OK') {
        stopped = (await outcome(old.set('b', 'doomed'))) === 'CLUSTERDOWN The cluster is down'
        await sleep(50)
      }
      expect(stopped).toBe(true)
      cluster.heal()
      await cluster.settled()
      expect(await cluster.client().get('b')).toBe('new')
    }))

  test('a primary that was frozen through its failover refuses the write that waited for it', () =>
    simulate(async (cluster, [primary, ...others]) => {
      const old = primary.client()
      await old.ping()
      primary.freeze()
      const write = outcome(old.set('b', 'doomed'))
      await cluster.settled(others)
      primary.thaw()
      expect(await write).toMatch(/^CLUSTERDOWN/)
    }))

  test('a manual failover under load loses no write', () =>
    simulate(async (cluster) => {
      const redis = cluster.client()
      let [isWriting, count] = [true, 0]
      const writing = (async () => {
        for (; isWriting; await sleep(1))
          count += (await Promise.all([redis.incr('b'), redis.incr('b')])).length
      })()
      for (let round = 0; round < 3; round++) {
        await sleep(300)
        const primary = cluster.primaryOf('b')
        // The replica lags by all that is written meanwhile.
        cluster.partition([primary])
        await sleep(20)
        const failover = cluster.failover(primary)
        await sleep(20)
        cluster.heal()
        await failover
      }
      isWriting = false
      await writing
      expect(Number(await redis.get('b'))).toBe(count)
    }))

  test('without most primaries no replica is promoted, until one is told to take over', () =>
    simulate(async (cluster, nodes) => {
      await Promise.all([nodes[0].kill(), nodes[1].kill()])
      await sleep(20_000)
      expect(await nodes[3].client().cluster('INFO')).toContain('cluster_state:fail')
      expect((await nodes[3].client().role())[0]).toBe('slave')
      await nodes[3].client().cluster('FAILOVER', 'TAKEOVER')
      await cluster.settled()
      expect(cluster.primaries().map(({ id }) => id)).toEqual([3, 4, 2].map((at) => nodes[at].id))
    }))

  test.each([
    [true, 'CLUSTERDOWN The cluster is down'],
    [false, 'OK'],
  ])(
    'with a shard dead and cluster-require-full-coverage %s, a write elsewhere gets %s',
    (isRequired, reply) =>
      simulate(
        async (_, nodes) => {
          await nodes[0].kill()
          await sleep(5000)
          expect(await nodes[1].client().cluster('NODES')).toMatch(
            new RegExp(`${nodes[0].id} \\S+ master,fail `),
          )
          expect(await outcome(nodes[2].client().set('a', 1))).toBe(reply)
        },
        { replicas: 0, config: { 'cluster-require-full-coverage': isRequired } },
      ),
  )

  test('a bad option is refused', async () => {
    await expect(startCluster({ shards: 0 })).rejects.toThrow(/shards must be/)
    await expect(startCluster({ config: { maxmemory: 'much' } })).rejects.toThrow(/maxmemory/)
  })
})
