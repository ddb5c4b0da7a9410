import { describe, expect, test, vi } from 'vitest'
import { contentsOf, everyType, jobsDone, persistenceInfo, run } from '../../support/dataset.js'
import { openStored } from '../../support/stored-engine.js'
import { diskError, gate, MemoryDisk } from './memory-disk.js'

const SOON = { interval: 1, timeout: 20_000 }
const keysAfter = async (disk) => (await (await openStored({ disk })).client.keys('*')).sort()
const syncsOf = (disk) => disk.steps.filter((step) => /^sync .*incr/.test(step)).length

describe('by default', () => {
  test('nobody hears of a write before it is synced, and one fsync serves all who wait', async () => {
    const disk = new MemoryDisk()
    const { client, connect, server } = await openStored({ disk })
    const [reader, ...writers] = Array.from({ length: 21 }, connect)
    await Promise.all([client, reader, ...writers].map((each) => each.ping()))
    const syncsBefore = syncsOf(disk)
    const sync = gate(disk, 'sync')
    const heard = vi.fn()
    const calls = [client.set('first', 1).then(heard)]
    await sync.reached
    calls.push(
      reader.get('first').then(heard),
      ...writers.map((writer, at) => writer.set(`${at}`, 1).then(heard)),
    )
    await vi.waitUntil(() => server.engine.keyspace.databases[0].size === 21, SOON)
    expect(heard).not.toHaveBeenCalled()
    sync.open()
    await Promise.all(calls)
    expect(syncsOf(disk) - syncsBefore).toBe(2)
  })

  test('writers wait while the log is far behind the data', async () => {
    const disk = new MemoryDisk()
    const { client, server } = await openStored({ disk })
    const { keyspace, memory, pause } = server.engine
    vi.spyOn(memory, 'leastBudget', 'get').mockReturnValue(10_000)
    const sync = gate(disk, 'sync')
    const calls = Array.from({ length: 100 }, (_, at) => client.set(`${at}`, 'v'.repeat(1000)))
    await vi.waitUntil(() => pause.postponed.size === 1, SOON)
    expect(keyspace.databases[0].size).toBe(10)
    sync.open()
    await Promise.all(calls)
    expect(await keysAfter(disk.afterPowerCut())).toHaveLength(100)
  })

  test('reads touch no disk', async () => {
    const disk = new MemoryDisk()
    const { client } = await openStored({ disk })
    const before = disk.steps.length
    await run(client, [
      ['GET', 'a'],
      ['DEL', 'a'],
      ['PUBLISH', 'channel', 'message'],
    ])
    expect(disk.steps.length).toBe(before)
  })

  test('every type, a script and a long value come back from the log', async () => {
    const disk = new MemoryDisk()
    const { client } = await openStored({ disk })
    await run(client, everyType())
    await client.eval(
      "redis.call('SPOP', KEYS[1], 5) redis.call('SET', 't', redis.call('TIME')[2], 'EX', 999)",
      1,
      'set:large',
    )
    await client.set('long', 'x'.repeat(1_200_000))
    const expected = await contentsOf(client, ['seen-time'])
    expect(
      await contentsOf((await openStored({ disk: disk.afterPowerCut() })).client, ['seen-time']),
    ).toEqual(expected)
    expect(await client.debug('LOADAOF')).toBe('OK')
    expect(await contentsOf(client, ['seen-time'])).toEqual(expected)
  })

  test('a replay finds keys as the commands found them, whatever has expired since', async () => {
    const disk = new MemoryDisk()
    const { client, clock } = await openStored({ disk })
    clock.step(-3_600_000)
    await run(
      client,
      ['rescued', 'gone', 'reborn'].map((key) => ['SET', key, 5, 'EX', 10]),
    )
    await client.bgrewriteaof()
    await jobsDone(client)
    await run(client, [
      ['PERSIST', 'rescued'],
      ['INCR', 'gone'],
    ])
    clock.step(11_000)
    await client.incr('reborn')
    const later = await openStored({ disk: disk.afterKill() })
    expect(await later.client.mget('rescued', 'gone', 'reborn')).toEqual(['5', null, '1'])
  })
})

test.each([
  ['always', 0],
  ['everysec', 2],
])(
  'while the log is switched on under %s, reads, messages and %i writes go on',
  async (appendfsync, count) => {
    const disk = new MemoryDisk()
    const { client, connect } = await openStored({ disk, appendonly: 'no', appendfsync })
    const [writer, scripter] = [connect(), connect()]
    await Promise.all([writer.ping(), scripter.ping()])
    const rename = gate(disk, 'rename')
    await client.config('SET', 'appendonly', 'yes')
    const writes = [writer.set('a', 1), scripter.eval("redis.call('SET', 'b', 1)", 0)]
    await rename.reached
    expect([await client.publish('channel', 'hello'), await client.dbsize()]).toEqual([0, count])
    rename.open()
    await Promise.all(writes)
  },
)

