import { execFile } from 'node:child_process'
import { mkdtemp, rm } from 'node:fs/promises'
import { connect } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Redis } from 'ioredis'
import { describe, expect, test } from 'vitest'
import { seededRandom } from '../../src/base/random.js'
import { createEngine } from '../../src/server/index.js'
import { waitFor } from '../support/ask.js'
import { writtenKeysOf, infoOf, randomWrite } from '../support/replicated-writes.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'

const PASSWORD = 'secret'
const DIRECTIVES = {
  requirepass: PASSWORD,
  masterauth: PASSWORD,
  'repl-diskless-sync-delay': 0,
  'repl-ping-replica-period': 3600,
}

async function start(kind, { onTestFinished }, directives = {}) {
  const config = { ...DIRECTIVES, ...directives }
  const server = kind === 'Redis' ? await startRedis(config) : await createEngine(config)
  const { host, port } = kind === 'Redis' ? server : await server.listen()
  const redis = new Redis({ host, port, password: PASSWORD })
  onTestFinished(() => (redis.disconnect(), kind === 'Redis' ? server.stop() : server.close()))
  return { redis, host, port }
}

async function write({ redis }, seed, count = 300) {
  const random = seededRandom(seed)
  await Promise.all(Array.from({ length: count }, () => randomWrite(redis, random)))
}

async function expectInStep(primary, ...replicas) {
  const positionOf = async ({ redis }) => {
    const info = await infoOf(redis)
    return `${info.master_replid} ${info.master_repl_offset} ${info.master_link_status ?? 'up'}`
  }
  for (const replica of replicas) {
    await waitFor('the replica', async () => (await positionOf(replica)) === (await positionOf(primary)))
    expect(await writtenKeysOf(replica.redis)).toEqual(await writtenKeysOf(primary.redis))
  }
}

const fullSyncsOf = async ({ redis }) => Number((await infoOf(redis, 'stats')).sync_full)

describe.runIf(has('redis-server')).concurrent('with redis-server', () => {
  test.for([
    ['Redis', 'Holdfast', 'yes'],
    ['Redis', 'Holdfast', 'no'],
    ['Holdfast', 'Redis', 'yes'],
  ])(
    '%s feeds %s (diskless: %s), through a chain, a cut and a promotion',
    async ([from, to, diskless], t) => {
      const [primary, replica, chained] = await Promise.all(
        [from, to, from].map((kind) => start(kind, t, { 'repl-diskless-sync': diskless })),
      )
      await write(primary, 'before')
      await replica.redis.replicaof(primary.host, primary.port)
      await write(primary, 'during')
      await expectInStep(primary, replica)
      await primary.redis.pipeline().select(2).incr('selected').exec()
      await chained.redis.replicaof(replica.host, replica.port)
      await waitFor('the chain', async () => (await infoOf(chained.redis)).master_link_status === 'up')
      await primary.redis.incr('selected')
      expect(await primary.redis.wait(1, 20_000)).toBe(1)
      expect(await primary.redis.role()).toEqual([
        'master',
        expect.any(Number),
        [['127.0.0.1', String(replica.port), expect.stringMatching(/^\d+$/)]],
      ])
      expect((await replica.redis.role()).slice(0, 4)).toEqual([
        'slave',
        '127.0.0.1',
        primary.port,
        'connected',
      ])

      expect(await replica.redis.client('KILL', 'TYPE', 'master')).toBe(1)
      await write(primary, 'cut')
      await expectInStep(primary, replica, chained)
      expect(await fullSyncsOf(primary)).toBe(1)

      await replica.redis.replicaof('NO', 'ONE')
      await primary.redis.replicaof(replica.host, replica.port)
      await write(replica, 'promoted')
      await expectInStep(replica, primary, chained)
      expect(await fullSyncsOf(replica)).toBe(1)
    },
  )

  test('INFO replication has the same fields in each role', async (t) => {
    const fieldsOf = async (kind) => {
      const [primary, replica] = await Promise.all([start(kind, t), start(kind, t)])
      const alone = await infoOf(primary.redis)
      await replica.redis.replicaof(primary.host, primary.port)
      await expectInStep(primary, replica)
      return [alone, await infoOf(primary.redis), await infoOf(replica.redis)].map(Object.keys)
    }
    const [ours, theirs] = await Promise.all(['Holdfast', 'Redis'].map(fieldsOf))
    expect(ours).toEqual(theirs)
  })

  test('a replica names a command of its primary that it lacks', async (t) => {
    const log = []
    const primary = await start('Redis', t, { 'rename-command': ['APPEND', 'EXTEND'] })
    const replica = await start('Holdfast', t, { log: (_, text) => log.push(text) })
    await replica.redis.replicaof(primary.host, primary.port)
    await expectInStep(primary, replica)
    await primary.redis.multi().call('EXTEND', 'visitors', 'private').set('after', 1).exec()
    await waitFor('the write after it', () => replica.redis.get('after'))
    expect(log.at(-1)).toMatch(/^extend from the primary failed, so the data may now differ/i)
    expect(log.join()).not.toContain('private')
  })
})

test('a replica with a folder keeps the full sync and the stream, not its old data', async (t) => {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-replica-'))
  t.onTestFinished(() => rm(dir, { recursive: true }))
  const primary = await start('Holdfast', t)
  const engine = await createEngine({ ...DIRECTIVES, dir, save: '' })
  const replica = { redis: engine.client() }
  await Promise.all([write(primary, 'before'), replica.redis.set('own', 1)])
  await replica.redis.replicaof(primary.host, primary.port)
  await expectInStep(primary, replica)
  await write(primary, 'after')
  await expectInStep(primary, replica)
  await engine.close()

  await using reopened = await createEngine({ dir })
  expect(await writtenKeysOf(reopened.client())).toEqual(await writtenKeysOf(primary.redis))
})

test('the old SYNC gets a snapshot with its length, then the stream', async (t) => {
  const { host, port, redis } = await start('Holdfast', t)
  const socket = connect({ host, port })
  t.onTestFinished(() => void socket.destroy())
  let received = ''
  socket.on('data', (chunk) => (received += chunk.toString('latin1'))).write(`AUTH ${PASSWORD}\r\nSYNC\r\n`)
  const [header, length] = await waitFor('the header', () => /^\+OK\r\n\$(\d+)\r\n/.exec(received))
  await redis.del('absent')
  await redis.incr('n')
  await waitFor('the stream', () => received.endsWith('n\r\n'))
  expect(received.slice(header.length + Number(length))).toBe(
    '*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n*2\r\n$4\r\nincr\r\n$1\r\nn\r\n',
  )
})

test.runIf(has('redis-cli') && has('redis-check-rdb'))('redis-cli --rdb fetches a whole dump', async (t) => {
  const primary = await start('Holdfast', t)
  await primary.redis.mset('a', 1, 'b', 2)
  const folder = await mkdtemp(join(tmpdir(), 'holdfast-rdb-'))
  t.onTestFinished(() => rm(folder, { recursive: true }))
  const run = promisify(execFile)
  const file = join(folder, 'dump.rdb')
  await run('redis-cli', ['-h', primary.host, '-p', String(primary.port), '-a', PASSWORD, '--rdb', file])
  expect((await run('redis-check-rdb', [file])).stdout).toMatch(/RDB looks OK[^]*2 keys read/)
})
