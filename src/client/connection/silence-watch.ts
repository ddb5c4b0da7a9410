import type { Clock, Timer } from '../../base/clock.js'

const TICKS_PER_LIMIT = 10
/** An idle process lives on until the next tick. */
const LONGEST_TICK_MS = 100
/** Timers are routinely this late. */
const USUAL_LATENESS_MS = 10

/**
 * Measures a silence on a time scale that stands still while our own event loop is stalled: a reply that we were too busy
 * to read is no sign of an outage. A restart moves no timer, so it is cheap enough for every reply.
 */
export class SilenceWatch {
  private timer: Timer | undefined
  private since = 0
  private tickDueAt = 0

  /** `onTick` is called at least ten times within the limit, and on past it, until `stop`. */
  constructor(
    private readonly clock: Clock,
    private readonly limitMs: number,
    private readonly keepAlive: boolean,
    private readonly onTick: (silentMs: number, isOver: boolean) => void,
  ) {}

  get isRunning(): boolean {
    return this.timer !== undefined
  }

  /** Counts from `now`, on the monotonic clock. */
  restart(now: number): void {
    this.since = now
    if (this.timer === undefined) this.schedule(now)
  }

  stop(): void {
    this.timer?.cancel()
    this.timer = undefined
  }

  private schedule(now: number): void {
    const remainingMs = Math.max(1, this.since + this.limitMs - now)
    const delayMs = Math.min(remainingMs, this.limitMs / TICKS_PER_LIMIT, LONGEST_TICK_MS)
    this.tickDueAt = now + delayMs
    this.timer = this.clock.setTimer(delayMs, this.tick, { keepAlive: this.keepAlive })
  }

  private readonly tick = (): void => {
    const { timer } = this
    const now = this.clock.monotonic()
    const stalledMs = Math.max(0, now - this.tickDueAt - USUAL_LATENESS_MS)
    this.since = Math.min(now, this.since + stalledMs)
    const silentMs = now - this.since
    // Timers run before sockets are read, so after a stall the reply gets one more turn of the loop.
    this.onTick(silentMs, silentMs >= this.limitMs + (stalledMs > 0 ? 2 * USUAL_LATENESS_MS : 0))
    if (this.timer === timer) this.schedule(now)
  }
}
