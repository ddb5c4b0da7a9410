import { describe, expect, test, vi } from 'vitest'
import { SnapshotEncoder } from '../../src/engine/rdb/snapshot-encoder.js'
import { startServer } from '../../src/server/embedded.js'
import { writtenKeysOf } from '../support/replicated-writes.js'
import { inStep, simulate, sleep, syncsOf, until } from './replication-nodes.js'

const scenario = (name, body) => test(name, () => simulate(body))

async function pair(node, primaryConfig = {}, replicaConfig = {}) {
  const primary = await node('primary', primaryConfig)
  const replica = await node('replica', { replicaof: primary.address, ...replicaConfig })
  await inStep(primary, replica)
  return [primary, replica]
}

/** About `megabytes` of values that do not compress. */
async function fill(redis, random, megabytes) {
  const value = random.hex(10_000)
  await Promise.all(Array.from({ length: megabytes * 100 }, (_, index) => redis.set(`big:${index}`, value)))
}

describe('a replica', () => {
  scenario(
    'trades its data for the primary’s, with the writes made during the sync',
    async ({ node, random }) => {
      const primary = await node('primary')
      const replica = await node('replica')
      await fill(primary.redis, random, 3)
      await replica.redis.set('own', 1)
      await replica.redis.replicaof(...primary.address)
      await until(async () => (await syncsOf(primary)).full === 1)
      expect((await replica.info()).master_sync_in_progress).toBe('1')
      expect(await replica.redis.get('own')).toBe('1')
      for (let index = 0; index < 300; index += 7) await primary.redis.append(`big:${index}`, '!')
      await inStep(primary, replica)
      expect(await writtenKeysOf(replica.redis)).toEqual(await writtenKeysOf(primary.redis))
    },
  )

  scenario('refuses writes, in scripts and transactions too, until it is promoted', async ({ node }) => {
    const [, { redis }] = await pair(node)
    await expect(redis.set('key', 1)).rejects.toThrow(/^READONLY/)
    await expect(redis.eval("return redis.call('SET', 'key', 1)", 0)).rejects.toThrow(/^READONLY/)
    await expect(redis.multi().set('key', 1).exec()).rejects.toThrow(/^EXECABORT/)
    await redis.replicaof('NO', 'ONE')
    expect(await redis.set('key', 1)).toBe('OK')
  })

  scenario(
    'hides an expired key, and deletes it only when the primary does',
    async ({ node, partitions }) => {
      const [primary, replica] = await pair(node)
      await primary.redis.set('key', 1, 'PX', 1000)
      await inStep(primary, replica)
      partitions.split(['replica'])
      await sleep(5000)
      expect([await replica.redis.get('key'), await replica.redis.dbsize()]).toEqual([null, 1])
      partitions.heal()
      await inStep(primary, replica)
      expect(await replica.redis.dbsize()).toBe(0)
    },
  )

  scenario(
    'resumes after a cut in the same database, or syncs whole if the backlog is past',
    async (world) => {
      const [primary, replica] = await pair(world.node, { 'repl-backlog-size': '64kb' })
      await primary.redis.pipeline().select(2).incr('key').exec()
      await inStep(primary, replica)
      world.partitions.cut('replica')
      await primary.redis.incr('key')
      await inStep(primary, replica)
      expect(await syncsOf(primary)).toEqual({ full: 1, partial: 1 })
      expect(await writtenKeysOf(replica.redis)).toEqual({ '2:key': ['2', -1] })

      world.partitions.cut('replica')
      await fill(primary.redis, world.random, 1)
      await inStep(primary, replica)
      expect(await syncsOf(primary)).toEqual({ full: 2, partial: 1 })
    },
  )

  scenario('and its primary give a silent link up after repl-timeout', async ({ node, partitions }) => {
    const [primary, replica] = await pair(node, {}, { 'replica-serve-stale-data': false })
    await sleep(200_000)
    expect(await syncsOf(primary)).toEqual({ full: 1, partial: 0 })
    partitions.split(['replica'])
    await sleep(62_000)
    expect((await primary.info()).connected_slaves).toBe('0')
    await expect(replica.redis.get('key')).rejects.toThrow(/^MASTERDOWN/)
    partitions.heal()
    await inStep(primary, replica)
    expect((await syncsOf(primary)).full).toBe(1)
  })

  scenario('that begins to listen late tells its primary the port', async ({ node, network }) => {
    const primary = await node('primary')
    const server = await startServer({ network, replicaof: primary.address })
    await until(async () => (await primary.info()).slave0?.includes('port=0,state=online'))
    await server.listen({ hosts: ['127.0.0.1'], port: 7001 })
    await until(async () => (await primary.info()).slave0?.includes('port=7001,state=online'))
    expect(await syncsOf(primary)).toEqual({ full: 1, partial: 1 })
    await server.kill()
  })

  scenario('needs masterauth, and says so without showing it', async ({ node }) => {
    const primary = await node('primary', { requirepass: 'right' })
    const replica = await node('replica', { replicaof: primary.address })
    await until(() => replica.log.join().includes('set masterauth'))
    await replica.redis.config('SET', 'masterauth', 'mistaken')
    await until(() => replica.log.join().includes('WRONGPASS'))
    await replica.redis.config('SET', 'masterauth', 'right')
    await inStep(primary, replica)
    expect(replica.log.join()).not.toMatch(/mistaken|right/)
  })

  scenario('logs in as masteruser', async ({ node }) => {
    const primary = await node('primary', { requirepass: 'right' })
    const replica = await node('replica', {
      replicaof: primary.address,
      masteruser: 'nobody',
      masterauth: 'right',
    })
    await until(() => replica.log.join().includes('WRONGPASS'))
    await replica.redis.config('SET', 'masteruser', 'default')
    await inStep(primary, replica)
  })

  scenario('takes no more while its heap is full, and says so once', async ({ node }) => {
    const [primary, replica] = await pair(node)
    const room = vi.spyOn(replica.server.engine.memory, 'heapRoom', 'get').mockReturnValue(-1)
    await primary.redis.set('key', 1)
    await sleep(5000)
    expect(await replica.redis.get('key')).toBe(null)
    expect(replica.log.filter((line) => line.includes('max-old-space-size'))).toHaveLength(1)
    room.mockRestore()
    await inStep(primary, replica)
    expect(await replica.redis.get('key')).toBe('1')
  })

  scenario('answers LOADING once it has dropped its data to make room', async ({ node, random }) => {
    const [primary, replica] = [await node('primary'), await node('replica')]
    await Promise.all([primary, replica].map(({ redis }) => fill(redis, random, 3)))
    const { memory } = replica.server.engine
    vi.spyOn(memory, 'heapRoom', 'get').mockImplementation(() => 5e6 - memory.used)
    await replica.redis.replicaof(...primary.address)
    await until(() => replica.log.join().includes('dropped to make room'))
    await expect(replica.redis.get('big:0')).rejects.toThrow(/^LOADING/)
    expect((await replica.info()).slave_repl_offset).toBe('0')
    await inStep(primary, replica)
    expect(await writtenKeysOf(replica.redis)).toEqual(await writtenKeysOf(primary.redis))
  })

  scenario('stays in step while a backlog that is set too large gives way', async ({ node }) => {
    const [primary, replica] = await pair(node, { 'repl-backlog-size': '1gb' })
    vi.spyOn(primary.server.engine.memory.budget.bounds, 'size').mockReturnValue(200_000)
    for (let count = 0; count < 100; count++) await primary.redis.set('key', 'v'.repeat(20_000))
    await inStep(primary, replica)
    expect(Number((await primary.info()).repl_backlog_histlen)).toBeLessThan(420_000)
    expect(await syncsOf(primary)).toEqual({ full: 1, partial: 0 })
  })

  test.each([
    ['is cut short', (rdb) => `$${rdb.length}\r\n${rdb.slice(0, -20)}`],
    ['ends too soon', (rdb) => `$EOF:${'m'.repeat(40)}\r\n${rdb.slice(0, -20)}${'m'.repeat(40)}`],
    ['is damaged', (rdb) => `$${rdb.length}\r\n${rdb.replace('theirs', 'THEIRS')}`],
    ['is no snapshot', () => '-ERR no room\r\n'],
  ])('keeps its data when the full sync %s', (_, transfer) =>
    simulate(async ({ node, network }) => {
      const source = await node('source')
      await source.redis.set('key', 'theirs')
      const encoder = new SnapshotEncoder(source.server.engine)
      let rdb = ''
      for (let chunk = encoder.read(); chunk; chunk = encoder.read()) rdb += chunk.toString('latin1')

      let bytes = transfer(rdb)
      let attempts = 0
      const { host, port } = await network.listen({ host: '127.0.0.1', port: 0 }, (link) => {
        attempts++
        link.write(`+PONG\r\n+OK\r\n+OK\r\n+FULLRESYNC ${'a'.repeat(40)} 0\r\n\n${bytes}`)
        link.end()
      })
      const { redis } = await node('replica')
      await redis.set('key', 'ours')
      await redis.replicaof(host, port)
      await until(() => attempts >= 3)
      expect(await redis.get('key')).toBe('ours')
      bytes = `$${rdb.length}\r\n${rdb}`
      await until(async () => (await redis.get('key')) === 'theirs')
    }),
  )
})

