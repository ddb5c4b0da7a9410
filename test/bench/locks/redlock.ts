import { setTimeout as sleep } from 'node:timers/promises'
import { figure } from '../report/format.js'
import { median } from '../turns.js'
import { withLockers, withServers } from './lockers.js'

const SAMPLES = 200
/** A library that waits for dead nodes gives no samples within this. */
const PATIENCE_MS = 2000

async function freeLock(label, fleets) {
  const row = { 'Median wait, ms': label }
  for (const [library, [worker]] of Object.entries(fleets)) {
    const sampling = worker.call('latencies', { count: SAMPLES }).catch(() => undefined)
    const took = await Promise.race([sampling, sleep(PATIENCE_MS, undefined, { ref: false })])
    row[library] = took ? figure(median(took)) : `${SAMPLES} took over ${PATIENCE_MS / 1000} s`
  }
  return row
}

/** A free RedLock on five redis-servers, beside redis-semaphore's and `redlock`, also with two of them out. */
export function measureRedlock() {
  return withServers(5, async (context, nodes) => {
    const pair = nodes.slice(0, 2)
    const healthy = await withLockers(1, context, (fleets) => freeLock('All nodes up', fleets))
    const frozen = await withLockers(1, context, (fleets) => {
      pair.forEach((node) => node.freeze())
      return freeLock('Two frozen', fleets)
    })
    pair.forEach((node) => node.thaw())
    const killed = await withLockers(1, context, async (fleets) => {
      await Promise.all(pair.map((node) => node.kill()))
      return freeLock('Two killed', fleets)
    })
    return { rows: [healthy, frozen, killed] }
  })
}
