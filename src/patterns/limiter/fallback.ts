import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.js'
import type { Readings } from './decision.js'
import { createMeter, type Meter } from './local-meters.js'
import type { Order } from './order.js'
import type { ResolvedRule } from './rule.js'

/** Over all of an instance's limiters. The key that was used least recently is forgotten. */
const MOST_KEYS = 10_000
const MOST_METERS = 16

interface Usage {
  queuedUntil: number
  /** By the rule's tag and period, the most recently used last. */
  readonly meters: Map<string, Meter>
}

function meterFor({ meters }: Usage, rule: ResolvedRule, now: number): Meter {
  const id = `${rule.tag} ${rule.perMs}`
  const meter = meters.get(id) ?? createMeter(rule, now)
  meters.delete(id)
  meters.set(id, meter)
  if (meters.size > MOST_METERS) meters.delete(meters.keys().next().value!)
  return meter
}

/** Decides in this process while Redis is unavailable. It remembers from one outage to the next. */
export class Fallback {
  private usages: LRUCache<string, Usage> | undefined

  constructor(private readonly clock: Clock) {}

  apply(key: string, { action, rules, cost, maxWaitMs }: Order): Readings {
    const now = Math.floor(this.clock.monotonic())
    const usage = this.usageOf(key)
    const queueEnd = Math.max(now, usage.queuedUntil)
    const wanted = action === 'refund' ? 0 : cost
    const states = rules.map((rule) => {
      const meter = meterFor(usage, rule, now)
      meter.advance(now, rule.limit)
      if (action === 'refund') meter.discharge(cost)
      const excess = rule.algorithm === 'leaky-bucket' ? meter.used : meter.used + wanted - rule.capacity
      return { rule, meter, readyAt: Math.max(queueEnd, meter.freedAt(excess, rule.limit)) }
    })
    const slot = Math.max(...states.map(({ readyAt }) => readyAt))
    const isCharged = (action === 'take' || action === 'reserve') && slot - now <= maxWaitMs
    if (isCharged) usage.queuedUntil = slot

    return states.flatMap(({ rule, meter, readyAt }) => {
      if (isCharged) {
        meter.advance(slot, rule.limit)
        meter.charge(cost)
      }
      const remaining = queueEnd > now && !isCharged ? 0 : Math.max(0, rule.capacity - meter.used)
      return [remaining, readyAt - now, Math.max(queueEnd, meter.freedAt(meter.used, rule.limit)) - now]
    })
  }

  forget(key: string): void {
    this.usages?.delete(key)
  }

  private usageOf(key: string): Usage {
    // Made at the first outage, since it allocates all its slots at once.
    this.usages ??= new LRUCache({ max: MOST_KEYS })
    const usage = this.usages.get(key) ?? { queuedUntil: -Infinity, meters: new Map() }
    this.usages.set(key, usage)
    return usage
  }
}