describe('a primary', () => {
  scenario('answers WAIT with the replicas that have the write', async ({ node, partitions }) => {
    const [primary, replica] = await pair(node)
    await inStep(primary, await node('other', { replicaof: primary.address }))
    const start = Date.now()
    await primary.redis.set('key', 1)
    expect([await primary.redis.wait(2, 0), Date.now() - start]).toEqual([2, 0])
    partitions.split(['other'])
    await primary.redis.set('key', 2)
    expect([await primary.redis.wait(2, 500), Date.now() - start]).toEqual([1, 500])
    expect(await replica.redis.get('key')).toBe('2')
  })

  scenario('stops taking writes below min-replicas-to-write', async ({ node, partitions }) => {
    const [{ redis }] = await pair(node, { 'min-replicas-to-write': 1, 'min-replicas-max-lag': 2 })
    await redis.set('key', 1)
    partitions.split(['replica'])
    await sleep(3100)
    await expect(redis.set('key', 2)).rejects.toThrow(/^NOREPLICAS/)
    expect(await redis.get('key')).toBe('1')
    partitions.heal()
    await sleep(10)
    expect(await redis.set('key', 2)).toBe('OK')
  })

  test.each(['the stream', 'its full sync'])('drops a replica that does not read %s', (stage) =>
    simulate(async ({ node, random }) => {
      const primary = await node('primary', { 'client-output-buffer-limit': 'replica 2mb 0 0' })
      if (stage !== 'the stream') await fill(primary.redis, random, 4)
      const link = primary.server.openLink()
      link.write('REPLCONF capa eof\r\nPSYNC ? -1\r\nREPLCONF ACK 0\r\n')
      await sleep(1000)
      expect((await primary.info()).slave0).toContain(stage === 'the stream' ? 'online' : 'send_bulk')
      expect(link.peer.unsent).toBeLessThan(1.2e6)
      await fill(primary.redis, random, 3)
      expect((await primary.info()).connected_slaves).toBe('0')
      expect(primary.log.join()).toContain('client-output-buffer-limit')
    }),
  )

  scenario('that is demoted ends its blocked clients', async ({ node }) => {
    const [first, second] = [await node('first'), await node('second')]
    const blocked = first
      .client()
      .blpop('list', 0)
      .catch((error) => error.message)
    await sleep(10)
    await first.redis.replicaof(...second.address)
    expect(await blocked).toMatch(/^UNBLOCKED/)
  })

  scenario('waits for a lagging replica before it shuts down, unless that is aborted', async (world) => {
    const [primary, replica] = await pair(world.node)
    world.partitions.split(['replica'])
    await primary.redis.set('key', 1)
    const refused = primary
      .client()
      .shutdown()
      .catch((error) => error.message)
    await sleep(1000)
    await primary.redis.shutdown('ABORT')
    expect(await refused).toContain('Errors trying to SHUTDOWN')

    await primary.redis.set('key', 2)
    const stopped = primary.server.shutdown()
    await sleep(1000)
    expect(primary.server.isClosed).toBe(false)
    world.partitions.heal()
    await stopped
    expect(await replica.redis.get('key')).toBe('2')
  })

  scenario('that is killed while it waits to shut down stops there and then', async (world) => {
    const [primary] = await pair(world.node)
    world.partitions.split(['replica'])
    await primary.redis.set('key', 1)
    const stopped = primary.server.shutdown()
    await sleep(1000)
    const killedAt = Date.now()
    await Promise.all([primary.server.kill(), stopped])
    expect(Date.now()).toBe(killedAt)
  })

  scenario('forgets its stream after repl-backlog-ttl alone, so that nobody resumes it', async (world) => {
    const [primary, replica] = await pair(world.node, { 'repl-backlog-ttl': 5, 'repl-timeout': 3 })
    world.partitions.split(['replica'])
    await until(async () => (await primary.info()).repl_backlog_active === '0')
    await primary.redis.set('unrecorded', 1)
    world.partitions.heal()
    await inStep(primary, replica)
    expect(await replica.redis.get('unrecorded')).toBe('1')
  })
})

