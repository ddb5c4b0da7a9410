import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { startPostgres } from '../support/postgres.js'
import { startRedis } from '../support/redis-server.js'
import { startWorkers } from '../support/workers.js'
import { figure, ratioText } from './report/format.js'
import { inSteadyTurns, median, pairedRatio } from './turns.js'
import { requestsPerSecond } from './web-server.js'

const WORKER = new URL('./postgres.worker.js', import.meta.url)
const ROWS = 100_000
const ROUNDS = 5
const WRITERS = 8
/** What is loaded within `delay` of the start of following ends then. */
const SETTLE_MS = 1200

/** The first variant is the base. */
function ratioRows(name, results) {
  const rates = Object.entries(results).map(([variant, rounds]) => [
    variant,
    rounds.map(({ perSecond }) => perSecond),
  ])
  return rates.map(([variant, each], index) => ({
    Case: `${name}, ${variant}`,
    Result: `${figure(median(each))} a second`,
    ...(index > 0 && { Ratio: ratioText(pairedRatio(each, rates[0][1])) }),
  }))
}

/** Each gets `start(table)`, which gives a process that follows that table, or none. */
const CASES = {
  async 'An outside write is seen after'(name, start) {
    const app = await start('followed')
    await sleep(SETTLE_MS)
    const lags = (await app.call('lags', 1000, 8)).sort((one, other) => one - other)
    const [p50, p99] = [0.5, 0.99].map((share) => lags[Math.floor(share * lags.length)])
    return [{ Case: name, Result: `${figure(p50)} ms at p50, ${figure(p99)} ms at p99` }]
  },

  async 'One-row updates'(name, start) {
    const [app, outsider] = [await start('followed'), await start()]
    const variants = {
      'no triggers': [outsider, 'plain'],
      'by another role': [outsider, 'followed'],
      'through the pool': [app, 'followed'],
    }
    const results = await inSteadyTurns(variants, ROUNDS, async ([worker, table]) => {
      const perSecond = await worker.call('update', table, ROWS, 2000, WRITERS)
      await sleep(100)
      return { perSecond }
    })
    return ratioRows(name, results)
  },

  async 'Hits behind node:http'(name, start) {
    const workers = { 'no tags': await start(), '`rows` tags': await start('followed') }
    await sleep(SETTLE_MS)
    const urls = {}
    for (const [variant, worker] of Object.entries(workers)) urls[variant] = await worker.call('serve')
    const results = await inSteadyTurns(urls, ROUNDS, async (url) => ({
      perSecond: await requestsPerSecond(url),
    }))
    for (const worker of Object.values(workers))
      if ((await worker.call('loads')) > 0) throw new Error('Not every read was a hit')
    return ratioRows(name, results)
  },

  async '95% reads'(name, start) {
    const rows = []
    for (const [variant, table] of [
      ['Holdfast', 'followed'],
      ["Drizzle's cache", 'plain'],
    ]) {
      const worker = await start(table === 'followed' ? table : undefined)
      const { reads, queries, stale } = await worker.call('mix', table, 8000, 32)
      const result = `${figure(100 * (1 - queries / reads))}% hits, ${stale} stale of ${figure(reads)} reads`
      rows.push({ Case: `${name}, ${variant}`, Result: result })
    }
    return rows
  },
}

/** On a PostgreSQL with its default settings, fsync too. `only` picks cases by a part of their name. */
export async function measurePostgres({ only = '' }) {
  const [postgres, redis] = await Promise.all([startPostgres({ fsync: 'on' }), startRedis()])
  const rows = []
  try {
    const pool = new pg.Pool({ connectionString: postgres.url })
    for (const table of ['plain', 'followed']) {
      await pool.query(`CREATE TABLE ${table} (id int PRIMARY KEY, version int DEFAULT 0);
        INSERT INTO ${table} SELECT generate_series(0, ${ROWS - 1}); ANALYZE ${table}`)
    }
    await pool.query('CREATE ROLE other LOGIN; GRANT SELECT, UPDATE ON plain, followed TO other')
    await pool.end()

    for (const [name, measure] of Object.entries(CASES).filter(([each]) => each.includes(only))) {
      const workers = []
      async function start(follows?) {
        const context = {
          redisUrl: redis.url,
          databaseUrl: follows ? postgres.url : postgres.url.replace('postgres@', 'other@'),
          prefix: `${rows.length}${workers.length}:`,
          follows,
        }
        workers.push(...(await startWorkers(1, WORKER, context)))
        return workers.at(-1)
      }
      rows.push(
        ...(await measure(name, start).finally(() => Promise.all(workers.map((each) => each.kill())))),
      )
    }
  } finally {
    await Promise.all([postgres.stop(), redis.stop()])
  }
  return { rows }
}
