import { describe, expect, onTestFinished, test } from 'vitest'
import { startNodes } from '../../../src/testing/index.js'
import { waitFor } from '../../support/ask.js'

describe.each(['tcp', 'memory'])('independent nodes on %s', (network) => {
  async function start(count, config = {}) {
    const group = await startNodes(count, { network, config })
    onTestFinished(group.close)
    return { ...group, clients: group.nodes.map((node) => node.client({ retryStrategy: () => 10 })) }
  }

  test('share nothing, and a killed one comes back on its port with or without its data', async () => {
    const { nodes, clients } = await start(2, { requirepass: 'p@ss' })
    await clients[0].set('k', 'v')
    expect(await clients[1].get('k')).toBe(null)
    await nodes[0].kill()
    await expect(nodes[0].client({ retryStrategy: null }).ping()).rejects.toThrow()
    await nodes[0].restart({ keepData: true })
    expect(await clients[0].get('k')).toBe('v')
    await nodes[0].restart()
    expect(await clients[0].get('k')).toBe(null)
  })

  test('a frozen one answers after the thaw', async () => {
    const { nodes, clients } = await start(2)
    await clients[0].ping()
    nodes[0].freeze()
    const frozen = clients[0].ping()
    expect(await Promise.race([frozen, clients[1].echo('other')])).toBe('other')
    nodes[0].thaw()
    expect(await frozen).toBe('PONG')
  })

  test('a partition holds back the links between nodes until it heals', async () => {
    const { nodes, clients, partition, heal } = await start(2)
    await clients[1].replicaof(nodes[0].host, nodes[0].port)
    await waitFor('the replica', async () => (await clients[0].wait(1, 50)) === 1)
    partition([nodes[0]])
    await clients[0].set('k', 'v')
    expect(await clients[0].wait(1, 50)).toBe(0)
    heal()
    expect(await clients[0].wait(1, 0)).toBe(1)
    expect(() => partition(nodes[0])).toThrow(/a list of this topology's nodes/)
  })
})
