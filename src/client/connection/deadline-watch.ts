import type { Clock, Timer } from '../../base/clock.js'

const CHECKS_PER_TIMEOUT = 10
/** Timers are routinely this late. */
const USUAL_LATENESS_MS = 10

/**
 * Watches the earliest of many deadlines with one timer, on a time scale that stands still while our own
 * event loop is stalled: a reply that we were too busy to read is no sign of an outage.
 */
export class DeadlineWatch {
  private timer: Timer | undefined
  private checkDueAt = Infinity
  private stalledMs = 0

  constructor(
    private readonly clock: Clock,
    private readonly timeoutMs: number,
    private readonly earliestDeadline: () => number | undefined,
    private readonly onMissed: () => void,
  ) {}

  /** The deadline for something that starts now and may take `durationMs`. Starts the watch. */
  deadlineIn(durationMs: number): number {
    const now = this.clock.monotonic()
    if (this.timer === undefined) this.schedule(now, durationMs)
    return Math.min(now, this.checkDueAt + USUAL_LATENESS_MS) - this.stalledMs + durationMs
  }

  /** The present, on the scale of the deadlines. */
  now(): number {
    return this.clock.monotonic() - this.stalledMs
  }

  stop(): void {
    this.timer?.cancel()
    this.timer = undefined
  }

  private schedule(now: number, remainingMs: number): void {
    const delayMs = Math.min(remainingMs, this.timeoutMs / CHECKS_PER_TIMEOUT)
    this.checkDueAt = now + delayMs
    this.timer = this.clock.setTimer(delayMs, () => this.check())
  }

  private check(): void {
    this.timer = undefined
    const now = this.clock.monotonic()
    const lateMs = now - this.checkDueAt
    const wasStalled = lateMs > USUAL_LATENESS_MS
    if (wasStalled) this.stalledMs += lateMs - USUAL_LATENESS_MS

    const remainingMs = (this.earliestDeadline() ?? Infinity) - (now - this.stalledMs)
    // Timers run before sockets are read, so after a stall the reply gets one more turn of the loop.
    const deservesAnotherTurn = wasStalled && remainingMs > -2 * USUAL_LATENESS_MS
    if (remainingMs <= 0 && !deservesAnotherTurn) this.onMissed()

    this.stop()
    const next = this.earliestDeadline()
    if (next !== undefined) this.schedule(now, Math.max(1, next - (now - this.stalledMs)))
  }
}
