import { startRedis } from '../support/redis-server.js'
import { startWorkers } from '../support/workers.js'
import { times } from './report/format.js'
import { sum } from './turns.js'

const WORKER = new URL('./scaling.worker.js', import.meta.url)
const FACTOR = 10
const ROUNDS = 2
const OPERATIONS = 1_000_000

/** How many of each an app usually has at once. The worker says what each load does. */
const USUAL = { keys: 1000, 'cache waiters': 1000, 'lock waiters': 500, calls: 2000 }

const meanOf = (costs, field) => sum(costs.map((cost) => cost[field])) / costs.length

async function growthOf(worker, load, usual) {
  const [small, large] = [[], []]
  // So that the compiler is as warm for the small load as for the large one.
  await worker.call('measure', load, 3 * usual)
  for (let round = 0; round < ROUNDS; round++) {
    small.push(await worker.call('measure', load, usual))
    large.push(await worker.call('measure', load, FACTOR * usual))
  }
  const growth = (field) => times(meanOf(large, field) / meanOf(small, field))
  return { Load: `${usual} to ${FACTOR * usual} ${load}`, CPU: growth('ms'), Memory: growth('kib') }
}

/**
 * Ten times the load against the usual one, and the heap over a million operations, on one redis-server. Time is the
 * CPU time of the app and of Redis together. Memory is what both hold at the load's peak, after a garbage collection.
 * A linear cost gives ten, a little more or less as hash tables double and the compiler comes and goes.
 */
export async function measureScaling() {
  const server = await startRedis()
  let workers
  try {
    workers = await startWorkers(1, WORKER, { url: server.url })
    const [worker] = workers
    const rows = []
    for (const [load, usual] of Object.entries(USUAL)) rows.push(await growthOf(worker, load, usual))

    const before = await worker.call('heapAfter', OPERATIONS / 10)
    const after = await worker.call('heapAfter', OPERATIONS)
    return { rows: [...rows, { Load: 'A million operations in turn', Memory: times(after / before) }] }
  } finally {
    await workers?.stop()
    await server.stop()
  }
}
