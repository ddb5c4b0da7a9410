import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Redis } from 'ioredis'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { waitFor } from '../support/ask.js'
import { makeCertificates } from '../support/certificates.js'
import { startHoldfast } from '../support/holdfast-server.js'
import { freePort } from '../support/processes.js'
import { has } from '../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../support/redis-server.js'

const STARTERS = { Holdfast: startHoldfast, Redis: startRedis }

describe.runIf(has('redis-server') && has('redis-cli') && has('openssl'))('over TLS', () => {
  let files
  beforeAll(() => void (files = makeCertificates()))
  afterAll(() => files.remove())

  async function start(kind, more = {}) {
    const port = await freePort()
    const tls = { ...files.directives(), 'tls-port': port, 'tls-replication': 'yes' }
    const server = await STARTERS[kind]({ ...REPLICATION_DIRECTIVES, ...tls, ...more })
    const redis = new Redis({ host: server.host, port, tls: files.client('client') })
    onTestFinished(() => (redis.disconnect(), server.stop()))
    return { host: server.host, port, redis }
  }

  test.each([
    ['Redis', 'Holdfast'],
    ['Holdfast', 'Redis'],
  ])('%s feeds %s, and redis-cli reads from it', async (primaryKind, replicaKind) => {
    const primary = await start(primaryKind)
    await primary.redis.set('before', 'x'.repeat(500_000))
    const replica = await start(replicaKind, { replicaof: [primary.host, primary.port] })
    await waitFor('the full sync', async () => (await replica.redis.strlen('before')) === 500_000)
    await primary.redis.set('after', 'streamed')
    expect(await primary.redis.wait(1, 10_000)).toBe(1)
    expect(await primary.redis.info('replication')).toContain(`,port=${replica.port},`)

    const identity = ['--cacert', 'ca.crt', '--cert', 'client.crt', '--key', 'client.key']
    const args = ['--tls', ...identity, '-h', replica.host, '-p', replica.port, 'GET', 'after']
    expect((await promisify(execFile)('redis-cli', args, { cwd: files.folder })).stdout).toBe('streamed\n')
  })
})
