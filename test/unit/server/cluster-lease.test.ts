import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { cluster } from '../../../src/server/cluster/index.js'
import { startServer } from '../../../src/server/embedded.js'
import { gatheringTcpNetwork } from '../../../src/server/network/tcp.js'
import { TestClock } from '../../../src/testing/test-clock.js'
import { ask, waitFor } from '../../support/ask.js'

const host = '127.0.0.1'
const NODE_TIMEOUT_MS = 60_000

async function startNode() {
  const clock = new TestClock()
  const config = { 'cluster-enabled': true, 'cluster-node-timeout': NODE_TIMEOUT_MS }
  const server = await startServer({ ...config, clock, network: gatheringTcpNetwork })
  onTestFinished(() => server.kill())
  const [{ port }] = await server.listen({ hosts: [host], port: 0 })
  return { server, clock, host, port }
}

/** A primary whose lease needs another one, and two clients that it has served. */
async function startPrimary() {
  const [node, other] = [await startNode(), await startNode()]
  await ask(node, 'CLUSTER', 'ADDSLOTSRANGE', 1, 16_383)
  await ask(other, 'CLUSTER', 'ADDSLOTS', 0)
  await ask(node, 'CLUSTER', 'MEET', host, other.port, /@(\d+)/.exec(await ask(other, 'CLUSTER', 'NODES'))[1])
  await waitFor('the lease', () => {
    for (const { clock } of [node, other]) clock.advance('250ms')
    return ask(node, 'SET', 'a', 0)
  })
  const [busy, idle] = [0, 1].map(() =>
    new Redis(node.port, host, { retryStrategy: null }).on('error', () => {}),
  )
  await Promise.all([busy.set('a', 1), idle.set('a', 1)])
  function freezeAndWake() {
    node.clock.pause()
    node.clock.advance(2 * NODE_TIMEOUT_MS)
  }
  return { ...node, busy, idle, freezeAndWake }
}

test('a reply that waits for the end of the turn does not outlast the lease', async () => {
  const { server, busy, idle, freezeAndWake } = await startPrimary()
  const link = server.linkOf(server.engine.sessions.get(await busy.client('ID')))
  const write = link.write.bind(link)
  link.write = (bytes) => (write(bytes), freezeAndWake())
  await expect(busy.set('a', 2)).rejects.toThrow('Connection is closed')
  await expect(idle.set('a', 3)).rejects.toThrow('CLUSTERDOWN')
})

test.each([false, true])(
  'nor does one that waits for the disk (a new lease meanwhile: %s)',
  async (renews) => {
    const { server, clock, busy, idle, freezeAndWake } = await startPrimary()
    const hold = server.engine.holdReplies()
    const { changes } = server.engine.keyspace
    const reply = busy.set('a', 2).catch(String)
    await waitFor('the write', () => server.engine.keyspace.changes > changes)
    freezeAndWake()
    if (renews) {
      clock.resume()
      await waitFor('a new lease', () => server.service(cluster).isUp)
    }
    hold.release()
    expect(await reply).toContain('Connection is closed')
    expect(await idle.set('a', 3).catch(String)).toContain(renews ? 'OK' : 'CLUSTERDOWN')
  },
)
