import { setTimeout as sleep } from 'node:timers/promises'
import { startRedis } from '../../support/redis-server.js'
import { figure, verdict } from '../report/format.js'
import { median } from '../turns.js'
import { contention, withLockers } from './contention.js'

// The default would have the benchmark wait for half a minute until the new servers' votes count.
const MAX_TTL_MS = 2000
const SEASONING_MS = MAX_TTL_MS + 2000
const SAMPLES = 200
/** A library that waits for dead nodes gives no samples within this. */
const PATIENCE_MS = 2000

async function freeLock(label, fleets) {
  const rows = []
  for (const [library, [worker]] of Object.entries(fleets)) {
    const sampling = worker.call('latencies', { count: SAMPLES }).catch(() => undefined)
    const took = await Promise.race([sampling, sleep(PATIENCE_MS, undefined, { ref: false })])
    const wait = took ? `${figure(median(took))} ms` : `${SAMPLES} took over ${PATIENCE_MS / 1000} s`
    const own = library === 'holdfast' && {
      Case: label,
      Goal: verdict('under 10 ms', took && median(took) < 10),
    }
    rows.push({ Library: library, 'Median wait': wait, ...own })
  }
  return rows
}

/** RedLock beside redis-semaphore's and `redlock` on five redis-servers: contended, and with two of them out. */
export async function measureRedlock() {
  const nodes = await Promise.all(Array.from({ length: 5 }, () => startRedis()))
  const context = { urls: nodes.map((node) => node.url), redlockOptions: { maxTtl: MAX_TTL_MS } }
  const contest = { label: '8 workers, 2 ms section', goal: 0.8, workers: 8 }
  const pair = nodes.slice(0, 2)
  try {
    await sleep(SEASONING_MS)
    const healthy = await withLockers(1, context, async (fleets) => [
      ...(await contention(fleets, contest)),
      ...(await freeLock('A free lock, all nodes up', fleets)),
    ])
    const frozen = await withLockers(1, context, (fleets) => {
      pair.forEach((node) => node.freeze())
      return freeLock('A free lock, two nodes frozen', fleets)
    })
    pair.forEach((node) => node.thaw())
    const killed = await withLockers(1, context, async (fleets) => {
      await Promise.all(pair.map((node) => node.kill()))
      return freeLock('A free lock, two nodes killed', fleets)
    })
    return { rows: [...healthy, ...frozen, ...killed] }
  } finally {
    await Promise.all(nodes.map((node) => node.stop()))
  }
}
