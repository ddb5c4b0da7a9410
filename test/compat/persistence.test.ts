import { execFile } from 'node:child_process'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { describe, expect, onTestFinished, test } from 'vitest'
import { clientOf, contentsOf, everyType, jobsDone, NOT_LOGGED, run } from '../support/dataset.js'
import { has } from '../support/programs.js'
import { payload, SAMPLES } from '../support/rdb-samples.js'
import { startRedis } from '../support/redis-server.js'
import { openStored, temporaryFolder } from '../support/stored-engine.js'

const outputOf = async (program, path) => (await promisify(execFile)(program, [path])).stdout

async function openRedis(directives = {}) {
  const server = await startRedis(directives)
  onTestFinished(() => server.stop())
  return { server, client: clientOf(server) }
}

const LATER_WRITES = [
  ['MULTI'],
  ['SPOP', 'set:large', 3],
  ['INCRBYFLOAT', 'string:12', 0.1],
  ['EXEC'],
  ['EVAL', "redis.call('SELECT', 3) redis.call('SETEX', 'scripted', 9999, redis.call('TIME')[2])", 0],
  ['XADD', 'stream:emptied', 'MAXLEN', '~', 1, '*', 'a', 1],
  ['XAUTOCLAIM', 'stream', 'workers', 'eve', 0, 0, 'COUNT', 2],
  ['BLMOVE', 'list:small', 'list:large', 'LEFT', 'RIGHT', 0],
  ['EXPIRE', 'hash:small', 9999],
]

/** A log with every type both in its base and in its commands. */
async function writeLog(client) {
  await run(client, everyType())
  await client.swapdb(0, 1)
  await client.bgrewriteaof()
  await jobsDone(client)
  await run(client, [...everyType(), ...LATER_WRITES])
  await client.restore('restored', 9_999_000, await client.dumpBuffer('stream'))
  return contentsOf(client, NOT_LOGGED)
}

describe.runIf(has('redis-server'))('files that redis-server wrote', () => {
  test.each([
    ['by default', {}],
    ['with no compression or checksum', { rdbcompression: 'no', rdbchecksum: 'no' }],
    [
      'with compressed list nodes and idle times',
      { 'list-compress-depth': 1, 'maxmemory-policy': 'allkeys-lru' },
    ],
    [
      'with large listpacks and frequencies',
      { 'hash-max-listpack-value': 999, 'zset-max-listpack-entries': 999, 'maxmemory-policy': 'allkeys-lfu' },
    ],
  ])('a dump %s', async (_, directives) => {
    const redis = await openRedis(directives)
    await run(redis.client, [...everyType(), ['SAVE']])
    const { client } = await openStored({ dir: redis.server.dir })
    expect(await contentsOf(client)).toEqual(await contentsOf(redis.client))
  })

  test.each([
    ['a snapshot', {}],
    ['commands, with timestamps', { 'aof-use-rdb-preamble': 'no', 'aof-timestamp-enabled': 'yes' }],
  ])('a log whose base is %s, which Redis can take back', async (_, directives) => {
    const redis = await openRedis({ appendonly: 'yes', ...directives })
    const expected = await writeLog(redis.client)
    await redis.server.kill()
    const { client, server } = await openStored({ dir: redis.server.dir })
    expect(await contentsOf(client, NOT_LOGGED)).toEqual(expected)
    await client.set('added', 1)
    await server.kill()
    await redis.server.start()
    expect(await contentsOf(clientOf(redis.server), NOT_LOGGED)).toEqual({
      ...expected,
      '0/added': ['string', -1, '1'],
    })
  })
})

describe.runIf(has('redis-server') && has('redis-check-rdb') && has('redis-check-aof'))(
  'redis-server reads',
  () => {
    test('our dump', async () => {
      const dir = await temporaryFolder()
      const { client } = await openStored({ dir, appendonly: 'no' })
      await run(client, [
        ...everyType(),
        ['RPUSH', 'sliced', ...Array(9000).fill('one of many elements')],
        ['SAVE'],
      ])
      expect(await outputOf('redis-check-rdb', join(dir, 'dump.rdb'))).toMatch(/Checksum OK[^]*RDB looks OK/)
      const redis = await openRedis({ dir, 'sanitize-dump-payload': 'yes' })
      expect(await contentsOf(redis.client)).toEqual(await contentsOf(client))
    })

    test('our log', async () => {
      const dir = await temporaryFolder()
      const { client, server } = await openStored({ dir })
      const expected = await writeLog(client)
      await server.shutdown()
      await rm(join(dir, 'dump.rdb'))
      const manifest = join(dir, 'appendonlydir', 'appendonly.aof.manifest')
      expect(await outputOf('redis-check-aof', manifest)).toContain('All AOF files and manifest are valid')
      const redis = await openRedis({ dir, appendonly: 'yes' })
      expect(await contentsOf(redis.client, NOT_LOGGED)).toEqual(expected)
    })
  },
)

describe.runIf(has('redis-server'))('DUMP and RESTORE', () => {
  test.each(['to', 'from'])('carry every type %s redis-server', async (direction) => {
    const clients = [
      (await openStored()).client,
      (await openRedis({ 'sanitize-dump-payload': 'yes' })).client,
    ]
    const [source, target] = direction === 'to' ? clients : clients.reverse()
    await run(source, [...everyType(), ['SELECT', 15], ['FLUSHDB'], ['SELECT', 0]])
    for (const key of await source.keysBuffer('*')) {
      const expiresAt = Math.max(0, await source.pexpiretime(key))
      await target.restore(key, expiresAt, await source.dumpBuffer(key), 'ABSTTL')
    }
    expect(await contentsOf(target)).toEqual(await contentsOf(source))
  })

  test('redis-server reads the samples of older layouts as we do', async () => {
    const { client } = await openRedis({ 'sanitize-dump-payload': 'yes' })
    for (const { name, version, type, value, read, holds } of SAMPLES.filter(
      (sample) => sample.version <= 10,
    )) {
      await client.restore('key', 0, payload(version, type, value), 'REPLACE')
      expect(await run(client, [read]), name).toEqual([holds])
    }
  })
})
