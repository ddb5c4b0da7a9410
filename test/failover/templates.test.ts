// What Holdfast takes from the target that it is given, and that it needs nothing else of it.
import { once } from 'node:events'
import { createServer } from 'node:tls'
import { Cluster, Redis } from 'ioredis'
import { createClient, createCluster, createSentinel } from 'redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { connect } from '../../src/index.js'
import { createEngine } from '../../src/server/index.js'
import { startCluster, startSentinelGroup } from '../../src/testing/index.js'
import { ask, waitFor } from '../support/ask.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'
import { startSentinel } from '../support/sentinel-process.js'
import { openApp, succeeds, TTL, useEveryPattern } from './support.js'

const DURABLE = { durable: true }
const addressOf = ({ host, port }) => ({ host, port })

async function ending(starting) {
  const servers = await starting
  onTestFinished(() => (servers.stop ?? servers.close)())
  return servers
}

async function startServer(config) {
  const engine = await ending(createEngine(config))
  return { ...(await engine.listen()), admin: engine.client() }
}

async function rotatePassword(admin, password) {
  await admin.config('SET', 'requirepass', password)
  await admin.client('KILL', 'TYPE', 'normal')
}

describe('a node-redis template', () => {
  test('gives its URL, database and prefix, and is never connected', async () => {
    const { host, port, admin } = await startServer({ requirepass: 'p@ss' })
    const given = createClient({ url: `redis://:p%40ss@${host}:${port}/3`, keyPrefix: 'app:' })
    await useEveryPattern(await openApp(given, DURABLE), 'name')
    await admin.select(3)
    expect([await admin.exists('app:hf:cache:name'), given.isOpen]).toEqual([1, false])
  })

  test('may be a cluster', async () => {
    const { seeds } = await ending(startCluster({ config: { requirepass: 'secret' } }))
    const rootNodes = seeds.map((seed) => ({ socket: addressOf(seed) }))
    const app = await openApp(createCluster({ rootNodes, defaults: { password: 'secret' } }), DURABLE)
    for (const name of 'abcd') await useEveryPattern(app, name)
  })

  test('may be a sentinel', async () => {
    const { name, sentinels } = await ending(startSentinelGroup({ config: { requirepass: 'secret' } }))
    const sentinelRootNodes = sentinels.map(addressOf)
    const given = createSentinel({ name, sentinelRootNodes, nodeClientOptions: { password: 'secret' } })
    await useEveryPattern(await openApp(given, DURABLE), 'name')
  })
})

const FORMS = {
  'an ioredis client': (address, secret) => {
    const given = new Redis({ ...address, lazyConnect: true })
    Object.defineProperty(given.options, 'password', { get: () => secret.password })
    return [given]
  },
  'the redis option': ({ url }, secret) => [url, { redis: secret }],
  'the redis option as a function': ({ url }, secret) => [url, { redis: async () => ({ ...secret }) }],
  "node-redis's provider": ({ url }, secret) => [
    createClient({
      url,
      credentialsProvider: { type: 'async-credentials-provider', credentials: async () => secret },
    }),
  ],
  "node-redis's streaming provider": ({ url }, secret) => {
    const subscribe = async () => [secret, { dispose() {} }]
    return [createClient({ url, credentialsProvider: { type: 'streaming-credentials-provider', subscribe } })]
  },
}

test.for(Object.keys(FORMS))('the password of %s is read anew at each dial', async (form) => {
  const { admin, ...address } = await startServer({ requirepass: 'first' })
  const secret = { password: 'first' }
  const app = await openApp(...FORMS[form](address, secret))
  secret.password = 'second'
  await rotatePassword(admin, 'second')
  await app.cache.invalidate('k')
  expect(app.events).toEqual([])
})

test("a cluster's rotated password is used at the next dial", async () => {
  const cluster = await ending(startCluster({ replicas: 0, config: { requirepass: 'first' } }))
  const given = new Cluster(cluster.seeds.map(addressOf), {
    redisOptions: { password: 'first' },
    lazyConnect: true,
  })
  const app = await openApp(given)
  given.options.redisOptions.password = 'second'
  for (const node of cluster.primaries()) await rotatePassword(node.client(), 'second')
  await app.cache.invalidate(['a', 'b', 'c', 'd'])
  expect(app.events).toEqual([])
})

test('a given client that gives up in an outage does not end Holdfast', async () => {
  const { host, port, admin } = await startServer()
  const given = new Redis({ host, port, retryStrategy: () => null }).on('error', () => {})
  await given.ping()
  const app = await openApp(given)
  await Promise.all([once(given, 'end'), admin.client('KILL', 'TYPE', 'normal')])
  await app.cacheAside('k', () => 'cached', TTL)
  expect(await app.cacheAside('k', () => 'loaded', TTL)).toBe('cached')
})

test('a rediss:// URL sends its host as the server name', async () => {
  const names = []
  const SNICallback = (name, done) => (names.push(name), done(new Error('no certificate')))
  const server = createServer({ SNICallback }).listen(0, '127.0.0.1')
  onTestFinished(() => server.close())
  await once(server, 'listening')
  await using app = connect(`rediss://localhost:${server.address().port}`, {
    redis: { family: 4, tls: undefined },
  })
  await expect(app.ready()).rejects.toThrow()
  expect(names[0]).toBe('localhost')
})

describe.runIf(has('redis-server'))('sentinels', () => {
  test('that refuse the password or know no such group are MISCONFIGURED', async () => {
    const primary = await ending(startRedis())
    const lines = [`sentinel monitor main ${primary.host} ${primary.port} 1`, 'requirepass right']
    const sentinel = addressOf(await ending(startSentinel(lines)))
    await waitFor('the sentinel', () => ask({ ...sentinel, password: 'right' }, 'PING'))
    const open = (name, sentinelPassword) =>
      openApp(new Redis({ sentinels: [sentinel], name, sentinelPassword, lazyConnect: true }))
    const refusal = (message) => ({ code: 'MISCONFIGURED', message: expect.stringMatching(message) })
    await expect(open('main', 'wrong')).rejects.toMatchObject(refusal(/WRONGPASS/))
    await expect(open('main', undefined)).rejects.toMatchObject(refusal(/NOAUTH/))
    await expect(open('mian', 'right')).rejects.toMatchObject(refusal(/no group named "mian"/))
    expect(await succeeds(open('main', 'right'))).toBe(true)
  })
})
