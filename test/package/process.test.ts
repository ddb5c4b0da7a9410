// How Holdfast behaves in the user's process: when that may end, and where memory:// is refused.
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { createEngine } from '../../src/server/index.js'
import { startCluster, startSentinelGroup } from '../../src/testing/index.js'
import { createConsumer } from '../support/consumer.js'
import { freePort } from '../support/processes.js'

let consumer, engine, group, cluster, url
let scripts = 0

beforeAll(async () => {
  const starting = [
    createConsumer(['holdfast', 'ioredis']),
    createEngine(),
    startSentinelGroup(),
    startCluster(),
  ]
  ;[consumer, engine, group, cluster] = await Promise.all(starting)
  ;({ url } = await engine.listen())
})
afterAll(() => Promise.all([consumer.remove(), engine.close(), group.close(), cluster.close()]))

/** Resolves only if the process ends by itself. */
async function run(body) {
  const name = `script-${++scripts}.mjs`
  await consumer.write(
    name,
    `import { connect } from 'holdfast'\nimport { Cluster, Redis } from 'ioredis'\n${body}`,
  )
  return (await consumer.node(name)).trim()
}

const addresses = (nodes) => JSON.stringify(nodes.map(({ host, port }) => ({ host, port })))

const TARGETS = {
  'a server': () => `'${url}'`,
  'a Sentinel group': () =>
    `new Redis({ name: 'main', sentinels: ${addresses(group.sentinels)}, lazyConnect: true })`,
  'a cluster': () => `new Cluster(${addresses(cluster.seeds)}, { lazyConnect: true })`,
  'a server that is down': async () => `'redis://127.0.0.1:${await freePort()}'`,
}

describe.concurrent('a script that never closes', () => {
  test.for(Object.keys(TARGETS))('ends after its last call to %s', async (target, { expect }) => {
    const output = await run(`
      const { cacheAside, limiter } = connect(${await TARGETS[target]()})
      await limiter('api', { limit: 5, per: '1h' }).take('ada')
      console.log(await cacheAside('k', () => 'read', { ttl: '1h', local: true }))`)
    expect(output).toBe('read')
  })

  test('lives for as long as it holds a lock', async ({ expect }) => {
    const output = await run(`
      const hold = await connect('${url}', { durable: true }).lock.acquire('job')
      setTimeout(() => hold.release().then(() => console.log('released')), 500).unref()`)
    expect(output).toBe('released')
  })
})

test('memory:// in a node:cluster worker is refused, unless it is meant', async () => {
  const output = await run(`
    import cluster from 'node:cluster'
    if (cluster.isPrimary) cluster.fork()
    else {
      try { connect('memory://') } catch ({ code, message }) { console.log(code, message) }
      console.log(await connect('memory://', { perProcess: true }).lock.withLock('job', () => 'ran'))
      process.disconnect()
    }`)
  expect(output).toMatch(/^MISCONFIGURED .*perProcess: true\nran$/)
})
