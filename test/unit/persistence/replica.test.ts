import { expect, onTestFinished, test, vi } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { openStored } from '../../support/stored-engine.js'
import { gate, mountMemoryDisk } from './memory-disk.js'

const SOON = { interval: 1, timeout: 20_000 }

/** A primary, and a node with default settings on a disk in memory that is yet to follow it. */
async function startPair() {
  const disk = mountMemoryDisk()
  const network = memoryNetwork()
  const engines = [
    await createEngine({ network }),
    await createEngine({ network, dir: '/data', save: '', 'enable-debug-command': 'yes' }),
  ]
  onTestFinished(async () => {
    for (const engine of engines.toReversed()) await engine.close()
  })
  const { host, port } = await engines[0].listen()
  const [primary, replica] = engines.map((engine) => engine.client())
  return { disk, primary, replica, follow: () => replica.replicaof(host, port) }
}

const afterPowerCut = async (disk, key) => (await openStored({ disk: disk.afterPowerCut() })).client.get(key)

test('WAIT counts a replica only once it has synced the write', async () => {
  const { disk, primary, replica, follow } = await startPair()
  await follow()
  await primary.set('first', 1)
  await primary.wait(1, 0)
  await vi.waitUntil(() => replica.get('first'), SOON)
  const sync = gate(disk, 'sync')
  await primary.set('key', 1)
  await sync.reached
  const early = await primary.wait(1, 10)
  sync.open()
  expect([early, await primary.wait(1, 0), await afterPowerCut(disk, 'key')]).toEqual([0, 1, '1'])
})

test('until a full sync is on its disk, a replica follows and serves, and WAIT does not count it', async () => {
  const { disk, primary, replica, follow } = await startPair()
  await primary.set('copied', 1)
  const rename = gate(disk, 'rename')
  await follow()
  await rename.reached
  await primary.set('streamed', 1)
  await vi.waitUntil(() => replica.get('streamed'), SOON)
  const early = await primary.wait(1, 10)
  rename.open()
  expect([early, await primary.wait(1, 0), await afterPowerCut(disk, 'copied')]).toEqual([0, 1, '1'])
})

test('a replica that is promoted right after a full sync acknowledges no write that it could lose', async () => {
  const { disk, replica, follow } = await startPair()
  const rename = gate(disk, 'rename')
  await follow()
  await rename.reached
  await replica.replicaof('NO', 'ONE')
  const survivor = replica.set('key', 1).then(() => afterPowerCut(disk, 'key'))
  setTimeout(rename.open, 10)
  expect(await survivor).toBe('1')
})

test('redis.set_repl chooses between the log and the replicas', async () => {
  const { disk, primary, replica, follow } = await startPair()
  const script = `for _, name in ipairs({ 'NONE', 'AOF', 'REPLICA', 'ALL' }) do
    redis.set_repl(redis['REPL_' .. name]) redis.call('RPUSH', KEYS[1], name) end`
  await replica.eval(script, 1, 'list')
  const reopened = await openStored({ disk: disk.afterPowerCut() })
  expect(await reopened.client.lrange('list', 0, -1)).toEqual(['AOF', 'ALL'])

  await follow()
  await primary.wait(1, 0)
  await primary.eval(script, 1, 'list')
  await primary.wait(1, 0)
  expect(await replica.lrange('list', 0, -1)).toEqual(['REPLICA', 'ALL'])
})

test('a write that reaches a replica during DEBUG LOADAOF is applied once', async () => {
  const { disk, primary, replica, follow } = await startPair()
  await follow()
  await primary.wait(1, 0)
  await primary.rpush('list', 'before')
  await primary.wait(1, 0)
  disk.beforeRead = async (path) => {
    if (!path.endsWith('.incr.aof')) return
    disk.beforeRead = () => undefined
    await primary.rpush('list', 'during')
    await new Promise(setImmediate)
  }
  await replica.debug('LOADAOF')
  await primary.wait(1, 0)
  expect(await replica.lrange('list', 0, -1)).toEqual(['before', 'during'])
})
