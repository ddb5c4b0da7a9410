import { describe, test } from 'vitest'
import { startNodes } from '../../../src/testing/index.js'
import { ask, waitFor, waitForReplicas } from '../../support/ask.js'
import { has } from '../../support/programs.js'
import { REPLICATION_DIRECTIVES, startRedis } from '../../support/redis-server.js'
import { startSentinel } from '../../support/sentinel-process.js'

const NODE_PASSWORD = 'for-nodes'
const SENTINEL_PASSWORD = 'for-sentinels'
const CONFIG = { requirepass: NODE_PASSWORD, masterauth: NODE_PASSWORD }

const askNode = ({ host, port }, ...command) => ask({ host, port, password: NODE_PASSWORD }, ...command)
const askSentinel = ({ host, port }, ...command) =>
  ask({ host, port, password: SENTINEL_PASSWORD }, 'SENTINEL', ...command)
const primaryPortAt = async (sentinel) =>
  Number((await askSentinel(sentinel, 'GET-MASTER-ADDR-BY-NAME', 'main'))[1])

const NODES = {
  async redis(finished) {
    const nodes = await Promise.all([0, 1, 2].map(() => startRedis({ ...REPLICATION_DIRECTIVES, ...CONFIG })))
    for (const node of nodes) finished(node.stop)
    return nodes.map((node) => ({ ...node, restart: node.start }))
  },
  async holdfast(finished) {
    const { nodes, close } = await startNodes(3, { config: CONFIG })
    finished(close)
    return nodes
  },
}

/** A primary with two replicas, of which the last is to be promoted, under a sentinel of each of `kinds`. */
async function startGroup({ onTestFinished }, nodeKind, kinds, quorums) {
  const nodes = await NODES[nodeKind](onTestFinished)
  const [{ host, port }, ...replicas] = nodes
  await askNode(nodes[2], 'CONFIG', 'SET', 'replica-priority', 10)
  for (const replica of replicas) await askNode(replica, 'REPLICAOF', host, port)
  await askNode(nodes[0], 'SET', 'k', 'v')
  await waitForReplicas({ host, port, password: NODE_PASSWORD }, 2)

  async function start(kind, index) {
    const lines = [
      `requirepass "${SENTINEL_PASSWORD}"`,
      `sentinel monitor main ${host} ${port} ${quorums[index]}`,
      `sentinel auth-pass main "${NODE_PASSWORD}"`,
      'sentinel down-after-milliseconds main 600000',
      'sentinel failover-timeout main 5000',
    ]
    const sentinel = await startSentinel(lines, kind)
    onTestFinished(sentinel.stop)
    await askSentinel(sentinel, 'DEBUG', 'publish-period', 500, 'info-period', 2000, 'tilt-period', 1000)
    return sentinel
  }
  const sentinels = await Promise.all(kinds.map(start))
  for (const sentinel of sentinels) {
    const count = async (what) => (await askSentinel(sentinel, what, 'main')).length
    await waitFor(
      'discovery',
      async () => (await count('SENTINELS')) === kinds.length - 1 && (await count('REPLICAS')) === 2,
    )
  }
  return { nodes, sentinels }
}

/** Kills the primary, and waits until the last node has its place, also for the old primary once that is back. */
async function failOver({ expect }, { nodes: [old, other, chosen], sentinels }) {
  await old.kill()
  // Set only now, so that a busy machine starts no failover of its own.
  for (const sentinel of sentinels)
    await askSentinel(sentinel, 'SET', 'main', 'down-after-milliseconds', 2000)
  for (const sentinel of sentinels) {
    await waitFor('the new primary', async () => (await primaryPortAt(sentinel)) === chosen.port, 60_000)
  }
  await old.restart()
  for (const node of [other, old]) {
    const follows = async () =>
      (await askNode(node, 'ROLE')).slice(2, 4).join() === `${chosen.port},connected`
    await waitFor('a replica to follow', follows)
    expect(await askNode(node, 'GET', 'k')).toBe('v')
  }
}

describe
  .runIf(has('redis-server'))
  .concurrent('with passwords on nodes and sentinels', { timeout: 120_000 }, () => {
    // Of two sentinels, each needs the other's vote. One with a quorum of 3 never stands itself.
    test('ours replaces a Redis with the vote of redis-sentinel, and each reads what the other saved', async (context) => {
      const group = await startGroup(context, 'redis', ['holdfast', 'redis'], [2, 3])
      const [ours, theirs] = group.sentinels
      await failOver(context, group)
      context.expect(ours.output()).toContain('+elected-leader')
      context.expect(theirs.output()).toContain(`+vote-for-leader ${await askSentinel(ours, 'MYID')}`)

      const memory = async (sentinel) => ({
        id: await askSentinel(sentinel, 'MYID'),
        primary: await primaryPortAt(sentinel),
        counts: (await askSentinel(sentinel, 'MASTER', 'main')).slice(-12),
      })
      const before = [await memory(ours), await memory(theirs)]
      await Promise.all([ours, theirs, ...group.nodes].map((each) => each.kill()))
      await Promise.all([ours.start('redis'), theirs.start('holdfast')])
      context.expect([await memory(ours), await memory(theirs)]).toEqual(before)
    })

    test('redis-sentinel replaces a Holdfast with the vote of ours', async (context) => {
      const group = await startGroup(context, 'holdfast', ['redis', 'holdfast'], [2, 3])
      const [theirs, ours] = group.sentinels
      await failOver(context, group)
      context.expect(theirs.output()).toContain('+elected-leader')
      context.expect(ours.output()).toContain(`+vote-for-leader ${await askSentinel(theirs, 'MYID')}`)
    })

    test('redis-sentinel alone supervises Holdfast', async (context) => {
      await failOver(context, await startGroup(context, 'holdfast', ['redis'], [1]))
    })
  })