test.each([
  ['before', 'always', ['SET a 1', 'CONFIG SET appendonly yes']],
  ['after', 'always', ['CONFIG SET appendonly yes', 'SET a 1']],
  ['between', 'no', ['CONFIG SET appendonly yes', 'SET a 1', 'CONFIG SET appendfsync always']],
])(
  'a write in one transaction with the switch to the log, %s it, waits for the log',
  async (_, appendfsync, lines) => {
    const disk = new MemoryDisk()
    const { client } = await openStored({ disk, appendonly: 'no', appendfsync })
    await client.multi(lines.map((line) => line.toLowerCase().split(' '))).exec()
    expect(await keysAfter(disk.afterPowerCut())).toEqual(['a'])
  },
)

test('under everysec a reply waits for the write, and the fsync follows within a second', async () => {
  const disk = new MemoryDisk()
  const { client, tick } = await openStored({ disk, appendfsync: 'everysec' })
  await client.set('a', 1)
  expect([await keysAfter(disk.afterKill()), await keysAfter(disk.afterPowerCut())]).toEqual([['a'], []])
  const sync = gate(disk, 'sync')
  tick('1s')
  await sync.reached
  await client.set('b', 1)
  sync.open()
  await client.ping()
  expect(await keysAfter(disk.afterPowerCut())).toEqual(['a'])
})

test('under everysec a failed fsync refuses writes until what it covered is written again', async () => {
  const disk = new MemoryDisk()
  const { client, tick } = await openStored({ disk, appendfsync: 'everysec' })
  await client.set('a', 1)
  disk.beforeStep = () => Promise.reject(diskError('EIO'))
  tick('1s')
  await vi.waitUntil(async () => (await persistenceInfo(client)).aof_last_write_status === 'err', SOON)
  await expect(client.set('b', 1)).rejects.toThrow('MISCONF')
  disk.beforeStep = () => undefined
  tick('1s')
  await vi.waitUntil(async () => (await persistenceInfo(client)).aof_last_write_status === 'ok', SOON)
  expect(await keysAfter(disk.afterPowerCut())).toEqual(['a'])
})

test('under appendfsync no, only a stop syncs', async () => {
  const disk = new MemoryDisk()
  const { client, tick, server } = await openStored({ disk, appendfsync: 'no', save: '' })
  await client.set('a', 1)
  tick('1h')
  expect([await keysAfter(disk.afterKill()), await keysAfter(disk.afterPowerCut())]).toEqual([['a'], []])
  await server.shutdown()
  expect(await keysAfter(disk.afterPowerCut())).toEqual(['a'])
})

describe('on a full disk', () => {
  async function fillDisk() {
    const disk = new MemoryDisk()
    const stored = await openStored({ disk })
    await stored.client.set('before', 1, 'EX', 5)
    await stored.client.set('kept', 1)
    disk.beforeStep = ({ kind }) => (kind === 'write' ? Promise.reject(diskError('ENOSPC')) : undefined)
    await expect(stored.connect().incr('in doubt')).rejects.toThrow('Connection is closed')
    return { disk, ...stored }
  }

  test('writes are refused, reads go on, and all resumes once there is room', async () => {
    const { disk, client, tick, logged } = await fillDisk()
    const refusal = 'MISCONF Errors writing to the AOF file: ENOSPC'
    await expect(client.set('refused', 1)).rejects.toThrow(refusal)
    await expect(client.eval("redis.call('SET', 'refused', 1)", 0)).rejects.toThrow(refusal)
    tick('10s')
    expect(await client.mget('before', 'kept')).toEqual([null, '1'])
    expect(logged.filter((line) => line.includes('writes are refused'))).toHaveLength(1)

    disk.beforeStep = () => undefined
    await vi.waitFor(() => (tick('1s'), client.set('after', 1)), SOON)
    const later = await openStored({ disk: disk.afterPowerCut() })
    expect(await later.client.mget('before', 'in doubt', 'refused', 'after')).toEqual([null, '1', null, '1'])
  })

  test('the server can stop, as all that it acknowledged is safe', async () => {
    const { disk, server } = await fillDisk()
    await server.shutdown()
    expect(await keysAfter(disk.afterPowerCut())).toEqual(['before', 'kept'])
  })

  test('a log that cannot be switched on refuses writes, and tries again', async () => {
    const disk = new MemoryDisk()
    const { client, tick } = await openStored({ disk, appendonly: 'no' })
    await client.set('a', 1)
    disk.beforeStep = () => Promise.reject(diskError('ENOSPC'))
    await client.config('SET', 'appendonly', 'yes')
    expect(await jobsDone(client)).toMatchObject({
      aof_last_bgrewrite_status: 'err',
      aof_rewrite_scheduled: '1',
    })
    await expect(client.set('b', 1)).rejects.toThrow('MISCONF')
    disk.beforeStep = () => undefined
    tick('1s')
    await jobsDone(client)
    await client.set('c', 1)
    expect(await keysAfter(disk.afterPowerCut())).toEqual(['a', 'c'])
  })
})

