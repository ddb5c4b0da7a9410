import { startRedis } from '../../support/redis-server.js'
import { figure } from '../report/format.js'
import { sum, withFleets } from '../turns.js'

const WORKER = new URL('./correctness.worker.js', import.meta.url)
const PATIENCE_MS = 5000
const RACES = 10

/** Puts each trial to all libraries at once, and then times a call with the server frozen. */
async function compare({ kind, libraries, count }, trials) {
  const server = await startRedis()
  const context = { kind, url: server.url, rule: { limit: 100, perMs: 1000 } }
  async function timeFrozen([worker]) {
    server.freeze()
    const tookMs = await worker.call('timeOneCall', { patienceMs: PATIENCE_MS })
    return tookMs === undefined ? `none in ${PATIENCE_MS / 1000} s` : `${figure(tookMs / 1000)} s`
  }
  try {
    return await withFleets({ worker: WORKER, libraries, count, context }, async (fleets) => {
      const rows = libraries.map((library) => ({ Library: library }))
      for (const [heading, trial] of Object.entries({ ...trials, 'Answer with Redis frozen': timeFrozen })) {
        await Promise.all(rows.map(async (row) => (row[heading] = await trial(fleets[row.Library]))))
      }
      return rows
    })
  } finally {
    await server.stop()
  }
}

export async function compareCaches() {
  const rows = await compare(
    { kind: 'cache', libraries: ['holdfast', 'cache-manager', 'bentocache'], count: 4 },
    {
      'Loads for 400 reads of a cold key, 4 processes': async (fleet) =>
        sum(await fleet.all('stampede', { readers: 100 })),
      async 'Stale after a write overtook a read'([worker]) {
        const races = Array.from({ length: RACES }, (_, race) => worker.call('race', `race:${race}`))
        return `${sum(await Promise.all(races))} of ${RACES}`
      },
      'Value types that come back equal': async ([worker]) => (await worker.call('types')).join(' of '),
    },
  )
  return { rows }
}

export async function compareLimiters() {
  const rows = await compare(
    { kind: 'limiter', libraries: ['holdfast', 'rate-limiter-flexible', 'rate-limit-redis'], count: 1 },
    {
      async 'Passed in two bursts, on a limit of 100 a second'([worker]) {
        const { passed, withinMs } = await worker.call('burst')
        return `${passed} in ${Math.round(withinMs)} ms`
      },
    },
  )
  return { rows }
}
