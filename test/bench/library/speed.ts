import { ask } from '../../support/ask.js'
import { startRedis } from '../../support/redis-server.js'
import { callersOf, contestRows } from '../report/contest.js'
import { inTurns, median, withFleets } from '../turns.js'

const WORKER = new URL('./speed.worker.js', import.meta.url)
const ROUNDS = 5
const ROUND_MS = 300
/** High enough that nothing is refused, and slow enough to refill that every decision has state to read. */
const RULE = { limit: 1_000_000, perMs: 3_600_000 }

const LIBRARIES = {
  cache: ['holdfast', 'cache-manager', 'bentocache'],
  local: ['holdfast', 'bentocache'],
  limiter: ['holdfast', 'rate-limiter-flexible', 'rate-limit-redis'],
}

/** `goals` is the least ratio to the faster peer, by number of callers. */
const CASES = [
  { name: 'Cache hits, 100 bytes', kind: 'cache', operation: 'hit', goals: { 64: 2.5, 1: 1 } },
  { name: 'Local-tier hits', kind: 'local', operation: 'hit', goals: { 64: 3, 1: 3 } },
  { name: 'Limiter decisions', kind: 'limiter', operation: 'take', goals: { 64: 3, 1: 0.9 } },
  { name: 'Cache hits, 10 KB', kind: 'cache', operation: 'largeHit', goals: {} },
  { name: 'Cache misses', kind: 'cache', operation: 'miss', goals: {} },
]

async function withContenders(kind, measure) {
  const server = await startRedis()
  const context = { kind, url: server.url, rule: RULE }
  try {
    return await withFleets({ worker: WORKER, libraries: LIBRARIES[kind], context }, (fleets) =>
      measure(fleets, server),
    )
  } finally {
    await server.stop()
  }
}

async function cpuSeconds(server) {
  const info = await ask(server, 'INFO', 'cpu')
  return Number(/used_cpu_sys:(\S+)/.exec(info)[1]) + Number(/used_cpu_user:(\S+)/.exec(info)[1])
}

const describe = (each) => ({
  'p99, ms': median(each('p99Ms')),
  'Redis CPU, µs a call': median(each('redisMicros')).toFixed(1),
})

async function measureCase({ name, kind, operation, goals }) {
  return withContenders(kind, async (fleets, server) => {
    for (const [worker] of Object.values(fleets)) await worker.call('warm', operation)
    const contests = []
    for (const callers of [64, 1]) {
      const results = await inTurns(fleets, ROUNDS, async ([worker]) => {
        const before = await cpuSeconds(server)
        const result = await worker.call('drive', { operation, callers, durationMs: ROUND_MS })
        return { ...result, redisMicros: (((await cpuSeconds(server)) - before) * 1e6) / result.made }
      })
      contests.push(
        contestRows({ label: `${name}, ${callersOf(callers)}`, goal: goals[callers], results, describe }),
      )
    }
    return contests
  })
}

/** Caches and limiters beside their peers, on one redis-server. `only` picks cases by a part of their name. */
export async function measureLibrary({ only = '' }) {
  const contests = []
  for (const each of CASES.filter(({ name }) => name.includes(only)))
    contests.push(...(await measureCase(each)))
  return {
    rows: contests.flatMap(({ rows }) => rows),
    chart: { title: "Holdfast's rate beside the faster peer's", bars: contests },
  }
}