describe('a rewrite', () => {
  test('starts by itself once the log has doubled, and leaves only the new files', async () => {
    const disk = new MemoryDisk()
    const { client } = await openStored({ disk, 'auto-aof-rewrite-min-size': '2kb' })
    await client.set('key', 'x'.repeat(1500))
    expect(await jobsDone(client)).toMatchObject({ aof_rewrites: '1' })
    await client.set('key', 'y'.repeat(1500))
    const info = await jobsDone(client)
    expect(info).toMatchObject({ aof_rewrites: '2', aof_current_size: info.aof_base_size })
    expect((await disk.list('/data/appendonlydir')).sort()).toEqual(
      ['2.base.rdb', '2.incr.aof', 'manifest'].map((ending) => `appendonly.aof.${ending}`),
    )
  })

  test('is refused while one runs', async () => {
    const { client } = await openStored({ disk: new MemoryDisk() })
    const [, second] = await client.pipeline().bgrewriteaof().bgrewriteaof().exec()
    expect(second[0].message).toBe('ERR Background append only file rewriting already in progress')
  })

  test('survives the log being switched off and on at any step', async () => {
    for (let at = 0; at < 30; at++) {
      const disk = new MemoryDisk()
      const { client, server } = await openStored({ disk })
      const start = disk.steps.length
      const reached = new Promise(
        (resolve) => (disk.beforeStep = ({ index }) => void (index === start + at && resolve())),
      )
      await client.bgrewriteaof()
      let count = 0
      const switched = reached.then(() =>
        run(
          client,
          ['no', 'yes'].map((value) => ['CONFIG', 'SET', 'appendonly', value]),
        ),
      )
      while (disk.steps.length <= start + at) count = await client.incr('count')
      await switched
      await jobsDone(client)
      expect(await (await openStored({ disk: disk.afterPowerCut() })).client.get('count')).toBe(String(count))
      await server.kill()
      expect(disk.openFiles).toBe(0)
    }
  })

  test('follows a replacement of all data', async () => {
    const disk = new MemoryDisk()
    const { client, server, service } = await openStored({ disk })
    await client.set('old', 1)
    const staged = server.engine.keyspace.stage()
    staged.add(0, 'new', '1')
    staged.commit()
    server.service(service).datasetReplaced()
    await client.set('later', 1)
    await server.shutdown({ save: false })
    expect(await keysAfter(disk.afterPowerCut())).toEqual(['later', 'new'])
  })
})

describe('DEBUG LOADAOF', () => {
  test('gives a blocked client nothing that was taken before', async () => {
    const { client, connect, server } = await openStored({ disk: new MemoryDisk() })
    await run(client, [
      ['RPUSH', 'jobs', 'done'],
      ['LPOP', 'jobs'],
    ])
    const popped = connect().blpop('jobs', 0)
    await vi.waitUntil(() => server.engine.blocking.count === 1, SOON)
    await client.debug('LOADAOF')
    await client.rpush('jobs', 'new')
    expect(await popped).toEqual(['jobs', 'new'])
  })

  test('loses nothing to a rewrite that the write before it sets off', async () => {
    const disk = new MemoryDisk()
    const { client } = await openStored({ disk, 'auto-aof-rewrite-min-size': '1kb' })
    disk.beforeRead = async (path) => {
      for (let turn = 0; turn < 30 && path.endsWith('.rdb'); turn++) await new Promise(setImmediate)
    }
    await run(client, [
      ['SET', 'key', 'x'.repeat(2000)],
      ['DEBUG', 'LOADAOF'],
    ])
    await jobsDone(client)
    expect([await client.keys('*'), await keysAfter(disk.afterPowerCut())]).toEqual([['key'], ['key']])
  })
})
