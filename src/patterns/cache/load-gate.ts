import { offAbort, onAbort } from '../../base/abort.js'
import type { Clock } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'

/** Caps the loads that run while Redis is unavailable, when every read would otherwise reach the database. */
export class LoadGate {
  private running = 0
  private readonly queue = new Set<() => void>()

  constructor(
    private readonly clock: Clock,
    private readonly ended: AbortSignal,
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
    if (this.queue.size >= this.maxQueued) throw this.overloaded(`${this.maxQueued} more are queued`)
    return new Promise((resolve, reject) => {
      const leave = (error?: Error) => {
        timer.cancel()
        offAbort(this.ended, onEnded)
        this.queue.delete(leave)
        if (error) reject(error)
        else resolve()
      }
      const onEnded = () => leave(this.ended.reason as Error)
      const timer = this.clock.setTimer(waitMs, () =>
        leave(this.overloaded(`no turn came within ${waitMs} ms`)),
      )
      onAbort(this.ended, onEnded)
      this.queue.add(leave)
    })
  }

  private overloaded(why: string): HoldfastError {
    return new HoldfastError(
      'OVERLOADED',
      `Redis is unavailable, ${this.maxRunning} loads are running, and ${why}`,
    )
  }
}
