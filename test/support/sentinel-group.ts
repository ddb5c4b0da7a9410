import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ask, waitFor, waitForReplicas } from './ask.js'
import { freePort, startProcess } from './processes.js'
import { REPLICATION_DIRECTIVES, startRedis } from './redis-server.js'

const NAME = 'main'
const REPLICAS = 2
const SENTINELS = 3
const QUORUM = 2

async function startSentinel(lines) {
  const dir = await mkdtemp(join(tmpdir(), 'holdfast-sentinel-'))
  const file = join(dir, 'sentinel.conf')
  const port = await freePort()
  await writeFile(file, ['bind 127.0.0.1', `port ${port}`, `dir ${dir}`, ...lines].join('\n'))
  let current
  async function start() {
    current = await startProcess('redis-server', [file, '--sentinel'], { ready: /\+monitor/ })
  }
  await start()
  return {
    host: '127.0.0.1',
    port,
    start,
    kill: (signal?) => current.kill(signal),
    freeze: () => current.freeze(),
    thaw: () => current.thaw(),
    async stop() {
      await current.kill()
      await rm(dir, { recursive: true, force: true })
    },
  }
}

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
