// The meters of lua/bucket.lua and lua/meter.lua, for a process. test/contract/limiter/model.test.ts holds the two together.
import type { ResolvedRule } from './rule.js'

/** One rule's usage of one key as of the time `at`. Times are microseconds. */
export abstract class Meter {
  readonly tag: number
  readonly per: number
  limit: number
  used = 0

  constructor(
    protected readonly rule: ResolvedRule,
    public at: number,
  ) {
    this.tag = rule.tag
    this.per = rule.perMs * 1000
    this.limit = rule.limit
  }

  abstract copy(): Meter
  abstract advance(time: number): void
  /** When the amount will have come back. What is beyond `used` counts as if it were charged now. */
  abstract freedAt(amount: number): number
  /** `boundaries` are the starts of a calendar's periods. */
  abstract charge(cost: number, boundaries: readonly number[]): void
  /** Takes back the newest charges, but in a sliding window none that was made after `latest`. */
  abstract discharge(amount: number, latest: number): void
}

/** How long a bucket that has `credit` takes to buy back so many tokens. */
export const refillTime = (tokens: number, credit: number, limit: number, per: number) =>
  Math.ceil((tokens * per - credit) / limit)

export class Bucket extends Meter {
  credit = 0

  copy(): Meter {
    return Object.assign(new Bucket(this.rule, this.at), this)
  }

  advance(time: number): void {
    if (time <= this.at) return
    const credit = this.credit + (time - this.at) * this.limit
    const tokens = Math.floor(credit / this.per)
    this.at = time
    this.credit = Math.max(0, Math.min(credit - tokens * this.per, this.per - 1))
    this.discharge(tokens)
  }

  freedAt(amount: number): number {
    return amount > 0 ? this.at + refillTime(amount, this.credit, this.limit, this.per) : -Infinity
  }

  charge(cost: number): void {
    this.used += cost
  }

  discharge(amount: number): void {
    this.used = Math.max(0, this.used - amount)
    if (this.used === 0) this.credit = 0
  }
}

export class Window extends Meter {
  private log: { readonly time: number; readonly cost: number }[] = []

  /** Past `exactEntries`, the log takes one entry for each such share of the period. */
  constructor(
    rule: ResolvedRule,
    at: number,
    private readonly exactEntries: number,
  ) {
    super(rule, at)
  }

  copy(): Meter {
    return Object.assign(new Window(this.rule, this.at, this.exactEntries), this, { log: [...this.log] })
  }

  advance(time: number): void {
    if (time <= this.at) return
    this.at = time
    while (this.log[0] && this.log[0].time + this.per <= time) this.used -= this.log.shift()!.cost
  }

  freedAt(amount: number): number {
    if (amount <= 0) return -Infinity
    const entry = amount === this.used ? this.log.at(-1) : this.log.find(({ cost }) => (amount -= cost) <= 0)
    return (entry?.time ?? this.at) + this.per
  }

  charge(cost: number, boundaries: readonly number[]): void {
    const { log, at, per, exactEntries } = this
    const last = log.at(-1)
    this.used += cost
    if (last === undefined) {
      const end = boundaries.find((boundary) => boundary > at) ?? at + per
      log.push({ time: end - per, cost })
      return
    }
    const time = this.rule.algorithm === 'fixed-window' ? last.time : Math.max(at, last.time)
    const stepOf = (time: number) => Math.floor(time / Math.ceil(per / exactEntries))
    const joinsLast = time === last.time || (log.length >= exactEntries && stepOf(time) === stepOf(last.time))
    if (joinsLast) log.pop()
    log.push({ time, cost: cost + (joinsLast ? last.cost : 0) })
  }

  discharge(amount: number, latest: number): void {
    const isSliding = this.rule.algorithm === 'sliding-window'
    const newer = isSliding ? this.log.splice(this.log.findLastIndex(({ time }) => time <= latest) + 1) : []
    while (amount > 0 && this.log.length > 0) {
      const { time, cost } = this.log.pop()!
      if (cost > amount) this.log.push({ time, cost: cost - amount })
      this.used -= Math.min(cost, amount)
      amount -= cost
    }
    this.log.push(...newer)
  }
}
