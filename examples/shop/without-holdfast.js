import { checkout } from './checkout.js'

/** The same logic as it is often written: get, load, set; delete after a write; no lock and no limit. */
export function withoutHoldfast(db) {
  const cache = new Map()

  async function thenForget(id, writing) {
    const result = await writing
    cache.delete(id)
    return result
  }

  return {
    async product(id) {
      if (!cache.has(id)) cache.set(id, await db.product(id))
      return cache.get(id)
    },
    addProduct: (product) => thenForget(product.id, db.addProduct(product)),
    setPrice: (id, price) => thenForget(id, db.setPrice(id, price)),
    buy: (id) => checkout(db, id, { token: 0 }),
    loginGuards: [],
  }
}
