import { ask, waitFor, waitForReplicas } from './ask.js'
import { freePort } from './processes.js'
import { REPLICATION_DIRECTIVES, startRedis } from './redis-server.js'

const SHARDS = 3
const SLOTS = 16_384

/** Starts a real cluster of three primaries, each with a replica. For a quick failover, set `cluster-node-timeout`. */
export async function startCluster(directives = {}) {
  const password = directives.requirepass
  const tell = (node, ...command) => ask({ ...node, password }, ...command)

  async function startNode() {
    // The default bus port, 10,000 above the other, may be taken or out of range.
    const busPort = await freePort()
    const settings = { 'cluster-enabled': 'yes', 'cluster-port': busPort, 'cluster-node-timeout': 60_000 }
    const node = await startRedis({ ...REPLICATION_DIRECTIVES, ...settings, ...directives })
    return { ...node, busPort, id: await tell(node, 'CLUSTER', 'MYID') }
  }

  const nodes = await Promise.all(Array.from({ length: 2 * SHARDS }, startNode))
  const firstSlot = (shard) => Math.round((shard * SLOTS) / SHARDS)
  for (const [index, node] of nodes.entries()) {
    await tell(node, 'CLUSTER', 'SET-CONFIG-EPOCH', index + 1)
    if (index < SHARDS)
      await tell(node, 'CLUSTER', 'ADDSLOTSRANGE', firstSlot(index), firstSlot(index + 1) - 1)
  }
  // Every pair is introduced: gossip would take seconds.
  for (const [index, node] of nodes.entries()) {
    for (const other of nodes.slice(0, index))
      await tell(node, 'CLUSTER', 'MEET', other.host, other.port, other.busPort)
  }
  await Promise.all(
    nodes.slice(0, SHARDS).map(async (primary, shard) => {
      await waitFor('a replica to know its primary', () =>
        tell(nodes[SHARDS + shard], 'CLUSTER', 'REPLICATE', primary.id),
      )
      await waitForReplicas({ ...primary, password }, 1)
    }),
  )

  /** Resolves once every node serves, and knows every replica. */
  async function settled() {
    for (const node of nodes) {
      await waitFor(`port ${node.port} to see the whole cluster`, async () => {
        const replicas = (await tell(node, 'CLUSTER', 'NODES')).match(/slave/g) ?? []
        return (
          replicas.length === SHARDS && (await tell(node, 'CLUSTER', 'INFO')).includes('cluster_state:ok')
        )
      })
    }
  }
  await settled()

  return {
    seeds: nodes.slice(0, SHARDS).map(({ host, port }) => ({ host, port })),
    nodes,
    settled,
    /** The nodes that the first node to answer takes for the primaries, in slot order. */
    async primaries() {
      const ranges = await Promise.any(nodes.map((node) => tell(node, 'CLUSTER', 'SLOTS')))
      const ports = new Set(ranges.sort((a, b) => a[0] - b[0]).map(([, , [, port]]) => port))
      return [...ports].map((port) => nodes.find((node) => node.port === port))
    },
    stop: () => Promise.all(nodes.map((node) => node.stop())),
  }
}
