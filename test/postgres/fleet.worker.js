import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'holdfast'
import { followPostgres } from 'holdfast/postgres'
import pg from 'pg'

/** One clock for all the processes of a machine. */
export const now = () => Number(process.hrtime.bigint()) / 1e6
export const ROWS = 8
export const bump = async (pool, id) =>
  (await pool.query('UPDATE products SET price = price + 1 WHERE id = $1 RETURNING price', [id])).rows[0]
    .price

/** Reads and writes until it is killed. `broken` takes one protection away. */
export default async function start({ name, redisUrl, config, maxLag, broken }) {
  const holdfast = connect(redisUrl)
  holdfast.on('warning', () => {})
  holdfast.on('outage', () => {})
  const poolOf = (options) => new pg.Pool({ ...config, max: 3, ...options }).on('error', () => {})
  const pool = poolOf({ application_name: name })
  const writer = broken === 'own writes are not awaited' ? poolOf() : pool
  const follow = () =>
    followPostgres(holdfast, pool, { products: ['id'] }, { install: true, maxLag, delay: 0 })
  let following = await follow()
  let isFollowing = true
  const history = { reads: [], writes: [] }

  function row(id) {
    const tags = following.rows('products', { id })
    async function load() {
      const { rows } = await pool.query('SELECT price FROM products WHERE id = $1', [id])
      await sleep(Math.random() * 5)
      return rows[0].price
    }
    const kept = broken === 'entries need no heartbeat' ? tags.slice(1) : tags
    return holdfast.cacheAside(`row:${id}`, load, { ttl: '1h', tags: kept })
  }
  const page = (id) => holdfast.cacheAside(`page:${id}`, () => row(id), { ttl: '1h' })

  async function read(key) {
    const startedAt = now()
    const version = await (Math.random() < 0.5 ? row(key) : page(key))
    history.reads.push({ process: name, key, version, startedAt })
  }

  async function write(key) {
    const [startedAt, wasFollowing] = [now(), isFollowing]
    const version = await bump(writer, key)
    const isOwn = wasFollowing && isFollowing
    history.writes.push({ process: name, key, version, startedAt, endedAt: now(), isOwn })
  }

  // Calls fail while PostgreSQL is away.
  async function repeat(act, pauseMs) {
    for (;;)
      await act(Math.floor(Math.random() * ROWS)).then(
        () => sleep(pauseMs),
        () => sleep(20),
      )
  }
  void Promise.all([repeat(read, 4), repeat(read, 4), repeat(write, 150)])

  return {
    history: () => ({ ...history, hits: holdfast.stats()['cache:hit'].count }),
    ready: () => holdfast.ready(),
    async stopFollowing() {
      isFollowing = false
      await following.close()
    },
    async follow() {
      following = await follow()
      isFollowing = true
    },
  }
}
