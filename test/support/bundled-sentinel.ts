import net from 'node:net'
import { DEFAULT_TIMINGS } from '../../src/server/sentinel/protocol/state.js'
import { buildSentinelGroup, startSentinelGroup } from '../../src/testing/topology/sentinel-group.js'
import { Site } from '../../src/testing/topology/site.js'

/** As for the real group: no failover starts unless a test asks for one. */
const NEVER_MS = 600_000

const openSocket = net.createConnection

/**
 * No option leads ioredis's connections to sentinels elsewhere, so its sockets are replaced. That lasts as long as
 * the fake clock, and not just the servers: a late dial must not reach a real port of the same number.
 */
function divertSockets(site, fakeClock) {
  net.createConnection = (...args) =>
    setTimeout.clock === fakeClock ? site.dial(args[0]) : openSocket(...args)
}

/** The servers of the `bundled-sentinel` back end: in memory under a fake clock, and else on loopback. */
export async function startBundledSentinelSite({ config, users, random, fakeClock }) {
  const site = new Site({ seed: random.hex(8), network: fakeClock ? 'memory' : 'tcp' })
  if (fakeClock) divertSockets(site, fakeClock)
  // Fewer pings, as each costs real time, and nothing is to be detected.
  const timings = { ...DEFAULT_TIMINGS, 'ping-period': 10_000 }
  const group = await buildSentinelGroup(site, { config, users, downAfter: NEVER_MS }, timings)
  return {
    address: { name: group.name, sentinels: group.sentinels.map(({ host, port }) => ({ host, port })) },
    stop: group.close,
    save: () => group.primary().save(),
    async restart(options) {
      await group.primary().restart(options)
      await group.settled()
    },
  }
}

/** The bundled group, in the shape of `startSentinelGroup` in sentinel-group.ts. */
export async function startBundledSentinelGroup(config = {}, { downAfterMs = NEVER_MS } = {}) {
  const { name, nodes, sentinels, primary, close } = await startSentinelGroup({
    config,
    downAfter: downAfterMs,
  })
  const addresses = sentinels.map(({ host, port }) => ({ host, port }))
  return { name, nodes, sentinels: addresses, sentinelNodes: sentinels, primary, stop: close }
}
