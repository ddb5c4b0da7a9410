import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { save, waitForReplicas } from './ask.js'
import { RESTRICTED_USERS } from './backends.js'
import { startCluster } from './redis-cluster.js'
import { startRedis } from './redis-server.js'
import { startSentinelGroup } from './sentinel-group.js'

// A directive has one value here, so each user after the first brings its own flag.
const [, ...user] = Object.entries(RESTRICTED_USERS).flatMap(([name, rules]) => [
  '--user',
  name,
  ...rules.split(' '),
])

async function restartNode(node, { keepData = false } = {}) {
  if (keepData === true) await save(node)
  await node.kill()
  if (!keepData) await rm(join(node.dir, 'dump.rdb'), { force: true })
  await node.start()
}

/** Starts the real servers of a site. `address` is plain data, so that other processes can be told it. */
export const REAL_SERVERS = {
  async redis(directives) {
    const server = await startRedis({ user, ...directives })
    const { host, port, stop } = server
    return { address: { host, port }, stop, restart: (options) => restartNode(server, options) }
  },

  async sentinel(directives) {
    const { name, sentinels, primary, stop } = await startSentinelGroup({ user, ...directives })
    async function restart(options) {
      await restartNode(await primary(), options)
      await waitForReplicas(await primary(), 2)
    }
    return { address: { name, sentinels }, stop, restart }
  },

  async cluster(directives) {
    const { seeds, primaries, settled, stop } = await startCluster(directives)
    async function restart(options) {
      const nodes = await primaries()
      await Promise.all(nodes.map((node) => restartNode(node, options)))
      await Promise.all([settled(), ...nodes.map((node) => waitForReplicas(node, 1))])
    }
    return { address: { seeds }, stop, restart }
  },
}
