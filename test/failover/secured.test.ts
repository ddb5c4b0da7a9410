import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Cluster, Redis } from 'ioredis'
import { createCluster } from 'redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ask, waitFor } from '../support/ask.js'
import { freePort } from '../support/processes.js'
import { has, isRedisOlderThan } from '../support/programs.js'
import { startCluster } from '../support/redis-cluster.js'
import { startRedis } from '../support/redis-server.js'
import { openApp, TTL, useEveryPattern } from './support.js'

const manual = readFileSync(new URL('../../docs/production.md', import.meta.url), 'utf8')
const documentedUser = /```text\n(ACL SETUSER[^`]*)```/.exec(manual)[1].trim().split(/\s+/)
if (!isRedisOlderThan('7.2')) documentedUser.push('+client|setinfo')
const credentials = { username: 'holdfast', password: 'password' }

describe.runIf(has('redis-server'))('the ACL user of the manual', () => {
  test('has every command that a script calls', () => {
    const sources = import.meta.glob('../../src/{client,patterns}/**/*.{ts,lua}', {
      query: '?raw',
      import: 'default',
      eager: true,
    })
    const called = new Set(
      Array.from(
        Object.values(sources)
          .join()
          .matchAll(/(?:call|error_of)\('([A-Z]+)'/g),
        ([, name]) => `+${name.toLowerCase()}`,
      ),
    )
    expect(called.size).toBeGreaterThan(10)
    expect([...called].filter((name) => !documentedUser.includes(name))).toEqual([])
  })

  test('can be made where new users get all channels, as on Redis 6.2', async () => {
    const server = await startRedis({ 'acl-pubsub-default': 'allchannels' })
    onTestFinished(server.stop)
    expect(await ask(server, ...documentedUser)).toBe('OK')
  })

  test('runs every pattern on a cluster with replicas, and is refused nothing', async () => {
    const cluster = await startCluster()
    onTestFinished(cluster.stop)
    for (const node of cluster.nodes) await ask(node, ...documentedUser)
    const open = () =>
      openApp(new Cluster(cluster.seeds, { redisOptions: credentials, lazyConnect: true }), { timeout: '5s' })
    const [a, b] = [await open(), await open()]
    await useEveryPattern(a, 'name')
    await a.bloom('rebuilt', { capacity: 100 }).rebuild([1, 2])
    await a.cacheAside('k', () => 1, { ...TTL, local: true })
    const hold = await a.lock.acquire('job')
    const waiting = b.lock.withReadLock('job', () => 'woken')
    await waitFor('a waiter', async () => (await a.lock.inspect('job')).waiting === 1)
    await hold.release()
    expect(await waiting).toBe('woken')
    expect((await Promise.all(cluster.nodes.map((node) => ask(node, 'ACL', 'LOG')))).flat()).toEqual([])
  })
})

async function startOverTls(name, directives = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'holdfast-tls-'))
  onTestFinished(() => rmSync(dir, { recursive: true }))
  const [cert, key] = [join(dir, 'cert.pem'), join(dir, 'key.pem')]
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName='
  execFileSync('openssl', [...`${request}${name}`.split(' '), '-out', cert, '-keyout', key], {
    stdio: 'ignore',
  })
  const port = await freePort()
  const server = await startRedis({
    ...directives,
    'tls-port': port,
    'tls-cert-file': cert,
    'tls-key-file': key,
    'tls-ca-cert-file': cert,
    'tls-auth-clients': 'no',
  })
  onTestFinished(server.stop)
  return { server, port, ca: readFileSync(cert) }
}

describe.runIf(has('redis-server') && has('openssl'))('over TLS', () => {
  test('every pattern runs, and a certificate that is not trusted is MISCONFIGURED', async () => {
    const { server, port, ca } = await startOverTls('IP:127.0.0.1')
    await ask(server, ...documentedUser)

    const tls = { ca }
    const trusting = new Redis({ host: server.host, port, tls, ...credentials, lazyConnect: true })
    await useEveryPattern(await openApp(trusting, { timeout: '5s' }), 'name')
    await expect(openApp(`REDISS://${server.host}:${port}`)).rejects.toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringContaining('self-signed certificate'),
    })
  })

  test('a node-redis cluster is reached by its name, and only with a trusted certificate', async () => {
    const { server, port, ca } = await startOverTls('DNS:localhost', {
      'cluster-enabled': 'yes',
      'tls-cluster': 'yes',
      'cluster-port': await freePort(),
      'cluster-announce-hostname': 'localhost',
      'cluster-preferred-endpoint-type': 'hostname',
    })
    await ask(server, 'CLUSTER', 'ADDSLOTSRANGE', 0, 16_383)
    await waitFor('the cluster', async () => (await ask(server, 'CLUSTER', 'INFO')).includes('state:ok'))
    const open = (trust) => {
      const defaults = { socket: { tls: true, family: 4, ...trust } }
      return openApp(createCluster({ rootNodes: [{ url: `rediss://localhost:${port}` }], defaults }), {
        durable: true,
      })
    }
    await useEveryPattern(await open({ ca }), 'name')
    await expect(open({})).rejects.toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringContaining('certificate'),
    })
  })
})
