import { PrismaPg } from '@prisma/adapter-pg'
import { eq } from 'drizzle-orm'
import { drizzle } from 'drizzle-orm/node-postgres'
import { integer, pgTable } from 'drizzle-orm/pg-core'
import { Kysely, PostgresDialect } from 'kysely'
import { describe, expect, onTestFinished, test } from 'vitest'
import { startPgBouncer } from '../support/postgres.js'
import { has } from '../support/programs.js'
import { follow, FOLLOWED, productTags, until, usePostgres, WRITES } from './support.js'

/** Each gives ways to set the price of product 3. */
const ORMS = {
  Drizzle(pool) {
    const products = pgTable('products', { id: integer(), price: integer() })
    const db = drizzle(pool)
    const set = (on, price) => on.update(products).set({ price }).where(eq(products.id, 3))
    return [
      (price) => set(db, price),
      (price) => set(db, price).prepare(`set${price}`).execute(),
      (price) => db.transaction((tx) => tx.transaction((nested) => set(nested, price))),
    ]
  },
  Kysely(pool) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool }) })
    const set = (on, price) => on.updateTable('products').set({ price }).where('id', '=', 3).execute()
    return [(price) => set(db, price), (price) => db.transaction().execute((tx) => set(tx, price))]
  },
  // The calls that a PrismaClient makes. To generate one takes Prisma's command line, which downloads an engine.
  async "Prisma's adapter"(pool) {
    const adapter = await new PrismaPg(pool).connect()
    const run = (on, sql) => on.executeRaw({ sql, args: [], argTypes: [] })
    const set = (on, price) => run(on, `UPDATE products SET price = ${price} WHERE id = 3`)
    async function setInTransaction(price) {
      const tx = await adapter.startTransaction()
      await set(tx, price)
      await run(tx, 'COMMIT')
      await tx.commit()
    }
    return [(price) => set(adapter, price), setInTransaction]
  },
}

describe.runIf(has('postgres'))('own writes', () => {
  const open = usePostgres()
  // So that no write passes for being picked up by the follower.
  const UNHEARD = 'CREATE RULE unheard AS ON INSERT TO holdfast.changes DO INSTEAD NOTHING'

  test.each(Object.keys(ORMS))('are read at once through %s', async (name) => {
    const { pool, outsider } = await open()
    const app = await follow(pool, FOLLOWED, { maxLag: '1m' })
    await outsider.query(UNHEARD)
    for (const [price, setPrice] of (await ORMS[name](pool)).entries()) {
      const ended = await app.endedBy(productTags(app), async () => {
        await setPrice(price)
        expect(await app.price(3)).toBe(price)
      })
      expect(ended).toEqual(['3', 'shop2', 'table'])
    }
  })

  test.runIf(has('pgbouncer'))("and anyone's count through PgBouncer's transaction mode", async () => {
    const { server, poolOf, outsider } = await open()
    const bouncer = await startPgBouncer(server, 'app', 2)
    onTestFinished(bouncer.stop)
    const [pool, other] = [poolOf({ port: bouncer.port }), poolOf({ port: bouncer.port })]
    const [app] = await Promise.all([pool, other].map((each) => follow(each, FOLLOWED, { maxLag: '1m' })))

    expect(await app.price(1)).toBe(10)
    await outsider.query('UPDATE products SET price = 11 WHERE id = 1')
    await until(async () => (await app.price(1)) === 11)

    await outsider.query(UNHEARD)
    // PgBouncer leaves a client's settings on the server's connections, where they must silence no notice.
    const psql = poolOf({ port: bouncer.port, application_name: 'psql' })
    await Promise.all([1, 2].map(() => psql.query('SET client_min_messages = error; SELECT pg_sleep(0.05)')))
    await Promise.all(
      [1, 2, 3].map(async (id) => {
        for (let price = 0; price < 20; price++) {
          await pool.query('UPDATE products SET price = $2 WHERE id = $1', [id, price])
          expect(await app.price(id)).toBe(price)
        }
      }),
    )
    for (const [sql, expected] of WRITES)
      expect((await app.endedBy(productTags(app), () => pool.query(sql))).join(' '), sql).toBe(expected)
  })
})
