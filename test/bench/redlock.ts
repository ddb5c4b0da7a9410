import { setTimeout as sleep } from 'node:timers/promises'
import { startRedis } from '../support/redis-server.js'
import { contention, median, rounded, withProcesses } from './locks/measure.js'

// The default would have the benchmark wait for half a minute until the new servers' votes count.
const MAX_TTL_MS = 2000
const SEASONING_MS = MAX_TTL_MS + 2000
const SAMPLES = 200
/** A library that waits for dead nodes gives no samples within this. */
const PATIENCE_MS = 2000

async function freeLock(scenario, fleets) {
  const rows = []
  for (const [library, [worker]] of Object.entries(fleets)) {
    const sampling = worker.call('latencies', { count: SAMPLES }).catch(() => undefined)
    const took = await Promise.race([sampling, sleep(PATIENCE_MS, undefined, { ref: false })])
    const figures = took && { medianMs: rounded(median(took)), slowestMs: rounded(Math.max(...took)) }
    rows.push({ scenario, library, finished: took !== undefined, ...figures })
  }
  return rows
}

/** RedLock beside redis-semaphore's and `redlock` on five redis-servers: contended, and with two of them out. */
export async function measureRedlock() {
  const nodes = await Promise.all(Array.from({ length: 5 }, () => startRedis()))
  const context = { urls: nodes.map((node) => node.url), redlockOptions: { maxTtl: MAX_TTL_MS } }
  const contest = { scenario: '8 workers, 2 ms section', workers: 8, rounds: 3, durationMs: 1500 }
  const pair = nodes.slice(0, 2)
  try {
    await sleep(SEASONING_MS)
    const healthy = await withProcesses(1, context, async (fleets) => [
      ...(await contention(fleets, contest)),
      ...(await freeLock('a free lock, all nodes up', fleets)),
    ])
    const frozen = await withProcesses(1, context, (fleets) => {
      pair.forEach((node) => node.freeze())
      return freeLock('a free lock, two nodes frozen', fleets)
    })
    pair.forEach((node) => node.thaw())
    const killed = await withProcesses(1, context, async (fleets) => {
      await Promise.all(pair.map((node) => node.kill()))
      return freeLock('a free lock, two nodes killed', fleets)
    })
    return [...healthy, ...frozen, ...killed]
  } finally {
    await Promise.all(nodes.map((node) => node.stop()))
  }
}
