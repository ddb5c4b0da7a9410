import type { Clock } from '../../base/clock.js'

/** A kind of background work, a save or a rewrite, of which one runs at a time. Keeps what INFO tells of it. */
export class Job {
  runs = 0
  consecutiveFailures = 0
  /** Why the last run failed. */
  error: Error | undefined
  lastSeconds = -1
  private current: { controller: AbortController; startedAt: number; result: Promise<void> } | undefined
  private queue: Promise<unknown> = Promise.resolve()

  constructor(private readonly clock: Clock) {}

  get isRunning(): boolean {
    return this.current !== undefined
  }

  get currentSeconds(): number {
    return this.current ? this.secondsSince(this.current.startedAt) : -1
  }

  /** Settles as the present run does. */
  get result(): Promise<void> | undefined {
    return this.current?.result
  }

  /** Cancels the present run, and starts `work` once that has let go of its files. */
  run(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.cancel()
    const controller = new AbortController()
    const { signal } = controller
    const startedAt = this.clock.monotonic()
    const finish = (error?: Error) => {
      if (signal.aborted) return
      this.current = undefined
      this.error = error
      this.consecutiveFailures = error ? this.consecutiveFailures + 1 : 0
      this.lastSeconds = this.secondsSince(startedAt)
    }
    const result = this.inTurn(async () => {
      try {
        signal.throwIfAborted()
        await work(signal)
        finish()
      } catch (error) {
        finish(error as Error)
        throw signal.aborted ? signal.reason : error
      }
    })
    this.runs++
    this.current = { controller, startedAt, result }
    return result
  }

  cancel(): void {
    this.current?.controller.abort()
    this.current = undefined
  }

  /** Runs `work` after all that came before it, cancelled runs included. */
  inTurn(work: () => Promise<void> | void): Promise<void> {
    const result = this.queue.then(work)
    this.queue = result.catch(() => undefined)
    return result
  }

  private secondsSince(start: number): number {
    return Math.round((this.clock.monotonic() - start) / 1000)
  }
}

export function wasCancelled(error: unknown): boolean {
  return (error as Error).name === 'AbortError'
}
