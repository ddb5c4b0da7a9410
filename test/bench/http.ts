import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { startRedis } from '../support/redis-server.js'
import { contestRows } from './report/contest.js'
import { withSpread } from './report/format.js'
import { inTurns, withFleets } from './turns.js'

const WORKER = new URL('./http.worker.js', import.meta.url)
const CONNECTIONS = 64
const ROUNDS = 5
const [WARM_UP_SECONDS, ROUND_SECONDS] = [2, 1]
const NO_CALL = 'no call'

/** `goal` is the least ratio to the faster peer. */
const CASES = [
  { name: 'Cache hits', operation: 'hit', peers: ['cache-manager'], goal: 1.3 },
  { name: 'Hits of a defined function', operation: 'definedHit', peers: ['cacheAside'], goal: 0.91 },
  { name: 'Cache misses', operation: 'miss', peers: ['cache-manager'], goal: 1 },
  {
    name: 'Limiter decisions',
    operation: 'take',
    peers: ['rate-limiter-flexible', 'rate-limit-redis'],
    goal: 1.5,
  },
  { name: 'Free locks', operation: 'lock', peers: ['redis-semaphore'], goal: 1.3 },
]

/** By wrk, since a load generator in Node would take as much of the machine as the server does. */
export async function requestsPerSecond(url, seconds) {
  const flags = ['--threads', '1', '--connections', CONNECTIONS, '--duration', `${seconds}s`]
  const { stdout } = await promisify(execFile)('wrk', [...flags.map(String), url])
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Requests to ${url} failed:\n${stdout}`)
  return Number(/Requests\/sec:\s*(\S+)/.exec(stdout)[1])
}

async function measureCase({ name, operation, peers, goal }) {
  const server = await startRedis()
  const fleet = {
    worker: WORKER,
    libraries: ['holdfast', ...peers, NO_CALL],
    context: { operation, url: server.url },
  }
  try {
    const { [NO_CALL]: limit, ...results } = await withFleets(fleet, (fleets) =>
      inTurns(fleets, ROUNDS, async ([worker], { isWarmUp }) => {
        const perSecond = await requestsPerSecond(
          await worker.call('url'),
          isWarmUp ? WARM_UP_SECONDS : ROUND_SECONDS,
        )
        await worker.call('verify')
        return { perSecond }
      }),
    )
    const contest = contestRows({ label: name, goal, results })
    contest.rows.push({ Library: NO_CALL, 'A second': withSpread(limit.map(({ perSecond }) => perSecond)) })
    return contest
  } finally {
    await server.stop()
  }
}

/** One call for each request to a `node:http` server. `only` picks cases by a part of their name. */
export async function measureHttp({ only = '' }) {
  const contests = []
  for (const each of CASES.filter(({ name }) => name.includes(only))) contests.push(await measureCase(each))
  return {
    rows: contests.flatMap(({ rows }) => rows),
    chart: { title: "Behind node:http: Holdfast's rate beside the faster peer's", bars: contests },
  }
}
