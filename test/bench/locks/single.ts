import { startRedis } from '../../support/redis-server.js'
import { callersOf, contestRows } from '../report/contest.js'
import { inTurns } from '../turns.js'
import { contention, withLockers } from './contention.js'

async function uncontended(fleets, callers, goal) {
  const results = await inTurns(fleets, 5, async ([worker]) => ({
    perSecond: await worker.call('cycle', { callers, durationMs: 400 }),
  }))
  return contestRows({ label: `Lock and release, ${callersOf(callers)}`, goal, results }).rows
}

/** The single lock beside redis-semaphore and `redlock` on one redis-server, contended and not. */
export async function measureLocks({ only = '' }) {
  const server = await startRedis()
  const context = { urls: [server.url] }
  const contest = { label: '4 processes × 8 workers, 2 ms section', goal: 0.9, workers: 8 }
  const CASES = {
    free: () =>
      withLockers(1, context, async (fleets) => [
        ...(await uncontended(fleets, 64, 1)),
        ...(await uncontended(fleets, 1, 0.85)),
      ]),
    contended: () => withLockers(4, context, (fleets) => contention(fleets, contest)),
  }
  try {
    const rows = []
    for (const [name, measure] of Object.entries(CASES))
      if (name.includes(only)) rows.push(...(await measure()))
    return { rows }
  } finally {
    await server.stop()
  }
}
