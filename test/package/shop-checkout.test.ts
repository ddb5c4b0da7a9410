import { expect, test } from 'vitest'
import { checkout } from '../../examples/shop/checkout.js'

test('a lock that is lost during the payment fails the sale with its own reason', async () => {
  const lease = new AbortController()
  const lost = new Error('The lock was lost')
  const db = { claimStock: () => (lease.abort(lost), { stock: 1 }) }
  await expect(checkout(db, 'kettle', { signal: lease.signal, token: 1 })).rejects.toBe(lost)
})
