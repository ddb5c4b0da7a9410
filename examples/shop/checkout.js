import { setTimeout as sleep } from 'node:timers/promises'

const PAYMENT_MS = 10

/** Check the stock, take the payment, write the stock: safe only for one buyer at a time. */
export async function checkout(db, id, { signal, token }) {
  const product = await db.claimStock(id, token)
  if (!product) return { outcome: 'unknown product' }
  if (product.stock === 0) return { outcome: 'sold out' }

  // Stands for the call to a payment provider. Node wraps an abort's reason, and the routes need the reason.
  await sleep(PAYMENT_MS, undefined, { signal }).catch(() => signal.throwIfAborted())

  const order = await db.recordSale(id, product.stock - 1, token)
  return order ? { outcome: 'sold', order: order.id } : { outcome: 'overtaken' }
}
