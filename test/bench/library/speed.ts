import { startRedis } from '../../support/redis-server.js'
import { measureFreeLocks } from '../locks/free.js'
import { callersOf, contestRow } from '../report/contest.js'
import { inSteadyTurns, withFleets } from '../turns.js'

const WORKER = new URL('./speed.worker.js', import.meta.url)
const ROUNDS = 5
const ROUND_MS = 500
/** High enough that nothing is refused, and slow enough to refill that every decision has state to read. */
const RULE = { limit: 1_000_000, perMs: 3_600_000 }

const LIBRARIES = {
  cache: ['holdfast', 'cache-manager', 'bentocache'],
  local: ['holdfast', 'bentocache'],
  limiter: ['holdfast', 'rate-limiter-flexible', 'rate-limit-redis'],
}

const CASES = [
  { name: 'Hits', kind: 'cache', operation: 'hit' },
  { name: 'Hits of 10 KB', kind: 'cache', operation: 'largeHit' },
  { name: 'Local hits', kind: 'local', operation: 'hit' },
  { name: 'Misses', kind: 'cache', operation: 'miss' },
  { name: 'Decisions', kind: 'limiter', operation: 'take' },
]

async function measureCase({ name, kind, operation }) {
  const server = await startRedis()
  const context = { kind, url: server.url, rule: RULE }
  try {
    return await withFleets({ worker: WORKER, libraries: LIBRARIES[kind], context }, async (fleets) => {
      for (const [worker] of Object.values(fleets)) await worker.call('warm', operation)
      const rows = []
      for (const callers of [64, 1]) {
        const drive = ([worker]) => worker.call('drive', { operation, callers, durationMs: ROUND_MS })
        rows.push(
          contestRow(`${name}, ${callersOf(callers)}`, await inSteadyTurns(fleets, ROUNDS, drive)).row,
        )
      }
      return rows
    })
  } finally {
    await server.stop()
  }
}

/** Callers in a loop, each of which awaits one call before it makes the next. `only` picks cases by a part of their name. */
export async function measureLoop({ only = '' }) {
  const rows = []
  for (const each of CASES.filter(({ name }) => name.includes(only))) rows.push(...(await measureCase(each)))
  if ('Free locks'.includes(only)) rows.push(...(await measureFreeLocks('Free locks', ROUNDS, ROUND_MS)))
  return { rows }
}
