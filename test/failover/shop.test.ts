import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import pg from 'pg'
import { expect, onTestFinished, test } from 'vitest'
import { waitFor, waitForReplicas } from '../support/ask.js'
import { describeKeys, violationsOf } from '../support/checkers/index.js'
import { startPostgres } from '../support/postgres.js'
import { has } from '../support/programs.js'
import { startSentinelGroup } from '../support/sentinel-group.js'
import { startWorkers } from '../support/workers.js'
import { Customers, now, PRODUCTS, STOCK } from './shop-customers.js'

/** In each round a worker is frozen and the primary is killed. */
const ROUNDS = Number(process.env.HOLDFAST_FAILOVERS ?? 1)
const LEASE_MS = 1000
const LOGIN_RULES = [{ limit: 5, per: 60_000 }]
/** Limiter counts are not confirmed by a replica, so a failover may forget those of its last moment. */
const UNCONFIRMED_MS = 100
const MAX_LAG_MS = 1000

function stoppedWithTest(started) {
  onTestFinished(() => started.stop())
  return started
}

async function stockAndOrders(databaseUrl) {
  const client = new pg.Client(databaseUrl)
  await client.connect()
  const { rows } = await client.query(`
    SELECT stock + (SELECT count(*)::integer FROM holdfast_shop.orders WHERE product_id = products.id) AS total
    FROM holdfast_shop.products`)
  await client.end()
  return rows.map(({ total }) => total)
}

test.runIf(has('redis-server') && has('postgres'))(
  'the shop keeps every guarantee in four processes, while workers freeze and primaries die',
  { timeout: 60_000 + ROUNDS * 60_000 },
  async () => {
    const [postgres, group] = await Promise.all([
      startPostgres().then(stoppedWithTest),
      startSentinelGroup({}, { downAfterMs: 1000 }).then(stoppedWithTest),
    ])
    const sentinel = { name: group.name, sentinels: group.sentinels }
    const context = { databaseUrl: postgres.url, sentinel, ttl: LEASE_MS }
    const workers = stoppedWithTest(
      await startWorkers(4, new URL('./shop.worker.js', import.meta.url), context),
    )
    const shops = await workers.all('address')
    const customers = stoppedWithTest(new Customers(shops))
    const { history } = customers
    const kills = []

    /** Waits until the shops have sold and changed prices anew. */
    async function businessGoesOn() {
      const [sales, writes] = [customers.sales + 10, history.writes.length + 10]
      await waitFor('sales and new prices', () => customers.sales >= sales && history.writes.length >= writes)
    }

    async function freezeHolder(index) {
      await workers[index].call('freezeInNextSale')
      const from = now()
      await sleep(1.5 * LEASE_MS)
      workers[index].thaw()
      history.stops.push({ process: shops[index].name, from, until: now() })
    }

    await customers.start()
    let dead
    for (let round = 0; round < ROUNDS; round++) {
      if (dead) {
        await dead.start()
        await waitForReplicas(await group.primary(), 2)
      }
      await businessGoesOn()
      await freezeHolder(round % workers.length)
      dead = await group.primary()
      kills.push(now())
      await dead.kill()
      await waitFor('a new primary', async () => (await group.primary()) !== dead)
      await businessGoesOn()
    }
    await customers.stop()

    const reports = await workers.all('close')
    history.holds = reports.flatMap(({ holds }) => holds)
    // A shop that cannot reach Redis still writes, and the others then follow within `maxLag`.
    const outages = reports.flatMap((report) => report.outages)
    for (const write of history.writes) {
      const met = ({ process, from, until }) =>
        process === write.process && from < write.bindsFrom && write.startedAt < until
      if (outages.some(met)) write.bindsFrom += MAX_LAG_MS
    }
    history.closings = reports.map(({ closing }) => closing)
    history.admissions = reports
      .flatMap(({ admissions }) => admissions.map((admission) => ({ ...admission, rules: LOGIN_RULES })))
      .filter(
        ({ startedAt, endedAt }) => !kills.some((at) => startedAt < at && at < endedAt + UNCONFIRMED_MS),
      )

    const { host, port } = await group.primary()
    const redis = new Redis({ host, port })
    onTestFinished(() => redis.disconnect())
    history.keys = await describeKeys(redis)

    expect(violationsOf(history)).toEqual([])
    expect(await stockAndOrders(postgres.url)).toEqual(PRODUCTS.map(() => STOCK))
    for (const kind of ['reads', 'holds', 'admissions', 'keys']) expect(history[kind], kind).not.toEqual([])
    expect(history.calls.map(({ outcome }) => outcome)).toContain('LOCK_LOST')
  },
)
