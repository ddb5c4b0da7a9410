import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { ask } from '../support/ask.js'
import { noStaleRead } from '../support/checkers/cache.js'
import { has } from '../support/programs.js'
import { startRedis } from '../support/redis-server.js'
import { startWorkers } from '../support/workers.js'
import { bump, now, ROWS } from './fleet.worker.js'
import { until, usePostgres } from './support.js'

const WORKER = new URL('./fleet.worker.js', import.meta.url)
const MAX_LAG_MS = 500
const TABLE = `CREATE TABLE products (id int PRIMARY KEY, price int);
  INSERT INTO products SELECT generate_series(0, ${ROWS - 1}), 0`

/** Gives the reads that broke each guarantee. While Redis is away, an own write binds only its own process at once. */
function check({ reads, writes, outages }) {
  const metOutage = ({ startedAt, endedAt }) => outages.some(([from, to]) => startedAt < to && endedAt > from)
  const ownWrites = [...new Set(reads.map(({ process }) => process))].flatMap((reader) =>
    noStaleRead({
      reads: reads.filter(({ process }) => process === reader),
      writes: writes
        .filter((write) => write.isOwn && (write.process === reader || !metOutage(write)))
        .map((write) => ({ ...write, bindsFrom: write.endedAt })),
    }),
  )
  const lagging = writes.map((write) => ({ ...write, bindsFrom: write.endedAt + MAX_LAG_MS }))
  return { ownWrites, anyonesWrites: noStaleRead({ reads, writes: lagging }) }
}

describe.runIf(has('postgres') && has('redis-server'))('four processes and an outside writer', () => {
  const open = usePostgres()

  async function startFleet(broken?) {
    const [{ server, config, outsider }, redis] = await Promise.all([open(TABLE), startRedis()])
    onTestFinished(redis.stop)
    const workers = new Map()
    const history = { reads: [], writes: [], outages: [] }
    let started = 0
    const all = (method) => Promise.all([...workers.values()].map((worker) => worker.call(method)))
    const hits = async () => (await all('history')).reduce((sum, each) => sum + each.hits, 0)

    async function add() {
      const name = `process-${++started}`
      const context = { name, config, broken, redisUrl: redis.url, maxLag: MAX_LAG_MS }
      const [worker] = await startWorkers(1, WORKER, context)
      onTestFinished(() => worker.kill())
      workers.set(name, worker)
    }

    async function kill(name) {
      const { reads, writes } = await workers.get(name).call('history')
      await workers.get(name).kill()
      workers.delete(name)
      history.reads.push(...reads)
      history.writes.push(...writes)
    }

    async function follower() {
      const sql = `SELECT application_name FROM pg_stat_activity WHERE application_name = ANY ($1)
        AND query LIKE '%.poll(%' ORDER BY query_start DESC`
      let name
      await until(
        async () => (name = (await outsider.query(sql, [[...workers.keys()]])).rows[0]?.application_name),
      )
      return name
    }

    await Promise.all([add(), add(), add(), add()])
    let isWriting = true
    onTestFinished(() => void (isWriting = false))
    const writing = (async () => {
      for (let key = 0; isWriting; key = (key + 1) % ROWS) {
        const version = await bump(outsider, key).catch(() => undefined)
        if (version) history.writes.push({ process: 'the outsider', key, version, endedAt: now() })
        await sleep(40)
      }
    })()

    const faults = {
      async 'the follower is killed'() {
        await kill(await follower())
        await add()
      },
      async 'the follower stalls'() {
        const worker = workers.get(await follower())
        worker.freeze()
        await sleep(1.5 * MAX_LAG_MS)
        worker.thaw()
      },
      async "the followers' connections are cut"() {
        await outsider.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
          WHERE query LIKE '%"holdfast".%' AND pid <> pg_backend_pid()`)
      },
      async 'nobody follows'() {
        await all('stopFollowing')
        await sleep(2.5 * MAX_LAG_MS)
        await all('follow')
      },
      'PostgreSQL restarts': () => server.shutDown().then(server.start),
      'PostgreSQL crashes': () => server.crash().then(server.start),
      async 'Redis comes back from an older snapshot'() {
        await ask(redis, 'SAVE')
        await sleep(200)
        const from = now()
        await redis.kill().then(redis.start)
        await until(() => all('ready').catch(() => false))
        history.outages.push([from, now()])
      },
    }

    return async function run(names = Object.keys(faults)) {
      for (const name of names) {
        await faults[name]()
        await sleep(MAX_LAG_MS + 100)
        // A cache that never served again would pass the checker too.
        const before = await hits()
        await until(async () => (await hits()) > before + 50, 15_000)
      }
      isWriting = false
      await writing
      for (const name of [...workers.keys()]) await kill(name)
      return check(history)
    }
  }

  test('no read breaks either guarantee, through every fault', async () => {
    const run = await startFleet()
    expect(await run()).toEqual({ ownWrites: [], anyonesWrites: [] })
  })

  test.each([
    ['own writes are not awaited', 'ownWrites', 'the follower stalls'],
    ['entries need no heartbeat', 'anyonesWrites', 'nobody follows'],
  ])('the checker fails where %s', async (broken, guarantee, fault) => {
    const run = await startFleet(broken)
    expect((await run([fault]))[guarantee]).not.toEqual([])
  })
})
