import { rateLimit } from 'holdfast/express'
import { checkout } from './checkout.js'

/** The shop's logic with Holdfast. It holds for any number of processes on one Redis. */
export async function withHoldfast(db, { cache, lock, limiter, bloom }) {
  const knownIds = bloom('product-ids', { capacity: 10_000 })
  await lock.withLock('rebuild-product-ids', async () => knownIds.rebuild(await db.productIds()))

  const product = cache.define('product', (id) => db.product(id), {
    ttl: '10m',
    guard: { filter: knownIds, item: (id) => id },
  })

  return {
    knownIds,
    product,

    async addProduct(row) {
      // Before the commit, so that the filter never hides a row that exists.
      await knownIds.add(row.id)
      // An earlier request may have cached that there is no such product.
      return product.update(row.id, () => db.addProduct(row))
    },

    setPrice: (id, price) => product.update(id, () => db.setPrice(id, price)),

    buy: (id) => lock.withLock(`stock:${id}`, ({ signal, token }) => checkout(db, id, { signal, token })),

    loginGuards: [rateLimit(limiter('login', { limit: 5, per: '1m' }), { key: (req) => req.body.user })],
  }
}
