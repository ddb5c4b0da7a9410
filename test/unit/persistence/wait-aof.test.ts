import { expect, onTestFinished, test } from 'vitest'
import { createEngine } from '../../../src/server/index.js'
import { memoryNetwork } from '../../../src/server/network/memory.js'
import { TestClock } from '../../../src/testing/test-clock.js'
import { waitFor } from '../../support/ask.js'
import { gate, mountMemoryDisk } from './memory-disk.js'

async function start(config = {}) {
  const [disk, clock] = [mountMemoryDisk(), new TestClock()]
  const engine = await createEngine({ dir: '/data', save: '', appendfsync: 'everysec', clock, ...config })
  onTestFinished(() => engine.close())
  const admin = engine.client()
  const isBlocked = async () => (await admin.info('clients')).includes('blocked_clients:1')
  return {
    disk,
    clock,
    admin,
    client: engine.client(),
    blocked: () => waitFor('the wait', isBlocked),
    isBlocked,
  }
}

test('WAITAOF waits for the fsync that the policy makes', async () => {
  const { disk, clock, client, blocked, isBlocked } = await start()
  const sync = gate(disk, 'sync')
  await client.set('a', 1)
  expect(await client.call('WAITAOF', 0, 0, 0)).toEqual([0, 0])
  const reply = client.call('WAITAOF', 1, 0, 0)
  await blocked()
  clock.advance('1s')
  await sync.reached
  expect(await isBlocked()).toBe(true)
  sync.open()
  expect(await reply).toEqual([1, 0])
})

test('under appendfsync no it times out, and is ended by a new policy or the end of the log', async () => {
  const { client, admin, blocked } = await start({ appendfsync: 'no' })
  await client.set('a', 1)
  expect(await client.call('WAITAOF', 1, 0, 5)).toEqual([0, 0])
  async function waitAcross(...change) {
    const reply = client.call('WAITAOF', 1, 0, 0).catch(String)
    await blocked()
    await admin.config('SET', ...change)
    return reply
  }
  expect(await waitAcross('appendfsync', 'always')).toEqual([1, 0])
  await client.config('SET', 'appendfsync', 'no')
  await client.set('a', 2)
  expect(await waitAcross('appendonly', 'no')).toContain('appendonly is disabled')
})

test('a new log counts once it is listed', async () => {
  const { disk, client, blocked } = await start({ appendonly: 'no' })
  await client.set('a', 1)
  const rename = gate(disk, 'rename')
  await client.config('SET', 'appendonly', 'yes')
  const reply = client.call('WAITAOF', 1, 0, 0)
  await Promise.all([rename.reached, blocked()])
  rename.open()
  expect(await reply).toEqual([1, 0])
})

test('a replica counts once its own log has synced', async () => {
  const network = memoryNetwork()
  const primary = await createEngine({ network })
  onTestFinished(() => primary.close())
  const [client, { host, port }] = [primary.client(), await primary.listen()]
  const replica = await start({ network, replicaof: [host, port] })
  expect(await client.call('WAITAOF', 0, 1, 0)).toEqual([0, 1])
  const sync = gate(replica.disk, 'sync')
  await client.set('a', 1)
  expect([await client.wait(1, 0), await client.call('WAITAOF', 0, 1, 5)]).toEqual([1, [0, 0]])
  replica.clock.advance('1s')
  sync.open()
  expect(await client.call('WAITAOF', 0, 1, 0)).toEqual([0, 1])
})
