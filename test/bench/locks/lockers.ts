import { setTimeout as sleep } from 'node:timers/promises'
import { startRedis } from '../../support/redis-server.js'
import { withFleets } from '../turns.js'

const WORKER = new URL('./worker.js', import.meta.url)
const LIBRARIES = ['holdfast', 'redis-semaphore', 'redlock']
// The default would have the benchmark wait for half a minute until the new servers' votes count.
const MAX_TTL_MS = 2000

/** Gives `measure` the workers' context for so many new servers, and the servers. More than one make a RedLock. */
export async function withServers(count, measure) {
  const servers = await Promise.all(Array.from({ length: count }, () => startRedis()))
  try {
    if (count > 1) await sleep(MAX_TTL_MS + 2000)
    return await measure(
      { urls: servers.map(({ url }) => url), redlockOptions: { maxTtl: MAX_TTL_MS } },
      servers,
    )
  } finally {
    await Promise.all(servers.map((server) => server.stop()))
  }
}

export const withLockers = (count, context, measure) =>
  withFleets({ worker: WORKER, libraries: LIBRARIES, count, context }, measure)
