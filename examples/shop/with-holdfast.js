import { rateLimit } from 'holdfast/express'
import { followPostgres } from 'holdfast/postgres'
import { checkout } from './checkout.js'

/** The shop's logic with Holdfast. It holds for any number of processes on one Redis. */
export async function withHoldfast(db, holdfast) {
  const { cache, lock, limiter, bloom } = holdfast
  const knownIds = bloom('product-ids', { capacity: 10_000 })
  await lock.withLock('rebuild-product-ids', async () => knownIds.rebuild(await db.productIds()))

  // A write to a product ends its entry, whoever makes it. There are no replicas to allow a delay for.
  const tables = { 'holdfast_shop.products': ['id'] }
  const { rows, caughtUp } = await followPostgres(holdfast, db.connection, tables, {
    install: true,
    delay: 0,
  })

  const product = cache.define('product', (id) => db.product(id), {
    ttl: '10m',
    tags: (id) => rows('holdfast_shop.products', { id }),
    guard: { filter: knownIds, item: (id) => id },
  })

  return {
    knownIds,
    caughtUp,
    product,

    async addProduct(row) {
      // Before the commit, so that the filter never hides a row that exists.
      await knownIds.add(row.id)
      return db.addProduct(row)
    },

    setPrice: (id, price) => db.setPrice(id, price),

    buy: (id) => lock.withLock(`stock:${id}`, ({ signal, token }) => checkout(db, id, { signal, token })),

    loginGuards: [rateLimit(limiter('login', { limit: 5, per: '1m' }), { key: (req) => req.body.user })],
  }
}
