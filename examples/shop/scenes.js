import { randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'

const SLOW_QUERY_MS = 300
const MAX_LAG_MS = 1000

const times = (count, act) => Promise.all(Array.from({ length: count }, act))
const countOf = (responses, status) => responses.filter((response) => response.status === status).length

/**
 * What the tour does to a shop. A scene gets `request(method, path, body)`, `stock(count)` to make a product,
 * `db`, an `admin` with the same queries, and `onQuery(hook)`, whose hook runs after a product's row is read and before the shop gets it.
 */
export const SCENES = {
  async '200 reads at once of a cold product'({ request, stock, onQuery }) {
    const id = await stock(1)
    let queries = 0
    onQuery(() => {
      queries++
      return sleep(SLOW_QUERY_MS)
    })
    const served = countOf(await times(200, () => request('GET', `/products/${id}`)), 200)
    return `${served} served, ${queries} ${queries === 1 ? 'query' : 'queries'}`
  },

  async '10 price changes, each during a slow read'({ request, stock, onQuery }) {
    const steps = new EventEmitter()
    const unread = new Set(await times(10, () => stock(1)))
    onQuery(async (id) => {
      if (!unread.delete(id)) return
      steps.emit(`read ${id}`)
      await once(steps, `changed ${id}`)
    })

    async function priceAfterRace(id) {
      const slowRead = request('GET', `/products/${id}`)
      await Promise.race([once(steps, `read ${id}`), slowRead])
      await request('PUT', `/products/${id}/price`, { price: 1900 })
      steps.emit(`changed ${id}`)
      await slowRead
      return (await request('GET', `/products/${id}`)).body.price
    }
    const prices = await Promise.all([...unread].map(priceAfterRace))
    return `${prices.filter((price) => price !== 1900).length} stale reads`
  },

  async "A price changed behind the app's back"({ request, stock, admin }) {
    const id = await stock(1)
    const price = async () => (await request('GET', `/products/${id}`)).body.price
    await price()
    await admin.setPrice(id, 1900)
    await sleep(MAX_LAG_MS)
    return (await price()) === 1900 ? 'the new price' : 'the old price'
  },

  async '50 buyers for 10 items'({ request, stock, db }) {
    const id = await stock(10)
    await times(50, () => request('POST', `/products/${id}/orders`))
    return `${await db.countOrders(id)} sold`
  },

  async '100 logins at once as one user'({ request }) {
    const user = randomUUID()
    const responses = await times(100, () => request('POST', '/login', { user }))
    return `${countOf(responses, 200)} × 200, ${countOf(responses, 429)} × 429`
  },

  async '300 reads of ids that do not exist'({ request, onQuery }) {
    let queries = 0
    onQuery(() => queries++)
    const responses = await times(300, () => request('GET', `/products/${randomUUID()}`))
    return `${countOf(responses, 404)} × 404, ${queries} ${queries === 1 ? 'query' : 'queries'}`
  },
}
