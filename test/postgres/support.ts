import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { connect } from '../../src/index.js'
import { followPostgres } from '../../src/postgres/index.js'
// Here, since compiling it would otherwise count against the first connection's deadline.
import '../../src/server/index.js'
import { startPostgres } from '../support/postgres.js'

export const PRODUCTS = `
  CREATE TABLE products (id int PRIMARY KEY, shop_id int, price int, secret text);
  INSERT INTO products VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30);`
export const FOLLOWED = { products: ['id', 'shop_id'] }

export const until = (condition, timeout = 5000) =>
  expect.poll(condition, { interval: 10, timeout }).toBeTruthy()
export const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable('It did not fail'),
    ({ code, message }) => `${code}: ${message}`,
  )

/**
 * One server for a file's tests. `open(sql)` gives each an empty database, with a pool for the role `app`, which owns
 * it and is no superuser, and one for an `outsider` that Holdfast does not watch.
 */
export function usePostgres(settings?) {
  let server, admin
  beforeAll(async () => {
    server = await startPostgres(settings)
    admin = new pg.Pool({ connectionString: server.url, max: 1 }).on('error', () => {})
    await admin.query('CREATE ROLE app LOGIN; CREATE ROLE other LOGIN')
  })
  afterAll(() => admin.end().finally(server.stop))

  let count = 0
  return async function open(sql = PRODUCTS, defer = onTestFinished) {
    const database = `test${++count}`
    await admin.query(`CREATE DATABASE ${database} OWNER app STRATEGY FILE_COPY`)
    const config = { host: '127.0.0.1', port: server.port, database, user: 'app' }
    function poolOf(options?) {
      const pool = new pg.Pool({ ...config, ...options }).on('error', () => {})
      defer(() => pool.ending || pool.end())
      return pool
    }
    const [pool, outsider] = [poolOf(), poolOf()]
    await outsider.query(sql)
    return { server, config, pool, outsider, poolOf }
  }
}

export async function clientOf(pool) {
  const client = await pool.connect()
  onTestFinished(() => client.release(true))
  return client
}

export function openHoldfast(target = 'memory://', options?) {
  const holdfast = connect(target, options)
  const warnings = []
  holdfast.on('warning', (warning) => warnings.push(warning))
  onTestFinished(() => holdfast.close({ timeout: 0 }))
  return { ...holdfast, warnings }
}

/** Follows, and gives ways to see which entries stand. There are no replicas, and so no `delay`. */
export async function follow(pool, tables = FOLLOWED, { holdfast = openHoldfast(), ...options } = {}) {
  const following = await followPostgres(holdfast, pool, tables, { install: true, delay: 0, ...options })
  const { rows, caughtUp } = following

  async function isHit(tags, more?) {
    let loaded = false
    await holdfast.cacheAside(String(tags), () => (loaded = true), { ttl: '1h', tags, ...more })
    return !loaded
  }

  /** Caches an entry for each of the named tag lists, runs `write`, and gives the names of those that have ended. */
  async function endedBy(tagsByName, write) {
    const named = Object.entries(tagsByName)
    // A busy machine can make a heartbeat late.
    await until(async () => {
      await caughtUp()
      await Promise.all(named.map(([, tags]) => isHit(tags)))
      return (await Promise.all(named.map(([, tags]) => isHit(tags)))).every(Boolean)
    })
    await write()
    const hits = await Promise.all(named.map(([, tags]) => isHit(tags)))
    return named.filter((_, index) => !hits[index]).map(([name]) => name)
  }

  const price = (id, more?) =>
    holdfast.cacheAside(
      `price:${id}`,
      async () => (await pool.query('SELECT price FROM products WHERE id = $1', [id])).rows[0]?.price ?? null,
      { ttl: '1h', tags: rows('products', { id }), ...more },
    )

  return { ...following, holdfast, isHit, endedBy, price }
}

/** Tags of PRODUCTS, by name. Row 4 does not exist. */
export const productTags = ({ rows }) => ({
  1: rows('products', { id: 1 }),
  2: rows('products', { id: 2 }),
  3: rows('products', { id: 3 }),
  4: rows('products', { id: 4 }),
  shop1: rows('products', { shop_id: 1 }),
  shop2: rows('products', { shop_id: 2 }),
  noShop: rows('products', { shop_id: null }),
  table: rows('products'),
})
export const EVERYTHING = '1 2 3 4 shop1 shop2 noShop table'

/** A statement on PRODUCTS, and exactly the entries that it ends. Each leaves the table ready for the next. */
export const WRITES = [
  ['UPDATE products SET price = 11 WHERE id = 1', '1 shop1 table'],
  ['UPDATE products SET price = 11 WHERE false', ''],
  ['SELECT * FROM products FOR UPDATE', ''],
  ['UPDATE products SET shop_id = 2 WHERE id = 2', '2 shop1 shop2 table'],
  ['INSERT INTO products VALUES (4, NULL, 40)', '4 noShop table'],
  ['DELETE FROM products WHERE id = 3', '3 shop2 table'],
  ['UPDATE products SET id = 3 WHERE id = 4', '3 4 noShop table'],
  [
    'INSERT INTO products VALUES (1, 1, 5), (4, 1, 5) ON CONFLICT (id) DO UPDATE SET price = excluded.price',
    '1 4 shop1 table',
  ],
  ['WITH gone AS (DELETE FROM products WHERE id = 4 RETURNING id) SELECT * FROM gone', '4 shop1 table'],
  [
    'MERGE INTO products USING (VALUES (2), (4)) v(id) ON products.id = v.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (v.id)',
    '2 4 shop2 noShop table',
  ],
  ['INSERT INTO products SELECT generate_series(101, 1100), 9', 'table'],
  ['UPDATE products SET price = 1 WHERE shop_id = 9', 'table'],
  ['INSERT INTO products SELECT generate_series(2000, 3000), 9', EVERYTHING],
  ['ALTER TABLE products ALTER price TYPE bigint USING price * 100', EVERYTHING],
  ['TRUNCATE products', EVERYTHING],
]
