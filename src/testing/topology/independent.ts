import { requireInteger, requireOptions } from '../../base/arguments.js'
import type { TestNode } from './node.js'
import { directivesFor, Site, type Topology, TOPOLOGY_OPTIONS, type TopologyOptions } from './site.js'

export interface TestNodes extends Topology {
  readonly nodes: readonly TestNode[]
}

/**
 * Starts servers that know nothing of each other, as RedLock needs them.
 *
 * @example
 * const { nodes, close } = await startNodes(5)
 * const redlock = connectRedlock(nodes.map((node) => node.url))
 * await nodes[0].kill()
 */
export async function startNodes(count: number, options: TopologyOptions = {}): Promise<TestNodes> {
  requireInteger('count', count)
  requireOptions('options', options, TOPOLOGY_OPTIONS)
  const config = directivesFor(options)
  const site = new Site(options)
  const plan = { config: () => config }
  return site.build(async () => ({
    nodes: await Promise.all(Array.from({ length: count }, () => site.start(plan))),
  }))
}
