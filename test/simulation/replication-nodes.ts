import { Redis } from 'ioredis'
import { randomBelow, seededRandom } from '../../src/base/random.js'
import { streamConnector } from '../../src/server/client.js'
import { startServer } from '../../src/server/embedded.js'
import { memoryNetwork } from '../../src/server/network/memory.js'
import { Partitions } from '../../src/server/network/partitions.js'
import { infoOf } from '../support/replicated-writes.js'
import { inVirtualTime } from '../support/virtual-time.js'

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms))

export async function until(condition, withinMs = 30_000) {
  for (const deadline = Date.now() + withinMs; !(await condition()); await sleep(20)) {
    if (Date.now() > deadline) throw new Error(`Never happened: ${condition}`)
  }
}

/** Delivers what a dialled link receives late and in fragments, so that a cut can fall on any byte. */
function fragmenting(network, random) {
  function dial(address) {
    const link = network.dial(address)
    const attach = link.attach.bind(link)
    link.attach = (events) => {
      let waiting = Buffer.alloc(0)
      let timer
      function trickle() {
        const fragment = waiting.subarray(0, 1 + randomBelow(random, 2 ** (1 + randomBelow(random, 13))))
        waiting = waiting.subarray(fragment.length)
        timer = waiting.length > 0 ? setTimeout(trickle, 3) : undefined
        events.data(fragment)
      }
      attach({
        data(chunk) {
          waiting = Buffer.concat([waiting, chunk])
          timer ??= setTimeout(trickle, 1)
        },
        close(error) {
          clearTimeout(timer)
          events.close(error)
        },
      })
    }
    return link
  }
  return { listen: network.listen, dial }
}

/** Runs `body` in virtual time, with nodes on a network in memory. */
export function simulate(body, { seed = 1, fragments = false } = {}) {
  return inVirtualTime(async () => {
    const random = seededRandom(seed)
    const network = memoryNetwork()
    const partitions = new Partitions(network)
    const servers = []

    async function node(name, { replicaof, ...config } = {}) {
      const log = []
      const view = partitions.networkOf(name)
      const server = await startServer({
        random: seededRandom(`${seed} ${name} ${servers.length}`),
        network: fragments ? fragmenting(view, random) : view,
        log: (_, text) => log.push(text),
        ...config,
      })
      servers.push(server)
      const [{ host, port }] = await server.listen({ hosts: ['127.0.0.1'], port: config.port ?? 0 })
      const Connector = streamConnector(() => server.openStream())
      const client = () => new Redis({ Connector, password: config.requirepass, retryStrategy: null })
      const redis = client()
      // After listening, as in a server of its own: a late port would cost one more partial resync.
      if (replicaof) await redis.replicaof(...replicaof)
      return { name, server, log, client, redis, address: [host, port], info: (part?) => infoOf(redis, part) }
    }

    try {
      return await body({ node, network, partitions, random })
    } finally {
      await Promise.all(servers.map((server) => server.kill()))
    }
  })
}

/** Resolves once each replica has all of the primary's stream. */
export async function inStep(primary, ...replicas) {
  await until(async () => {
    const [ours, ...theirs] = await Promise.all([primary, ...replicas].map((node) => node.info()))
    return theirs.every(
      (info) =>
        info.master_link_status === 'up' &&
        info.master_replid === ours.master_replid &&
        info.master_repl_offset === ours.master_repl_offset,
    )
  }, 120_000)
}

/** A node's full and partial syncs served so far. */
export async function syncsOf(node) {
  const stats = await node.info('stats')
  return { full: Number(stats.sync_full), partial: Number(stats.sync_partial_ok) }
}
