import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { ROOT } from '../support/consumer.js'
import { has } from '../support/programs.js'
import {
  clientOf,
  EVERYTHING,
  failureOf,
  follow,
  FOLLOWED,
  openHoldfast,
  PRODUCTS,
  productTags,
  until,
  usePostgres,
} from './support.js'

const shell = async (command) => (await promisify(execFile)('sh', ['-c', command], { cwd: ROOT })).stdout
const cli = (args) => shell(`"${process.execPath}" dist/cli.js postgres ${args}`)
const OBJECTS = `SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_proc) AS functions,
  (SELECT count(*) FROM pg_trigger) AS triggers, (SELECT count(*) FROM pg_namespace) AS schemas`

describe.runIf(has('postgres'))("someone else's database", () => {
  const open = usePostgres()
  const asIs = { install: false }

  test('missing triggers are refused with a command that installs them, and its undoing leaves nothing', async () => {
    const { pool, outsider } = await open(`${PRODUCTS} CREATE TABLE "It's: a,b" ("x,y" text)`)
    const before = (await outsider.query(OBJECTS)).rows
    const tables = { ...FOLLOWED, "It's: a,b": ['x,y'] }
    const [, args] = /^MISCONFIGURED: .*npx holdfast postgres (.*)$/.exec(
      await failureOf(follow(pool, tables, asIs)),
    )

    const sql = await cli(args)
    for (let run = 0; run < 2; run++) await outsider.query(sql)
    await (await follow(pool, tables, asIs)).close()

    const undoing = await cli(`${args} --undo`)
    expect(sql).toContain(undoing.trimEnd().replace(/^/gm, '-- '))
    await outsider.query(undoing)
    expect((await outsider.query(OBJECTS)).rows).toEqual(before)
    await expect(cli('sql')).rejects.toThrow('no table is named')
  })

  test('many processes install at once, among writers, and a later start changes nothing', async () => {
    const { poolOf, outsider } = await open()
    let isInstalling = true
    const writing = (async () => {
      while (isInstalling) await outsider.query('UPDATE products SET price = price + 1')
    })()
    const options = '-c default_transaction_isolation=serializable'
    const releases = [{ products: ['id'] }, { products: ['shop_id'] }, FOLLOWED]
    await Promise.all(
      Array.from({ length: 9 }, (_, index) => follow(poolOf({ options }), releases[index % 3])),
    )
    isInstalling = false
    await writing

    const writer = await clientOf(outsider)
    await writer.query('BEGIN; UPDATE products SET price = 0')
    await follow(poolOf(), FOLLOWED)
  })

  test('what cannot be followed is refused by name', async () => {
    const { pool } = await open(`
      CREATE EXTENSION citext; CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
      CREATE TABLE odd (id int, at timestamptz, size float8, doc jsonb, list int[], email citext, name text COLLATE loose)
        PARTITION BY LIST (id);
      CREATE TABLE part PARTITION OF odd DEFAULT; CREATE VIEW seen AS TABLE odd`)
    for (const [tables, message] of [
      [
        { odd: ['id', 'at'] },
        'public.odd.at is timestamp with time zone, whose equal values cannot be matched',
      ],
      [{ odd: ['size'] }, 'odd.size is double precision'],
      [{ odd: ['doc'] }, 'odd.doc is jsonb'],
      [{ odd: ['list'] }, 'odd.list is integer[]'],
      [{ odd: ['email'] }, 'odd.email is public.citext'],
      [{ odd: ['name'] }, 'odd.name is text COLLATE loose'],
      [{ odd: ['ID'] }, 'public.odd has no column "ID"'],
      [{ Odd: ['id'] }, 'There is no table "Odd"'],
      [{ part: ['id'] }, 'public.part is written through public.odd too'],
      [{ seen: ['id'] }, 'public.seen is not a plain or partitioned table'],
    ]) {
      const failure = await failureOf(follow(pool, tables))
      expect([failure.split(':')[0], failure]).toEqual(['MISCONFIGURED', expect.stringContaining(message)])
    }
  })

  test('another role writes with no rights of ours and learns nothing, until it is let follow', async () => {
    const { pool, outsider, poolOf } = await open(`${PRODUCTS} GRANT SELECT, UPDATE ON products TO other`)
    const other = poolOf({ user: 'other' })
    expect(await failureOf(follow(other))).toMatch(
      /^MISCONFIGURED: Cannot install .* npx holdfast postgres sql/,
    )
    const app = await follow(pool)

    const notices = []
    const client = (await clientOf(other)).on('notice', (notice) => notices.push(notice))
    const write = () => client.query("UPDATE products SET secret = 'hidden' WHERE id = 3").then(app.caughtUp)
    expect(await app.endedBy(productTags(app), write)).toEqual(['3', 'shop2', 'table'])
    expect(notices).toEqual([])
    const { rows } = await outsider.query('SELECT relation, keys FROM holdfast.changes')
    expect(rows).toEqual([{ relation: 'public.products', keys: 'id=3 shop_id=2 id=3 shop_id=2' }])

    expect(await failureOf(follow(other))).toContain('GRANT USAGE ON SCHEMA "holdfast" TO "other"')
    await outsider.query(await cli('sql products:id,shop_id --role other'))
    const second = await follow(other, FOLLOWED, asIs)
    expect(await second.price(1)).toBe(10)
    await other.query('UPDATE products SET price = 11')
    expect(await second.price(1)).toBe(11)
  })

  test('two owners follow their own tables, each in a schema of its own', async () => {
    const { pool, poolOf, config } = await open(`${PRODUCTS} GRANT CREATE ON SCHEMA public TO other`)
    await pool.query(`GRANT CREATE ON DATABASE ${config.database} TO other`)
    const other = poolOf({ user: 'other' })
    await other.query('CREATE TABLE notes (id int)')
    await follow(pool)
    const app = await follow(other, { notes: ['id'] }, { schema: 'notes_cache' })
    const tags = { 1: app.rows('notes', { id: 1 }), 2: app.rows('notes', { id: 2 }) }
    expect(await app.endedBy(tags, () => other.query('INSERT INTO notes VALUES (2)'))).toEqual(['2'])
  })

  test("a role that cannot write the change table is refused, rather than have its table's writes fail", async () => {
    const { pool, poolOf } = await open(`${PRODUCTS} GRANT CREATE ON SCHEMA public TO other`)
    await follow(pool)
    await pool.query('GRANT ALL ON SCHEMA holdfast TO other')
    const other = poolOf({ user: 'other' })
    await other.query('CREATE TABLE notes (id int)')
    expect(await failureOf(follow(other, { notes: ['id'] }))).toMatch(/^MISCONFIGURED: .* belongs to app/)
    await other.query('INSERT INTO notes VALUES (1)')

    await follow(poolOf({ user: 'postgres' }), { notes: ['id'] })
    await other.query('INSERT INTO notes VALUES (2)')
    const owners =
      "SELECT DISTINCT proowner::regrole FROM pg_proc WHERE starts_with(proname, 'record_') AND prosecdef"
    expect((await pool.query(owners)).rows).toEqual([{ proowner: 'app' }])
  })

  test('the followed values are never put where every role may read them', async () => {
    const { pool, poolOf } = await open(
      `${PRODUCTS} ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO PUBLIC`,
    )
    expect(await failureOf(follow(pool, FOLLOWED, { schema: 'public' }))).toMatch(
      /^MISCONFIGURED: .*every role may use the schema public/,
    )
    await follow(pool)
    const reading = poolOf({ user: 'other' }).query("SELECT holdfast.poll('{public.products}', '3:3:', NULL)")
    await expect(reading).rejects.toThrow('permission denied for schema holdfast')
  })

  test("lastval() gives a writer its new row's id, with the change table full or not", async () => {
    const { pool, poolOf } = await open(`
      CREATE TABLE notes (id int GENERATED ALWAYS AS IDENTITY (START 500));
      GRANT ALL ON notes, notes_id_seq TO other`)
    await (await follow(pool, { notes: ['id'] })).close()
    const insert = async (db) =>
      (await db.query('INSERT INTO notes DEFAULT VALUES; SELECT lastval()::int'))[1].rows[0].lastval
    const other = poolOf({ user: 'other' })
    expect([await insert(pool), await insert(other)]).toEqual([500, 501])
    await pool.query("SELECT setval('holdfast.unread', 200000)")
    expect([await insert(pool), await insert(other)]).toEqual([502, 503])
  })

  test("entries are kept again after a restore that brings another server's transaction ids", async () => {
    const { pool, outsider } = await open()
    await (await follow(pool)).close()
    await outsider.query(`
      INSERT INTO holdfast.changes VALUES ('900000000', 'public.products', '*');
      UPDATE holdfast.state SET horizon = '800000000', next_horizon = '850000000'`)
    const app = await follow(pool)
    await until(async () => (await outsider.query('TABLE holdfast.changes')).rowCount === 0)
    const write = () => outsider.query('DELETE FROM products WHERE id = 3').then(app.caughtUp)
    expect(await app.endedBy(productTags(app), write)).toEqual(['3', 'shop2', 'table'])
  })

  test.each(['mood', 'mood[]', 'feeling'])(
    'a renamed label ends the entries of a table with a %s',
    async (type) => {
      const { pool, outsider } = await open(`${PRODUCTS}
      CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN feeling AS mood; ALTER TABLE products ADD mood ${type}`)
      const app = await follow(pool)
      const rename = () => outsider.query("ALTER TYPE mood RENAME VALUE 'glad' TO 'sad'").then(app.caughtUp)
      expect((await app.endedBy(productTags(app), rename)).join(' ')).toBe(EVERYTHING)
    },
  )

  test('two apps, each with its own Redis, both see every change', async () => {
    const { poolOf, outsider } = await open()
    const apps = [await follow(poolOf()), await follow(poolOf())]
    for (const [price, app] of apps.entries()) {
      const write = async () => {
        await outsider.query(`UPDATE products SET price = ${price} WHERE id = 3`)
        await apps[1 - price].caughtUp()
        await app.caughtUp()
      }
      expect(await app.endedBy(productTags(app), write)).toEqual(['3', 'shop2', 'table'])
    }
  })

  test("two releases follow different columns, and each one's writes end the other's entries", async () => {
    const { poolOf, outsider } = await open()
    const holdfast = openHoldfast()
    const [oldPool, newPool] = [poolOf(), poolOf()]
    const old = await follow(oldPool, { products: ['id'] }, { holdfast })
    expect(await failureOf(follow(newPool, { products: ['shop_id'] }, asIs))).toContain(
      'do not record "shop_id"',
    )
    const next = await follow(newPool, { products: ['shop_id'] }, { holdfast })
    const tags = { row: old.rows('products', { id: 3 }), shop: next.rows('products', { shop_id: 2 }) }
    for (const pool of [oldPool, newPool])
      expect(await old.endedBy(tags, () => pool.query('UPDATE products SET price = 1'))).toEqual([
        'row',
        'shop',
      ])

    await outsider.query(await cli('sql products:id --undo'))
    await old.caughtUp()
    await until(() => next.isHit(tags.shop))
    expect([await old.isHit(tags.row), await old.isHit(tags.row)]).toEqual([false, false])
  })

  test.each([
    ['disabled', 'ALTER TABLE products DISABLE TRIGGER holdfast_update'],
    ['dropped', 'DROP TRIGGER holdfast_update ON products'],
    ['gone with its schema', 'DROP SCHEMA holdfast CASCADE'],
  ])('while a trigger is %s nothing is served, and nothing old afterwards', async (_, sabotage) => {
    const { pool, outsider } = await open()
    const app = await follow(pool, FOLLOWED, { maxLag: '300ms' })
    expect(await app.price(1)).toBe(10)
    await outsider.query(sabotage)
    await new Promise((resolve) => setTimeout(resolve, 300))
    for (const price of [11, 12]) {
      await outsider.query(`UPDATE products SET price = ${price}`)
      expect(await app.price(1)).toBe(price)
    }
    await until(() => app.holdfast.warnings.some(({ code }) => code === 'HOLDFAST_NOT_FOLLOWING'))
    expect(await failureOf(follow(pool, FOLLOWED, asIs))).toMatch(
      /^MISCONFIGURED: .*sql public.products:id,shop_id$/,
    )

    await outsider.query(await cli('sql products:id,shop_id'))
    await until(() => app.isHit(app.rows('products')))
    expect(await app.price(1)).toBe(12)
  })

  test('a write behind triggers that were off for one transaction, or as a replica, is not missed', async () => {
    const { pool, outsider, poolOf } = await open()
    const app = await follow(pool, FOLLOWED, { maxLag: '1m' })
    const ended = async (db, sql) =>
      (await app.endedBy(productTags(app), () => db.query(sql).then(app.caughtUp))).join(' ')
    const update = 'UPDATE products SET price = 0 WHERE id = 3'
    const unseen = (enable) =>
      `ALTER TABLE products DISABLE TRIGGER holdfast_update; ${update}; ALTER TABLE products ${enable} TRIGGER holdfast_update`
    expect(await ended(outsider, unseen('ENABLE ALWAYS'))).toBe(EVERYTHING)
    expect(await ended(outsider, unseen('ENABLE'))).toBe(EVERYTHING)
    const replica = poolOf({ user: 'postgres', options: '-c session_replication_role=replica' })
    expect(await ended(replica, update)).toBe('3 shop2 table')
  })

  test('writes go on after a followed column is dropped or changes its type', async () => {
    const { pool, outsider } = await open()
    const app = await follow(pool)
    await outsider.query('UPDATE products SET price = 10; ALTER TABLE products DROP shop_id')
    await app.caughtUp()
    expect(await app.price(1)).toBe(10)
    await outsider.query('UPDATE products SET price = 11').then(app.caughtUp)
    expect(await app.price(1)).toBe(11)

    await outsider.query('ALTER TABLE products ALTER id TYPE float8; UPDATE products SET price = 12')
    await app.caughtUp()
    const tags = app.rows('products', { id: 1 })
    expect([await app.isHit(tags), await app.isHit(tags), await app.price(1)]).toEqual([false, false, 12])
  })

  test('with nobody following the change table stops growing, and what it left out is not missed', async () => {
    const { pool, outsider, poolOf } = await open(`${PRODUCTS} GRANT ALL ON products TO other`)
    const holdfast = openHoldfast()
    await (await follow(pool, FOLLOWED, { holdfast })).close()
    const other = poolOf({ user: 'other' })
    await other.query(`DO 'BEGIN FOR i IN 1001..103000 LOOP INSERT INTO products VALUES (i); END LOOP; END'`)
    expect((await outsider.query('SELECT count(*)::int FROM holdfast.changes')).rows).toEqual([
      { count: 100_000 },
    ])

    const slow = await clientOf(other)
    await slow.query('BEGIN; UPDATE products SET price = 11 WHERE id = 1')
    const app = await follow(pool, FOLLOWED, { holdfast })
    expect(await app.price(1)).toBe(10)
    await slow.query('COMMIT').then(app.caughtUp)
    expect(await app.price(1)).toBe(11)

    await until(
      async () => (await outsider.query('SELECT FROM holdfast.unread WHERE last_value < 9')).rowCount,
    )
    const write = () => outsider.query('DELETE FROM products WHERE id = 3').then(app.caughtUp)
    expect(await app.endedBy(productTags(app), write)).toEqual(['3', 'shop2', 'table'])
  })

  test('old changes are deleted, and an app that had not read them ends its entries', async () => {
    const { poolOf, outsider } = await open()
    const holdfast = openHoldfast()
    const away = await follow(poolOf(), FOLLOWED, { holdfast })
    expect(await away.price(1)).toBe(10)
    await away.close()

    const present = await follow(poolOf(), FOLLOWED, { maxLag: '1m' })
    await outsider.query('UPDATE products SET price = 11 WHERE id = 1')
    const aMinutePasses = () => outsider.query("UPDATE holdfast.state SET moved_at = now() - interval '61s'")
    const isEmpty = async () => (await outsider.query('TABLE holdfast.changes')).rowCount === 0
    const deleting = () => until(() => aMinutePasses().then(isEmpty))
    expect(await present.endedBy(productTags(present), deleting)).toEqual([])
    expect(await (await follow(poolOf(), FOLLOWED, { holdfast })).price(1)).toBe(11)
  })
})
