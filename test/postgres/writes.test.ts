import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { from as copyFrom } from 'pg-copy-streams'
import { describe, expect, test } from 'vitest'
import { has } from '../support/programs.js'
import {
  clientOf,
  EVERYTHING,
  follow,
  FOLLOWED,
  PRODUCTS,
  productTags,
  until,
  usePostgres,
  WRITES,
} from './support.js'

describe.runIf(has('postgres'))('on PostgreSQL', () => {
  const open = usePostgres()

  // An own write must not pass for being picked up by the follower, so that one is given nothing to read.
  async function asOwner(sql?, tables?) {
    const db = await open(sql)
    const app = await follow(db.pool, tables, { maxLag: '1m' })
    await db.outsider.query('CREATE RULE unheard AS ON INSERT TO holdfast.changes DO INSTEAD NOTHING')
    return { app, writer: db.pool, settle: () => {} }
  }
  async function asOutsider(sql?, tables?) {
    const db = await open(sql)
    const app = await follow(db.pool, tables, { maxLag: '1m' })
    return { app, writer: db.outsider, settle: app.caughtUp }
  }

  describe.each([
    ['through the pool', asOwner],
    ['by someone else', asOutsider],
  ])('a write %s', (_, start) => {
    async function prepare(sql?, tables?) {
      const { app, writer, settle } = await start(sql, tables)
      const ended = async (write, tags = productTags(app)) =>
        (await app.endedBy(tags, () => write().then(settle))).join(' ')
      return { app, writer, ended }
    }

    test('ends the entries of its rows and no others', async () => {
      const { writer, ended } = await prepare()
      for (const [sql, expected] of WRITES) expect(await ended(() => writer.query(sql)), sql).toBe(expected)
    })

    test('counts when its transaction commits, whatever form that has', async () => {
      const { writer, ended } = await prepare()
      const client = await clientOf(writer)
      const update = (id) => `UPDATE products SET price = 0 WHERE id = ${id};`
      const run = (sql) => ended(() => client.query(sql))

      await client.query('SET client_min_messages = error')
      expect(
        await run(`BEGIN; ${update(1)} SAVEPOINT s; ${update(2)} RELEASE s; SAVEPOINT t; ROLLBACK TO t`),
      ).toBe('')
      expect(await run('COMMIT AND CHAIN')).toBe('1 2 shop1 table')
      expect(await run(`${update(3)} END`)).toBe('3 shop2 table')

      await client.query(`CREATE PROCEDURE change() LANGUAGE plpgsql AS 'BEGIN ${update(1)} COMMIT; END'`)
      expect(await run('CALL change()')).toBe('1 shop1 table')
      const withCallback = () => new Promise((resolve) => client.query(update(2), resolve))
      expect(await ended(withCallback)).toBe('2 shop1 table')
      const copy = () =>
        pipeline(Readable.from(['4\t2\n']), client.query(copyFrom('COPY products (id, shop_id) FROM STDIN')))
      expect(await ended(copy)).toBe('4 shop2 table')
      const rowByRow = `DO 'BEGIN FOR i IN 1..11 LOOP INSERT INTO products SELECT generate_series(i * 1000, i * 1000 + 999); END LOOP; END'`
      expect(await run(rowByRow)).toBe(EVERYTHING)
    })

    test('counts through a cascade, and in any partition', async () => {
      const sql = `
        CREATE TABLE shops (id int PRIMARY KEY); INSERT INTO shops VALUES (1), (2);
        CREATE TABLE products (id int, shop_id int REFERENCES shops ON DELETE CASCADE ON UPDATE SET NULL) PARTITION BY LIST (id);
        CREATE TABLE low PARTITION OF products FOR VALUES IN (1, 2) PARTITION BY LIST (id);
        CREATE TABLE lowest PARTITION OF low DEFAULT;
        CREATE TABLE high (shop_id int, id int); ALTER TABLE products ATTACH PARTITION high FOR VALUES IN (3);
        INSERT INTO products VALUES (1, 1), (2, 2);`
      const { writer, ended } = await prepare(sql)
      for (const [sql, expected] of [
        ['UPDATE products SET id = 3 WHERE id = 2', '2 3 shop2 table'],
        ['INSERT INTO lowest VALUES (2, 2)', '2 shop2 table'],
        ['DELETE FROM shops WHERE id = 1', '1 shop1 table'],
        ['DELETE FROM high', '3 shop2 table'],
        ['UPDATE shops SET id = 1', '2 shop2 noShop table'],
        ['TRUNCATE lowest', EVERYTHING],
        ['CREATE TABLE later PARTITION OF products FOR VALUES IN (4)', EVERYTHING],
        ['INSERT INTO later VALUES (4, 1)', '4 shop1 table'],
        ['DROP TABLE later', EVERYTHING],
      ])
        expect(await ended(() => writer.query(sql)), sql).toBe(expected)
    })
  })

  test('a transaction that commits after a later one is not missed', async () => {
    const { app, writer } = await asOutsider()
    const slow = await clientOf(writer)
    await slow.query('BEGIN; UPDATE products SET price = 0 WHERE id = 1')
    await writer.query('UPDATE products SET price = 0 WHERE id = 3')
    const ended = await app.endedBy(productTags(app), () => slow.query('COMMIT').then(app.caughtUp))
    expect(ended).toEqual(['1', 'shop1', 'table'])
  })

  test('a transaction that was open before following began counts as an own write', async () => {
    const { pool } = await open()
    await (await follow(pool)).close()
    const early = await clientOf(pool)
    await early.query('BEGIN; UPDATE products SET price = 0 WHERE id = 1')
    const app = await follow(pool)
    expect(await app.price(1)).toBe(10)
    await early.query('COMMIT')
    expect(await app.price(1)).toBe(0)
  })

  test('a load whose rows are known only from its value is not stored if they were written meanwhile', async () => {
    const { app, writer } = await asOwner()
    let loads = 0
    async function load() {
      const [row] = (await writer.query('SELECT id, price FROM products WHERE id = 1')).rows
      if (++loads === 1) await writer.query('UPDATE products SET price = 11 WHERE id = 1')
      return row
    }
    const cheapest = app.holdfast.cache.define('cheapest', load, {
      ttl: '1h',
      tagsOf: ({ id }) => [app.rows('products', { id })],
    })
    // Past the invalidations that the start of following made.
    await new Promise((resolve) => setTimeout(resolve, 20))
    expect([(await cheapest()).price, (await cheapest()).price]).toEqual([10, 11])
    await until(async () => loads === (await cheapest(), loads))
    expect((await app.holdfast.cache.inspect(cheapest.key())).expiresInMs).toBeGreaterThan(60_000)
  })

  test('a pool of one connection that is in use does not hold up the follower', async () => {
    const { poolOf, outsider } = await open(`${PRODUCTS} CREATE TABLE plain (id int)`)
    const pool = poolOf({ max: 1 })
    const app = await follow(pool, { ...FOLLOWED, plain: [] })
    await clientOf(pool)
    const tags = { product: app.rows('products'), plain: app.rows('plain') }
    const insert = () => outsider.query('INSERT INTO plain VALUES (1)').then(app.caughtUp)
    expect(await app.endedBy(tags, insert)).toEqual(['plain'])
  })

  test('any spelling of a value names its row, in any schema and letter case', async () => {
    const uuid = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'
    const text = `it's 100% "é" 😀 \\ $$ \n${'long '.repeat(2000)}`
    // The type, what is written, its spellings, and a value that is another.
    const cases = [
      ['int8', '7', [7, '7', 7n, ' +007 '], 70],
      ['id', '-9007199254740993', [-9007199254740993n, '-9007199254740993'], '-9007199254740992'],
      ['uuid', uuid, [uuid.toUpperCase(), `{${uuid}}`, uuid.replaceAll('-', '')], uuid.replace('a', 'b')],
      ['numeric(12, 9)', '1.5', [1.5, '1.50', '15e-1', '+01.5'], 15],
      ['numeric', '0.00000010', [1e-7, '.0000001'], 0],
      ['numeric', '-1200.0', [-1200, '-1.2E3', -1200n], 1200],
      ['text', text, [text], text.toUpperCase()],
      ['varchar', '7', [7, '7'], '07'],
      ['text', '', [''], null],
      ['char(5)', 'ab', ['ab', 'ab   '], ' ab'],
      ['mood', 'so so', ['so so'], 'glad'],
      ['boolean', 'yes', [true], false],
      ['date', '2030-01-31', ['2030-01-31'], '2030-01-30'],
      ['bytea', '\\x00ff', [Buffer.from([0, 255]), new Uint8Array([0, 255])], Buffer.from([255])],
    ]
    const names = cases.map((_, index) => ['keys', 'changed', `Ünï "$$%s' \\.`][index] ?? `Column ${index}`)
    const quoted = `"Säles $body$"."Order.""Items'"`
    const { pool, poolOf, outsider } = await open(`
      CREATE SCHEMA "Säles $body$"; CREATE TYPE mood AS ENUM ('glad', 'so so'); CREATE DOMAIN id AS int8;
      CREATE TABLE ${quoted} (${cases.map(([type], index) => `"${names[index].replaceAll('"', '""')}" ${type}`)})`)
    const table = `Säles $body$."Order.""Items'"`
    const app = await follow(pool, { [table]: names }, { maxLag: '1m' })

    const tagsOf = (index, value) => app.rows(table, { [names[index]]: value })
    for (const [index, [, , spellings]] of cases.entries())
      expect(new Set(spellings.map((value) => String(tagsOf(index, value)))).size, `${spellings}`).toBe(1)
    const same = cases.map(([, , [value]], index) => [`same ${index}`, tagsOf(index, value)])
    const other = cases.map(([, , , value], index) => [`other ${index}`, tagsOf(index, value)])
    const tags = Object.fromEntries([...same, ...other])

    const insert = `INSERT INTO ${quoted} VALUES (${cases.map((_, index) => `$${index + 1}`)})`
    const written = () =>
      pool.query(
        insert,
        cases.map(([, value]) => value),
      )
    expect(await app.endedBy(tags, written)).toEqual(same.map(([name]) => name))

    await outsider.query(`CREATE VIEW items AS TABLE ${quoted}`)
    const odd = poolOf({
      options: '-c DateStyle=German -c standard_conforming_strings=off -c bytea_output=escape',
    })
    const deleted = () => odd.query("SET client_encoding = 'KOI8R'; DELETE FROM items").then(app.caughtUp)
    expect(await app.endedBy(tags, deleted)).toEqual(same.map(([name]) => name))
  })
})
