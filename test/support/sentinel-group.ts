import { ask, waitFor, waitForReplicas } from './ask.js'
import { REPLICATION_DIRECTIVES, startRedis } from './redis-server.js'
import { startSentinel } from './sentinel-process.js'

const NAME = 'main'
const REPLICAS = 2
const SENTINELS = 3
const QUORUM = 2

/**
 * Starts a real primary, two replicas and three sentinels. With `downAfterMs` it resolves only once the
 * sentinels know the replicas and each other, so that a failover can follow; without, they start none.
 */
export async function startSentinelGroup(directives = {}, { downAfterMs } = {}) {
  const settings = { ...REPLICATION_DIRECTIVES, ...directives }
  const password = directives.requirepass
  const first = await startRedis(settings)
  const replicaof = [first.host, first.port]
  const replicas = await Promise.all(
    Array.from({ length: REPLICAS }, () => startRedis({ ...settings, replicaof })),
  )
  const nodes = [first, ...replicas]
  await waitForReplicas({ ...first, password }, REPLICAS)

  const lines = [
    `sentinel monitor ${NAME} ${first.host} ${first.port} ${QUORUM}`,
    `sentinel down-after-milliseconds ${NAME} ${downAfterMs ?? 600_000}`,
    `sentinel failover-timeout ${NAME} 3000`,
    ...(password ? [`sentinel auth-pass ${NAME} ${password}`] : []),
  ]
  const sentinelNodes = await Promise.all(Array.from({ length: SENTINELS }, () => startSentinel(lines)))
  const knowsEveryone = async (sentinel) =>
    (await ask(sentinel, 'SENTINEL', 'SENTINELS', NAME)).length === SENTINELS - 1 &&
    (await ask(sentinel, 'SENTINEL', 'REPLICAS', NAME)).length === REPLICAS
  if (downAfterMs) {
    for (const sentinel of sentinelNodes)
      await waitFor('the sentinels to meet', () => knowsEveryone(sentinel))
  }

  return {
    name: NAME,
    sentinels: sentinelNodes.map(({ host, port }) => ({ host, port })),
    nodes,
    sentinelNodes,
    /** The node that the first sentinel to answer takes for the primary. */
    async primary() {
      const asking = sentinelNodes.map((each) => ask(each, 'SENTINEL', 'GET-MASTER-ADDR-BY-NAME', NAME))
      const [, port] = await Promise.any(asking)
      return nodes.find((node) => node.port === Number(port))
    },
    stop: () => Promise.all([...sentinelNodes, ...nodes].map((node) => node.stop())),
  }
}
