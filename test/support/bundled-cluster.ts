import { startCluster, startClusterOn } from '../../src/testing/topology/cluster.js'
import { Site } from '../../src/testing/topology/site.js'

/** The site of the contract tests: three primaries with a replica each, in memory under a fake clock. */
export async function startBundledCluster({ config, random, fakeClock }) {
  const site = new Site({ network: fakeClock ? 'memory' : 'tcp', seed: random.hex(8) })
  const cluster = await startClusterOn(site, { config: { 'cluster-node-timeout': 60_000, ...config } })
  async function restart(options) {
    await Promise.all(cluster.primaries().map((node) => node.restart(options)))
    await cluster.settled()
  }
  const save = () => Promise.all(cluster.primaries().map((node) => node.save()))
  return { address: { seeds: cluster.seeds, dial: site.dial }, restart, save, stop: cluster.close }
}

/** The bundled cluster over TCP, in the shape that redis-cluster.ts gives the real one. */
export async function startBundledClusterOverTcp(directives = {}) {
  const cluster = await startCluster({ config: { 'cluster-node-timeout': 60_000, ...directives } })
  return { ...cluster, seeds: cluster.seeds.slice(0, 3), stop: cluster.close }
}
