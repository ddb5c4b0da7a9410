import { hasCode, type HoldfastError } from '../../base/errors.js'
import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { decisionOf, delayOf, READINGS_PER_RULE, type Decision, type Readings } from './decision.js'
import { Fallback } from './fallback.js'
import type { Order, Ticket } from './order.js'
import { applyOrders } from './script.js'

export const OUTAGE_POLICIES = ['local', 'allow', 'deny'] as const

export type OutagePolicy = (typeof OUTAGE_POLICIES)[number]

/** One order for one key. The fields after `order` are filled in with the answer. */
export interface Call {
  readonly limiter: { readonly name: string; readonly whenUnavailable: OutagePolicy }
  readonly key: string
  readonly order: Order
  /** Why Redis did not answer. */
  outage?: HoldfastError
  /** For a reservation: how far off its slot is. */
  delayMs?: number
  ticket?: Ticket
}

/** Carries the orders of all an instance's limiters to Redis, each at most once, and answers for it in an outage. */
export class Ledger {
  readonly fallback: Fallback
  private readonly batcher: Batcher<Call, Decision | undefined>

  constructor(private readonly client: Client) {
    this.fallback = new Fallback(client.clock)
    this.batcher = client.batcher((calls) => this.send(calls))
  }

  /** Only a take, a peek and a reservation get a decision. */
  submit(call: Call): Promise<Decision | undefined> {
    return this.batcher.add(call.key, call)
  }

  private async send(calls: Call[]): Promise<(Decision | undefined)[]> {
    const keys = calls.map(({ key }) => key)
    const orders = calls.map(({ order }) => order.json)
    while (orders.length > 1 && orders.at(-1) === orders.at(-2)) orders.pop()

    try {
      return this.read(calls, await this.client.query(applyOrders, keys, orders))
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error
      return calls.map((call) => this.decideAlone(call, error))
    }
  }

  private read(calls: Call[], reply: (number | Ticket)[]): (Decision | undefined)[] {
    let next = 0
    return calls.map((call) => {
      const offset = next
      next += call.order.rules.length * READINGS_PER_RULE
      if (call.order.action === 'reserve') call.ticket = reply[next++] as Ticket
      return this.decide(call, reply as Readings, offset)
    })
  }

  private decideAlone(call: Call, outage: HoldfastError): Decision | undefined {
    const { limiter, key, order } = call
    call.outage = outage
    if (!isQuestion(order)) return undefined
    if (limiter.whenUnavailable === 'local') return this.decide(call, this.fallback.apply(key, order), 0)
    if (limiter.whenUnavailable === 'deny' && order.action === 'reserve') return undefined
    const { timeoutMs } = this.client
    const readings = order.rules.flatMap(({ capacity }) =>
      limiter.whenUnavailable === 'allow' ? [capacity, 0, 0] : [0, timeoutMs, timeoutMs],
    )
    return this.decide(call, readings, 0)
  }

  private decide(call: Call, readings: Readings, offset: number): Decision | undefined {
    const { limiter, order } = call
    if (!isQuestion(order)) return undefined
    const decision = decisionOf(order, readings, offset, call.outage !== undefined)
    if (order.action === 'peek') return decision
    if (order.action === 'reserve') call.delayMs = delayOf(order, readings, offset)

    const { name } = limiter
    const { allowed, degraded, retryAfterMs } = decision
    if (allowed) this.client.events.emit('limiter:allowed', { name, degraded })
    else this.client.events.emit('limiter:refused', { name, degraded, retryAfterMs })
    return decision
  }
}

function isQuestion({ action }: Order): boolean {
  return action === 'take' || action === 'peek' || action === 'reserve'
}
