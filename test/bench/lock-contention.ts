import { startRedis } from '../support/redis-server.js'
import { contention, inTurns, rateOf, withProcesses, withRatios } from './locks/measure.js'

async function uncontended(fleets, callers) {
  const results = await inTurns(fleets, 5, ([worker]) => worker.call('cycle', { callers, durationMs: 300 }))
  const scenario = `uncontended, ${callers === 1 ? '1 caller' : `${callers} callers`}`
  return withRatios(Object.entries(results).map(([library, rates]) => ({ scenario, library, ...rateOf(rates) })))
}

/** The single lock beside redis-semaphore and `redlock` on one redis-server, contended and not. */
export async function measureLocks() {
  const server = await startRedis()
  const contest = { scenario: '4 processes × 8 workers, 2 ms section', workers: 8, rounds: 2, durationMs: 1500 }
  try {
    return await withProcesses(4, { urls: [server.url] }, async (fleets) => [
      ...(await uncontended(fleets, 64)),
      ...(await uncontended(fleets, 1)),
      ...(await contention(fleets, contest)),
    ])
  } finally {
    await server.stop()
  }
}
