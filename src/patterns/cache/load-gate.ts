import type { Clock } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'

/** Caps the loads that run while Redis is unavailable, when every read would otherwise reach the database. */
export class LoadGate {
  private running = 0
  private readonly queue = new Set<() => void>()

  constructor(
    private readonly clock: Clock,
    private readonly maxRunning: number,
    private readonly maxQueued: number,
  ) {}

  async run<T>(waitMs: number, load: () => Promise<T>): Promise<T> {
    if (this.running < this.maxRunning) this.running++
    else await this.turn(waitMs)
    try {
      return await load()
    } finally {
      const [next] = this.queue
      if (next) next()
      else this.running--
    }
  }

  private turn(waitMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const refuse = (why: string) => {
        const message = `Redis is unavailable, ${this.maxRunning} loads are running, and ${why}`
        reject(new HoldfastError('OVERLOADED', message))
      }
      if (this.queue.size >= this.maxQueued) return refuse(`${this.maxQueued} more are queued`)
      const timer = this.clock.setTimer(waitMs, () => {
        this.queue.delete(admit)
        refuse(`no turn came within ${waitMs} ms`)
      })
      const admit = () => {
        timer.cancel()
        this.queue.delete(admit)
        resolve()
      }
      this.queue.add(admit)
    })
  }
}
