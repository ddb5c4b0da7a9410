import { startRedis } from '../support/redis-server.js'
import { requestsPerSecond } from './http.js'
import { contestRows } from './report/contest.js'
import { withSpread } from './report/format.js'
import { inTurns, withFleets } from './turns.js'

const WORKER = new URL('./frameworks.worker.js', import.meta.url)
const ROUNDS = 5
const [WARM_UP_SECONDS, ROUND_SECONDS] = [2, 1]
const NO_LIMITER = 'no limiter'

const PEERS = {
  Express: ['express-rate-limit', 'rate-limiter-flexible'],
  Fastify: ['@fastify/rate-limit', 'rate-limiter-flexible'],
  Hono: ['rate-limiter-flexible'],
}

async function measureFramework(framework) {
  const server = await startRedis()
  const libraries = ['holdfast', ...PEERS[framework], NO_LIMITER]
  try {
    const { [NO_LIMITER]: open, ...results } = await withFleets(
      { worker: WORKER, libraries, context: { framework, url: server.url } },
      (fleets) =>
        inTurns(fleets, ROUNDS, async ([worker], { isWarmUp }) => {
          const perSecond = await requestsPerSecond(
            await worker.call('url'),
            isWarmUp ? WARM_UP_SECONDS : ROUND_SECONDS,
          )
          await worker.call('verify')
          return { perSecond }
        }),
    )
    const { rows } = contestRows({ label: framework, goal: 1, results })
    return [...rows, { Library: NO_LIMITER, 'A second': withSpread(open.map(({ perSecond }) => perSecond)) }]
  } finally {
    await server.stop()
  }
}

/** Requests a second to a route behind each limiter. `only` picks frameworks by a part of their name. */
export async function measureFrameworks({ only = '' }) {
  const rows = []
  for (const framework of Object.keys(PEERS).filter((name) => name.includes(only)))
    rows.push(...(await measureFramework(framework)))
  return { rows }
}
