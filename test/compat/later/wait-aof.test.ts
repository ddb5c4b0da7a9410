import { Redis } from 'ioredis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { waitFor } from '../../support/ask.js'
import { isRedis } from '../../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../../support/redis-server.js'
import { temporaryFolder } from '../../support/stored-engine.js'
import { describeAgainstRedis } from '../rig/index.js'

describe.runIf(isRedis('8.0'))('with Redis 8.0', () => {
  describeAgainstRedis('WAITAOF', (rig) => {
    test('generated calls', () =>
      rig.fuzz({
        seeds: 2,
        spoil: 0,
        commands: [
          (g) => [
            'WAITAOF',
            g.integer(-1, 2),
            g.pick(0, 0, -1, 'x'),
            g.pick(0, 1, -1, 'x', 1.5),
            g.rarely('more'),
          ],
          (g) => ({
            steps: ['MULTI', ['SET', g.key(), 1], ['WAITAOF', g.int(0, 1), g.int(0, 2), 0], 'EXEC'],
          }),
          () => ['EVAL', "return redis.call('WAITAOF', 0, 1, 0)", 0],
        ],
      }))

    test('a timeout', () => rig.same('SET a 1', 'WAITAOF 0 1 10'))
  })

  async function start(kind, more = {}) {
    const config = { ...REPLICATION_DIRECTIVES, appendonly: 'yes', appendfsync: 'everysec', ...more }
    const server =
      kind === 'Redis'
        ? await startRedis(config)
        : await createEngine({ dir: await temporaryFolder(), ...config })
    const { host, port } = kind === 'Redis' ? server : await server.listen()
    const redis = new Redis({ host, port })
    onTestFinished(() => (redis.disconnect(), kind === 'Redis' ? server.stop() : server.close()))
    return { host, port, redis }
  }

  test.each([
    ['Redis', 'Holdfast'],
    ['Holdfast', 'Redis'],
  ])('%s counts the fsync of a %s replica', async (primaryKind, replicaKind) => {
    const { host, port, redis } = await start(primaryKind)
    const replica = await start(replicaKind, { replicaof: [host, port] })
    await waitFor('the link', async () => (await replica.redis.info()).includes('master_link_status:up'))
    await redis.set('a', 1)
    expect(await redis.call('WAITAOF', 1, 1, 10_000)).toEqual([1, 1])
    await expect(replica.redis.call('WAITAOF', 0, 0, 0)).rejects.toThrow(
      /^ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.$/,
    )
    await replica.redis.config('SET', 'appendonly', 'no')
    await redis.set('a', 2)
    expect(await redis.call('WAITAOF', 1, 0, 0).then(() => redis.call('WAITAOF', 1, 1, 100))).toEqual([1, 0])
  })
})
