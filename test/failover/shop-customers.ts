import { setTimeout as sleep } from 'node:timers/promises'
import { emptyHistory } from '../support/checkers/index.js'

export const PRODUCTS = ['kettle', 'teapot']
export const STOCK = 1_000_000

/** Milliseconds on a clock that all processes of the machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6

// Wide, for a loaded machine. The simulation holds calls to their exact limits.
const PROMPT_MS = 15_000
const LOCK_WAIT_MS = 60_000

/** Uses the shops over HTTP, and keeps the history of what they answered. A price is its product's version. */
export class Customers {
  readonly history = emptyHistory()
  sales = 0
  private isStopped = false
  private loops = []

  constructor(private readonly shops) {}

  async start() {
    for (const id of PRODUCTS) {
      const body = { name: id, price: 0, stock: STOCK }
      await this.call(this.shops[0], 'add', { method: 'PUT', path: `/products/${id}`, body })
    }
    this.loops = [
      // One writer for each product, so that its prices commit in order. Some reads are then hits, some race.
      ...PRODUCTS.map((id, index) =>
        this.repeat(20 + 60 * index, (shop, turn) => this.setPrice(shop, id, turn)),
      ),
      this.repeat(20, (shop, turn) => this.logIn(shop, `user-${Math.floor(turn / 30)}`)),
      // These keep to one shop each, or all would soon be waiting for the frozen one.
      ...this.shops.flatMap((shop) => [
        this.repeat(10, (_, turn) => this.look(shop, PRODUCTS[turn % PRODUCTS.length])),
        this.repeat(10, () => this.buy(shop, PRODUCTS[0])),
      ]),
    ]
  }

  async stop() {
    this.isStopped = true
    await Promise.all(this.loops)
  }

  private async repeat(pauseMs, act) {
    for (let turn = 1; !this.isStopped; turn++) {
      await act(this.shops[turn % this.shops.length], turn)
      await sleep(pauseMs)
    }
  }

  private async look(shop, id) {
    const startedAt = now()
    const product = await this.call(shop, 'look', { path: `/products/${id}` })
    if (product) this.history.reads.push({ process: shop.name, key: id, version: product.price, startedAt })
  }

  private async setPrice(shop, id, price) {
    const request = { method: 'PUT', path: `/products/${id}/price`, body: { price } }
    const startedAt = now()
    if (await this.call(shop, 'setPrice', request))
      this.history.writes.push({ process: shop.name, key: id, version: price, startedAt, bindsFrom: now() })
  }

  private async buy(shop, id) {
    const terms = { limitMs: LOCK_WAIT_MS + PROMPT_MS, mayFail: ['LOCK_LOST'] }
    if (await this.call(shop, 'buy', { method: 'POST', path: `/products/${id}/orders` }, terms)) this.sales++
  }

  private logIn(shop, user) {
    return this.call(shop, 'logIn', { method: 'POST', path: '/login', body: { user } }, { mayFail: ['429'] })
  }

  /** Gives the body of a success. */
  private async call(shop, kind, { method = 'GET', path, body = undefined }, terms = {}) {
    const call = { process: shop.name, kind, startedAt: now(), limitMs: PROMPT_MS, mayFail: [], ...terms }
    this.history.calls.push(call)
    const signal = AbortSignal.timeout(2 * call.limitMs)
    const headers = { 'content-type': 'application/json' }
    try {
      const response = await fetch(shop.url + path, { method, headers, body: JSON.stringify(body), signal })
      const reply = await response.json().catch(() => ({}))
      Object.assign(call, {
        endedAt: now(),
        outcome: response.ok ? 'ok' : (reply.error ?? `${response.status}`),
      })
      return response.ok ? reply : undefined
    } catch (error) {
      Object.assign(call, { endedAt: now(), outcome: String(error.cause ?? error) })
      return undefined
    }
  }
}
