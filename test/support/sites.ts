import { createConnection } from 'node:net'
import { createRequire } from 'node:module'
import { inject } from 'vitest'
import { routedOptions } from '../../src/testing/connector.js'
import { EngineNode } from '../../src/testing/engine-node.js'
import { withUsers } from '../../src/testing/users.js'
import { RESTRICTED_USERS } from './backends.js'
import { startBundledCluster } from './bundled-cluster.js'
import { startBundledSentinelSite } from './bundled-sentinel.js'
import { REAL_SERVERS } from './real-servers.js'

const require = createRequire(import.meta.url)
const ioredisOf = (backend) => require(backend.ioredis === 5 ? 'ioredis5' : 'ioredis')

const dialTcp = ({ host, port }) => createConnection({ host, port, noDelay: true })

function sentinelOptions({ SentinelConnector }, route) {
  class Connector extends SentinelConnector {
    async connect(emit) {
      this.stream = route(await super.connect(emit))
      this.firstError = this.stream.errored ?? undefined
      return this.stream.on('error', () => {})
    }
  }
  return { Connector }
}

/** A client of the back end's topology, whose connections to data nodes all take `route`. */
function createClient(backend, { dial = dialTcp, seeds, ...address }, route, given) {
  const ioredis = ioredisOf(backend)
  // To name its version, ioredis 5 reads a file, and virtual time would not wait for that.
  const disableClientInfo = backend.ioredis === 5 && backend.virtual === true
  const options = { keyPrefix: backend.keyPrefix ?? '', disableClientInfo, ...given }
  const routed = routedOptions(dial, route)
  if (seeds) return new ioredis.Cluster(seeds, { redisOptions: { Connector: routed.Connector }, ...options })
  if (address.sentinels) Object.assign(routed, sentinelOptions(ioredis, route))
  return new ioredis.Redis({ ...address, ...routed, ...options })
}

const sharedAddresses = new Map()

async function fetchSharedAddress(site) {
  const response = await fetch(`${inject('sharedServers')}/${site}`)
  if (!response.ok) throw new Error(await response.text())
  return response.json()
}

async function startServers({ site, client }, { exclusive, config = {}, random, sharedNode, fakeClock }) {
  const users = client?.username && RESTRICTED_USERS
  if (site === 'engine') {
    const node = await EngineNode.start(withUsers(config, users), random)
    const restart = (options) => node.restart(options)
    return {
      address: { dial: node.dial },
      clock: node.clock,
      restart,
      save: () => node.save(),
      stop: () => node.close(),
    }
  }
  if (site === 'bundled-cluster') return startBundledCluster({ config, random, fakeClock })
  if (site === 'bundled-sentinel') return startBundledSentinelSite({ config, users, random, fakeClock })
  if (exclusive) return REAL_SERVERS[site](config)
  const name = sharedNode === undefined ? site : `${site}/${sharedNode}`
  if (!sharedAddresses.has(name)) sharedAddresses.set(name, fetchSharedAddress(name))
  return { address: await sharedAddresses.get(name), stop() {} }
}

/** The servers of one test. `restart` is there only where they are its own, and `clock` only on the engine. */
export async function openSite(backend, options) {
  const { address, ...servers } = await startServers(backend, options)
  return { ...servers, client: (route, given) => createClient(backend, address, route, given) }
}
