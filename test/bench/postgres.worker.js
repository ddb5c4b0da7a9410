import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'holdfast'
import { followPostgres } from 'holdfast/postgres'
import { Redis } from 'ioredis'
import pg from 'pg'
import { drizzle, eq, integer, pgTable, sql, UpstashCache } from './peers/drizzle.js'

const HOT_ROWS = 1000
const times = (count, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)))
const anyOf = (count) => Math.floor(Math.random() * count)

/** The calls of Upstash's client that Drizzle's cache makes, on the local Redis. Redis 7.0 has no HEXPIRE. */
function asUpstash(redis) {
  return {
    hget: async (key, field) => JSON.parse(await redis.hget(key, field)),
    createScript: (source) => ({ exec: (keys, args) => redis.eval(source, keys.length, ...keys, ...args) }),
    pipeline() {
      const pipeline = redis.pipeline()
      return {
        hset: (key, fields) =>
          pipeline.hset(
            key,
            ...Object.entries(fields).flatMap(([name, value]) => [name, JSON.stringify(value)]),
          ),
        hexpire: (key, _, seconds) => pipeline.expire(key, seconds),
        sadd: (key, member) => pipeline.sadd(key, member),
        exec: () => pipeline.exec(),
      }
    },
  }
}

/** One process of an app. With `follows`, it follows that table. */
export default async function start({ redisUrl, databaseUrl, prefix, follows }) {
  const pool = new pg.Pool({ connectionString: databaseUrl })
  const outsider = new pg.Pool({ connectionString: databaseUrl })
  const holdfast = connect(redisUrl, { prefix })
  const { rows } = follows
    ? await followPostgres(holdfast, pool, { [follows]: ['id'] }, { install: true })
    : {}
  const read = (id, load) =>
    holdfast.cacheAside(`row:${id}`, load, { ttl: '1h', tags: rows?.(follows, { id }) })
  const bump = async (on, table, id) =>
    (await on.query(`UPDATE ${table} SET version = version + 1 WHERE id = $1 RETURNING version`, [id]))
      .rows[0].version

  async function during(ms, callers, act) {
    const [startedAt, count] = [performance.now(), { calls: 0 }]
    await times(callers, async () => {
      for (; performance.now() < startedAt + ms; count.calls++) await act()
    })
    return (1000 * count.calls) / (performance.now() - startedAt)
  }

  let loads = 0
  return {
    /** From each write's resolving until a read gives it, in ms. */
    async lags(count, callers) {
      const version = (id) =>
        read(
          id,
          async () =>
            (await pool.query(`SELECT version FROM ${follows} WHERE id = $1`, [id])).rows[0].version,
        )
      await times(count, version)
      const lags = []
      let next = 0
      await times(callers, async () => {
        for (let id; (id = next++) < count;) {
          await sleep(anyOf(40))
          const written = await bump(outsider, follows, id)
          const startedAt = performance.now()
          while ((await version(id)) < written) await sleep(1)
          lags.push(performance.now() - startedAt)
        }
      })
      return lags
    },

    update: (table, rowCount, ms, callers) => during(ms, callers, () => bump(pool, table, anyOf(rowCount))),

    async serve() {
      const hit = (id) => read(id, () => (loads++, { id, name: 'Cast-iron anchor, 12 kg', price: 12_900 }))
      await times(HOT_ROWS, hit)
      loads = 0
      let calls = 0
      const server = createServer((_, response) => hit(calls++ % HOT_ROWS).then(() => response.end('ok')))
      await once(server.listen(0, '127.0.0.1'), 'listening')
      return `http://127.0.0.1:${server.address().port}/`
    },
    loads: () => loads,

    /** A read is stale if a later version had been written before it began. */
    async mix(table, ms, callers) {
      const items = pgTable(table, { id: integer(), version: integer() })
      const cache = follows ? undefined : new UpstashCache(asUpstash(new Redis(redisUrl)), { ex: 3600 }, true)
      const db = drizzle(pool, { cache })
      const select = (id) => db.select().from(items).where(eq(items.id, id))
      const tally = { reads: 0, queries: 0, stale: 0 }
      const query = pool.query.bind(pool)
      pool.query = (config, ...rest) => (
        config.text.startsWith('select') && tally.queries++,
        query(config, ...rest)
      )

      const written = new Map()
      async function act() {
        const id = anyOf(HOT_ROWS)
        const owed = written.get(id) ?? 0
        if (Math.random() < 0.05) {
          const update = db.update(items).set({ version: sql`version + 1` })
          const [{ version }] = await update.where(eq(items.id, id)).returning()
          return written.set(id, Math.max(version, written.get(id) ?? 0))
        }
        const [{ version }] = await (follows ? read(id, () => select(id)) : select(id))
        tally.reads++
        if (version < owed) tally.stale++
      }
      // Paced, so that both caches meet the same writes a second.
      const paced = () => Promise.all([act(), sleep(16)])
      await during(ms / 2, callers, paced)
      Object.assign(tally, { reads: 0, queries: 0, stale: 0 })
      await during(ms, callers, paced)
      return tally
    },
  }
}
