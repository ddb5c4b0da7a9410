import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Cluster } from 'ioredis'
import { createCluster } from 'redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { slotOfText } from '../../../src/base/key-slot.js'
import { startCluster, startNodes } from '../../../src/testing/index.js'
import { ask, waitFor } from '../../support/ask.js'
import { has } from '../../support/programs.js'

const CALM = { 'cluster-node-timeout': 60_000 }
const KEYS = Array.from({ length: 30 }, (_, at) => `key:${at}`)

async function start() {
  const cluster = await startCluster({ config: CALM })
  onTestFinished(cluster.close)
  return cluster
}

async function redisCli(...args) {
  const { stdout } = await promisify(execFile)('redis-cli', [
    '--cluster',
    ...args.map(String),
    '--cluster-yes',
  ])
  return stdout
}

describe('unchanged cluster clients', { timeout: 60_000 }, () => {
  test('ioredis reads from replicas, and hears what is published on any node', async () => {
    const cluster = await start()
    const redis = cluster.client({ scaleReads: 'slave' })
    await Promise.all(KEYS.map((key) => redis.set(key, key)))
    await Promise.all(cluster.primaries().map((node) => ask(node, 'WAIT', 1, 0)))
    expect(await Promise.all(KEYS.map((key) => redis.get(key)))).toEqual(KEYS)
    expect(await ask(cluster.nodes[3], 'INFO', 'commandstats')).toContain('cmdstat_get')

    const heard = []
    const listener = cluster.client({ shardedSubscribers: true })
    for (const event of ['message', 'smessage']) listener.on(event, (_, text) => heard.push(text))
    await listener.subscribe('news')
    await listener.ssubscribe('b')
    for (const [at, node] of cluster.nodes.entries()) await ask(node, 'PUBLISH', 'news', at)
    for (const at of [0, 3]) await ask(cluster.nodes[at], 'SPUBLISH', 'b', `shard ${at}`)
    await waitFor('the messages', () => heard.length >= 8)
    expect(heard.sort()).toEqual([...'012345', 'shard 0', 'shard 3'])
  })

  test.each([2, 3])(
    'node-redis on RESP%i runs commands, transactions and Pub/Sub through a failover',
    async (RESP) => {
      const cluster = await start()
      const redis = createCluster({ RESP, rootNodes: [{ url: cluster.nodes[0].url }] }).on('error', () => {})
      await redis.connect()
      onTestFinished(() => redis.destroy())
      await Promise.all(KEYS.map((key) => redis.set(key, key)))
      await cluster.failover(cluster.nodes[0])
      expect(await Promise.all(KEYS.map((key) => redis.get(key)))).toEqual(KEYS)
      expect(await redis.multi().incr('{b}n').incr('{b}n').exec()).toEqual([1, 2])

      const heard = []
      await redis.subscribe('news', (text) => heard.push(text))
      await redis.sSubscribe('a', (text) => heard.push(text))
      await Promise.all([redis.publish('news', 'plain'), redis.sPublish('a', 'sharded')])
      await waitFor('the messages', () => heard.length === 2)
      expect(heard.sort()).toEqual(['plain', 'sharded'])
    },
  )

  test.runIf(has('redis-cli'))(
    'redis-cli creates and checks a cluster, and reshards it under load with no key lost',
    async () => {
      const { nodes, close } = await startNodes(6, { config: { ...CALM, 'cluster-enabled': true } })
      onTestFinished(close)
      const addresses = nodes.map(({ host, port }) => `${host}:${port}`)
      expect(await redisCli('create', ...addresses, '--cluster-replicas', 1)).toContain(
        'All 16384 slots covered',
      )
      const redis = new Cluster([{ host: nodes[0].host, port: nodes[0].port }])
      onTestFinished(() => redis.disconnect())

      // The tags of slots 0 to 19, which are the ones to move.
      const tags = Array.from({ length: 20_000 }, (_, at) => `{${at}}`).filter((tag) => slotOfText(tag) < 20)
      const counts = new Map(tags.flatMap((tag) => KEYS.map((key) => [tag + key, 1])))
      await Promise.all([...counts.keys()].map((key) => redis.set(key, 1, 'EX', 600)))
      let isMoving = true
      async function work(tag) {
        for (let round = 0; isMoving; round++) {
          const key = `${tag}key:${round % 50}`
          counts.set(key, (counts.get(key) ?? 0) + 1)
          expect(await redis.incr(key)).toBe(counts.get(key))
        }
      }
      const [from, to] = await Promise.all([0, 1].map((at) => ask(nodes[at], 'CLUSTER', 'MYID')))
      const reshard = redisCli(
        'reshard',
        addresses[0],
        '--cluster-from',
        from,
        '--cluster-to',
        to,
        '--cluster-slots',
        20,
      )
      await Promise.all([reshard.finally(() => (isMoving = false)), ...tags.map(work)])

      expect(await ask(nodes[0], 'INFO', 'errorstats')).toContain('errorstat_ASK')
      expect(await Promise.all([0, 1].map((at) => ask(nodes[at], 'DBSIZE')))).toEqual([0, counts.size])
      expect(await Promise.all([...counts.keys()].map(async (key) => Number(await redis.get(key))))).toEqual([
        ...counts.values(),
      ])
      expect(await redis.ttl(`${tags[0]}key:0`)).toBeGreaterThan(500)
      expect(await redisCli('check', addresses[2])).toMatch(/All nodes agree[^]*All 16384 slots covered/)
    },
  )
})