describe('after a promotion', () => {
  scenario('a sibling, a chained replica and the old primary all resume', async ({ node }) => {
    const [old, next] = await pair(node)
    const sibling = await node('sibling', { replicaof: old.address })
    await old.redis.pipeline().select(1).incr('key').exec()
    const chained = await node('chained', { replicaof: next.address })
    await inStep(old, next, sibling, chained)
    await old.redis.incr('key')
    await inStep(old, next, sibling, chained)

    await next.redis.replicaof('NO', 'ONE')
    await next.redis.incr('key')
    for (const { redis } of [old, sibling]) await redis.replicaof(...next.address)
    await inStep(next, old, sibling, chained)
    expect(await syncsOf(next)).toEqual({ full: 1, partial: 3 })
    for (const { redis } of [old, sibling, chained]) {
      expect(await writtenKeysOf(redis)).toEqual({ '0:key': ['1', -1], '1:key': ['2', -1] })
    }
  })

  scenario('an old primary that wrote on loses those writes in a full sync', async ({ node }) => {
    const [old, next] = await pair(node)
    await next.redis.replicaof('NO', 'ONE')
    await old.redis.set('lost', 1)
    await next.redis.set('kept', 'long enough to be ahead of the old primary')
    await old.redis.replicaof(...next.address)
    await inStep(next, old)
    expect(await old.redis.keys('*')).toEqual(['kept'])
  })
})
