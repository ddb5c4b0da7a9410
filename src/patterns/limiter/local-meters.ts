import type { ResolvedRule } from './rule.js'

/** One rule's usage of one key, in this process. The script's arithmetic (meter-lua.ts), on a smaller budget. */
export interface Meter {
  readonly used: number
  advance(time: number, limit: number): void
  /** When the amount will have come back. */
  freedAt(amount: number, limit: number): number
  charge(cost: number): void
  discharge(amount: number): void
}

class Bucket implements Meter {
  used = 0
  private credit = 0

  constructor(
    private readonly perMs: number,
    private at: number,
  ) {}

  advance(time: number, limit: number): void {
    if (time <= this.at) return
    const credit = this.credit + (time - this.at) * limit
    this.at = time
    this.credit = credit % this.perMs
    this.discharge(Math.floor(credit / this.perMs))
  }

  freedAt(amount: number, limit: number): number {
    return amount > 0 ? this.at + Math.ceil((amount * this.perMs - this.credit) / limit) : -Infinity
  }

  charge(cost: number): void {
    this.used += cost
  }

  discharge(amount: number): void {
    this.used = Math.max(0, this.used - amount)
    if (this.used === 0) this.credit = 0
  }
}

const EXACT_ENTRIES = 16

class Window implements Meter {
  used = 0
  private readonly log: { time: number; cost: number }[] = []

  constructor(
    private readonly perMs: number,
    private at: number,
  ) {}

  advance(time: number): void {
    this.at = Math.max(this.at, time)
    while (this.log[0] && this.log[0].time + this.perMs <= time) this.used -= this.log.shift()!.cost
  }

  freedAt(amount: number): number {
    if (amount <= 0) return -Infinity
    return this.log.find(({ cost }) => (amount -= cost) <= 0)!.time + this.perMs
  }

  charge(cost: number): void {
    const stepOf = (time: number) => Math.floor((time * EXACT_ENTRIES) / this.perMs)
    const joinsLast = this.log.length >= EXACT_ENTRIES && stepOf(this.log.at(-1)!.time) === stepOf(this.at)
    this.log.push({ time: this.at, cost: cost + (joinsLast ? this.log.pop()!.cost : 0) })
    this.used += cost
  }

  discharge(amount: number): void {
    for (let last = this.log.at(-1); last && amount > 0; last = this.log.at(-1)) {
      const part = Math.min(amount, last.cost)
      amount -= part
      this.used -= part
      last.cost -= part
      if (last.cost === 0) this.log.pop()
    }
  }
}

export function createMeter({ algorithm, perMs }: ResolvedRule, now: number): Meter {
  return algorithm === 'sliding-window' ? new Window(perMs, now) : new Bucket(perMs, now)
}
