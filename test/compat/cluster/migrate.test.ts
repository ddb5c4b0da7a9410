import { describe, expect, onTestFinished, test } from 'vitest'
import { startNodes } from '../../../src/testing/index.js'
import { clientOf, contentsOf, everyType, NOT_LOGGED, run } from '../../support/dataset.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'

async function startPair(config = {}) {
  const group = await startNodes(2, { network: 'memory', config })
  onTestFinished(group.close)
  const [source, target] = group.nodes
  const redis = source.client()
  const migrate = (timeoutMs, ...rest) =>
    redis.call('MIGRATE', target.host, target.port, 'k', 0, timeoutMs, ...rest)
  await redis.set('k', 1)
  return { ...group, source, target, redis, migrate }
}

describe('MIGRATE', () => {
  test.runIf(has('redis-server'))(
    'takes every type to Redis and back',
    async () => {
      const [{ nodes, close }, real] = await Promise.all([startNodes(1), startRedis()])
      const [ours, theirs] = [clientOf(nodes[0]), clientOf(real)]
      onTestFinished(() => Promise.all([close(), real.stop()]))
      await run(ours, everyType())
      const keysOf = async (client) => (await client.select(0)) && client.keysBuffer('*')
      // The time left is what is sent, so a deadline moves by the time of the journey.
      const deadlineless = async (client) =>
        Promise.all((await keysOf(client)).map((key) => client.persist(key)))
      await deadlineless(ours)
      const before = await contentsOf(ours, NOT_LOGGED)

      expect(
        await ours.call('MIGRATE', real.host, real.port, '', 0, 20_000, 'KEYS', ...(await keysOf(ours))),
      ).toBe('OK')
      expect(await keysOf(ours)).toEqual([])
      await theirs.call(
        'MIGRATE',
        nodes[0].host,
        nodes[0].port,
        '',
        0,
        20_000,
        'KEYS',
        ...(await keysOf(theirs)),
      )
      expect(await contentsOf(ours, NOT_LOGGED)).toEqual(before)
    },
    30_000,
  )

  test('a write waits until the key has gone, while reads go on', async () => {
    const { source, target, migrate } = await startPair()
    const [writer, reader] = [source.client(), source.client()]
    await Promise.all([writer.ping(), reader.ping()])
    target.freeze()
    const moving = migrate(20_000)
    await reader.client('UNPAUSE')
    const writing = writer.incrby('k', 10)
    expect(await reader.get('k')).toBe('1')
    target.thaw()
    expect(await Promise.all([moving, writing])).toEqual(['OK', 10])
    expect(await target.client().get('k')).toBe('1')
  })

  test('a silent or dead target leaves the key, and writes go on', async () => {
    const { target, redis, migrate } = await startPair()
    target.freeze()
    await expect(migrate(20)).rejects.toThrow(/^IOERR/)
    await target.kill()
    await expect(migrate(20_000)).rejects.toThrow(/^IOERR/)
    expect(await redis.incr('k')).toBe(2)
  })

  test("logs in, and no later call runs on an earlier one's login", async () => {
    const { redis, migrate } = await startPair({ requirepass: 'secret' })
    expect(await migrate(20_000, 'COPY', 'AUTH2', 'default', 'secret')).toBe('OK')
    await expect(migrate(20_000, 'REPLACE')).rejects.toThrow(/replied with error: NOAUTH/)
    await expect(migrate(20_000, 'REPLACE', 'AUTH', 'wrong')).rejects.toThrow(/WRONGPASS/)
    expect(await redis.get('k')).toBe('1')
  })

  test('says that it cannot run in a transaction', async () => {
    const { redis, target } = await startPair()
    const [[error]] = await redis.multi().migrate(target.host, target.port, 'k', 0, 1).exec()
    expect(error.message).toMatch(/cannot run in a transaction/)
  })
})
