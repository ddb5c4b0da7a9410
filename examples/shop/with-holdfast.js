import { rateLimit } from 'holdfast/express'
import { checkout } from './checkout.js'

/** The shop's logic with Holdfast. It holds for any number of processes on one Redis. */
export async function withHoldfast(db, { cacheAside, cache, lock, limiter, bloom }) {
  const knownIds = bloom('product-ids', { capacity: 10_000 })
  await lock.withLock('rebuild-product-ids', async () => knownIds.rebuild(await db.productIds()))

  return {
    knownIds,

    product: (id) =>
      cacheAside(`product:${id}`, () => db.product(id), {
        ttl: '10m',
        guard: { filter: knownIds, item: id },
      }),

    async addProduct(product) {
      // Before the commit, so that the filter never hides a row that exists.
      await knownIds.add(product.id)
      // An earlier request may have cached that there is no such product.
      return cache.update(`product:${product.id}`, () => db.addProduct(product))
    },

    setPrice: (id, price) => cache.update(`product:${id}`, () => db.setPrice(id, price)),

    buy: (id) => lock.withLock(`stock:${id}`, ({ signal, token }) => checkout(db, id, { signal, token })),

    loginGuards: [rateLimit(limiter('login', { limit: 5, per: '1m' }), { key: (req) => req.body.user })],
  }
}
