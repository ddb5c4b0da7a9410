import { describe, expect, test } from 'vitest'
import { jobsDone, persistenceInfo, run } from '../../support/dataset.js'
import { openStored } from '../../support/stored-engine.js'
import { diskError, gate, MemoryDisk } from './memory-disk.js'

async function openUnlogged(directives = {}) {
  const disk = new MemoryDisk()
  const saved = async () => (await (await openStored({ disk: disk.afterPowerCut() })).client.keys('*')).sort()
  return { disk, saved, ...(await openStored({ disk, appendonly: 'no', ...directives })) }
}

test('BGSAVE holds what came before it in a pipeline, and not what came after', async () => {
  const { client, saved, tick } = await openUnlogged()
  const startedAt = await client.lastsave()
  tick('1m')
  const replies = await client.pipeline().set('before', 1).bgsave().set('after', 1).bgsave().exec()
  expect(replies[1][1]).toBe('Background saving started')
  expect(replies[3][0].message).toBe('ERR Background save already in progress')
  expect(await jobsDone(client)).toMatchObject({ rdb_changes_since_last_save: '1', rdb_saves: '1' })
  expect(await client.lastsave()).toBeGreaterThanOrEqual(startedAt + 60)
  expect(await saved()).toEqual(['before'])
})

test('BGSAVE within a transaction holds all of it', async () => {
  const { client, saved } = await openUnlogged()
  const replies = await client.multi().set('before', 1).bgsave().set('after', 1).exec()
  expect(replies[1][1]).toBe('Background saving scheduled')
  await jobsDone(client)
  expect(await saved()).toEqual(['after', 'before'])
})

test('a rule saves once both its time and its count of changes are reached', async () => {
  const { client, saved, tick } = await openUnlogged({ save: '3600 1 60 2' })
  const savesAfter = async (duration) => (tick(duration), (await jobsDone(client)).rdb_saves)
  await client.set('a', 1)
  expect(await savesAfter('10m')).toBe('0')
  await client.set('b', 1)
  expect(await savesAfter('1s')).toBe('1')
  await client.mset('c', 1, 'd', 1)
  expect(await savesAfter('10s')).toBe('1')
  await client.config('SET', 'save', '5 1')
  expect(await savesAfter('1s')).toBe('2')
  expect(await saved()).toEqual(['a', 'b', 'c', 'd'])
})

test('after a failed save, writes are refused until a retry succeeds', async () => {
  const { client, disk, tick } = await openUnlogged()
  disk.beforeStep = ({ kind }) => (kind === 'write' ? Promise.reject(diskError('ENOSPC')) : undefined)
  await expect(client.save()).rejects.toThrow('ERR ENOSPC')
  expect(disk.files()).toEqual({})
  expect(await persistenceInfo(client)).toMatchObject({ rdb_last_bgsave_status: 'err' })
  await expect(client.set('a', 1)).rejects.toThrow(/^MISCONF .*ENOSPC/)
  expect(await client.get('a')).toBeNull()
  disk.beforeStep = () => undefined
  tick('5s')
  await jobsDone(client)
  expect(await client.set('a', 1)).toBe('OK')
})

describe('a stop', () => {
  test.each([
    [{}, undefined, ['a']],
    [{}, false, []],
    [{ save: '' }, undefined, []],
    [{ save: '' }, true, ['a']],
  ])('with %o and save: %s keeps %o', async (directives, save, keys) => {
    const { client, server, saved } = await openUnlogged(directives)
    await client.set('a', 1)
    await server.shutdown({ save })
    expect(await saved()).toEqual(keys)
  })

  test('saves what a running save lacks', async () => {
    const { client, server, saved } = await openUnlogged()
    await run(client, [['BGSAVE'], ['SET', 'late', 1]])
    await server.shutdown()
    expect(await saved()).toEqual(['late'])
  })

  test('takes no write after its save has begun, even on CLIENT UNPAUSE', async () => {
    const { client, server, disk } = await openUnlogged()
    const rename = gate(disk, 'rename')
    const stopped = server.shutdown({ save: true })
    await rename.reached
    await client.client('UNPAUSE')
    const late = client.set('late', 1).catch((error) => error.message)
    await new Promise(setImmediate)
    rename.open()
    await stopped
    expect(await late).toBe('Connection is closed.')
  })

  test('is called off when it would lose data', async () => {
    const { client, server, disk } = await openUnlogged()
    await client.set('a', 1)
    disk.beforeStep = () => Promise.reject(diskError('ENOSPC'))
    await expect(server.shutdown()).rejects.toThrow('ENOSPC')
    expect(await client.get('a')).toBe('1')
  })
})

test('a log that was switched off does not take the next start back in time', async () => {
  const { client, server, saved, disk } = await openUnlogged({ appendonly: 'yes' })
  await run(client, [
    ['SET', 'logged', 1],
    ['CONFIG', 'SET', 'appendonly', 'no'],
    ['SET', 'later', 1],
  ])
  await server.shutdown()
  expect(await saved()).toEqual(['later', 'logged'])
  expect(await disk.list('/data/appendonlydir.outdated')).toContain('appendonly.aof.manifest')
})

test('DEBUG RELOAD NOSAVE goes back to the dump, and the log with it', async () => {
  const { client, saved } = await openUnlogged({ appendonly: 'yes' })
  await run(client, [['SET', 'saved', 1], ['SAVE'], ['SET', 'dropped', 1], ['DEBUG', 'RELOAD', 'NOSAVE']])
  await jobsDone(client)
  expect([await client.keys('*'), await saved()]).toEqual([['saved'], ['saved']])
})

describe('settings', () => {
  test.each([
    ['save', '60', 'Invalid save parameters'],
    ['save', '0 1', 'Invalid save parameters'],
    ['dbfilename', 'other.rdb', "can't set protected config"],
    ['appenddirname', 'other', "can't set immutable config"],
  ])('CONFIG SET %s %s is refused', async (name, value, reason) => {
    const { client } = await openUnlogged()
    await expect(client.config('SET', name, value)).rejects.toThrow(reason)
  })

  test.each(['../dump.rdb', '..', ''])('a file may not be named "%s"', async (dbfilename) => {
    await expect(openUnlogged({ dbfilename })).rejects.toThrow("can't be a path, just a filename")
  })

  test('with no dir nothing can be saved, and asking for it is an error', async () => {
    const { client, clock } = await openStored()
    await client.set('a', 1)
    for (const command of [['SAVE'], ['BGSAVE'], ['BGREWRITEAOF'], ['CONFIG', 'SET', 'appendonly', 'yes']]) {
      await expect(run(client, [command])).rejects.toThrow('no dir')
    }
    expect(await client.config('GET', 'appendonly')).toEqual(['appendonly', 'no'])
    expect(clock.pendingTimers).toBe(0)
    await expect(openStored({ appendonly: 'yes' })).rejects.toThrow('need a dir')
  })
})
