import { startRedis } from '../support/redis-server.js'
import { contention, inTurns, rateOf, withProcesses, withRatios } from './locks/measure.js'

async function uncontended(fleets, callers) {
  const results = await inTurns(fleets, 3, ([worker]) => worker.call('cycle', { callers, durationMs: 300 }))
  const scenario = `uncontended, ${callers === 1 ? '1 caller' : `${callers} callers`}`
  return withRatios(
    Object.entries(results).map(([library, rates]) => ({ scenario, library, ...rateOf(rates) })),
  )
}

async function crowds([worker]) {
  const rows = []
  for (const waiters of [1000, 10_000]) {
    const perSecond = Math.round((waiters * 1000) / (await worker.call('drain', { waiters })))
    rows.push({ scenario: `${waiters} waiters at once`, library: 'holdfast', perSecond })
  }
  return rows
}

/** The single lock beside redis-semaphore and `redlock` on one redis-server, contended and not. */
export async function measureLocks() {
  const server = await startRedis()
  const contest = {
    scenario: '4 processes × 8 workers, 2 ms section',
    workers: 8,
    rounds: 2,
    durationMs: 1500,
  }
  try {
    return await withProcesses(4, { urls: [server.url] }, async (fleets) => [
      ...(await uncontended(fleets, 64)),
      ...(await uncontended(fleets, 1)),
      ...(await crowds(fleets.holdfast)),
      ...(await contention(fleets, contest)),
    ])
  } finally {
    await server.stop()
  }
}
