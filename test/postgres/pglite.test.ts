import { PGlite } from '@electric-sql/pglite'
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest'
import { followPostgres } from '../../src/postgres/index.js'
import { failureOf, follow, FOLLOWED, openHoldfast, PRODUCTS, productTags, WRITES } from './support.js'

let db
beforeAll(async () => void (db = await PGlite.create()))
afterAll(() => db.close())
beforeEach(async () => void (await db.exec(`DROP TABLE IF EXISTS products; ${PRODUCTS}`)))

test('a write ends the entries of its rows and no others', async () => {
  const app = await follow(db, FOLLOWED, { maxLag: '1m' })
  for (const [sql, expected] of WRITES)
    expect((await app.endedBy(productTags(app), () => db.query(sql))).join(' '), sql).toBe(expected)
})

test('a transaction counts when it commits, and the follower stays out of it', async () => {
  const app = await follow(db)
  expect([await app.price(1), await app.price(4)]).toEqual([10, null])
  await db.transaction((tx) =>
    tx.exec('UPDATE products SET price = 11; INSERT INTO products VALUES (4, 1, 40)'),
  )
  expect([await app.price(1), await app.price(4)]).toEqual([11, 40])

  await db.query('BEGIN')
  await db.query('UPDATE products SET price = 12')
  await db.query('SELECT 1 / 0').catch(() => {})
  const catchingUp = app.caughtUp()
  await new Promise((resolve) => setTimeout(resolve, 20))
  await db.query('ROLLBACK')
  await catchingUp
  expect(await app.price(1)).toBe(11)
})

test('wrong arguments are refused by name', async () => {
  const holdfast = openHoldfast()
  for (const [args, message] of [
    [[{}, db, FOLLOWED], 'holdfast must be what connect() gave'],
    [[holdfast, 'postgres://', FOLLOWED], 'pool must be a Pool of pg, or a PGlite'],
    [[holdfast, db, {}], 'the tables must be an object'],
    [[holdfast, db, { products: 'id' }], 'the columns of products must be an array'],
    [[holdfast, db, { 'a.b.c': [] }], "'schema.table'"],
    [[holdfast, db, { ['é'.repeat(32)]: [] }], 'at most 63 bytes'],
    [[holdfast, db, FOLLOWED, { maxlag: 1 }], 'has no "maxlag"'],
    [[holdfast, db, FOLLOWED, { maxLag: 5 }], "maxLag must be at least '100ms'"],
    [[holdfast, db, FOLLOWED, { schema: 'a$$' }], 'schema must be'],
  ])
    expect(await failureOf(followPostgres(...args))).toSatisfy(
      (failure) => failure.startsWith('BAD_ARGUMENT') && failure.includes(message),
      message,
    )

  const { rows, close, caughtUp } = await follow(db)
  expect(() => rows('orders')).toThrow('table must be one of products')
  expect(() => rows('products', { price: 1 })).toThrow('has no "price"')
  expect(() => rows('products', {})).toThrow('at least one')
  for (const id of [undefined, 1.5, 2 ** 53, 'abc', '', NaN, [1]])
    expect(() => rows('products', { id })).toThrow('products.id must be a safe integer')
  expect(rows('products', { shop_id: 3, id: 7 })).toEqual(rows('products', { id: 7 }))
  await close()
  expect(await failureOf(caughtUp())).toMatch(/^CLOSED/)
})
