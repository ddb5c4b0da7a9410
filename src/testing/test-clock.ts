import { badArgument } from '../base/arguments.js'
import { type Clock, systemClock, type Timer, type TimerOptions } from '../base/clock.js'
import { type Duration, parseDuration } from '../base/duration.js'

interface Alarm {
  readonly dueAt: number
  readonly callback: () => void
  readonly options: TimerOptions | undefined
  timer?: Timer
}

/**
 * The clock of one engine or app instance. It follows the process's time, fake timers included, and can
 * be moved apart from it.
 *
 * @example app.clock.step(-5000) // this instance now believes it is five seconds earlier
 */
export class TestClock implements Clock {
  private readonly alarms = new Set<Alarm>()
  private gainedMs = 0
  private steppedMs = 0
  private rate = 1
  private rateSince = 0
  private paused = false

  /** How many of its timers have neither fired nor been cancelled. */
  get pendingTimers(): number {
    return this.alarms.size
  }

  now(): number {
    return systemClock.now() + Math.floor(this.lead()) + this.steppedMs
  }

  monotonic(): number {
    return systemClock.monotonic() + this.lead()
  }

  setTimer(delayMs: number, callback: () => void, options?: TimerOptions): Timer {
    const alarm = { dueAt: this.monotonic() + delayMs, callback, options }
    this.alarms.add(alarm)
    this.arm(alarm, delayMs)
    return { cancel: () => this.remove(alarm) }
  }

  /** Jumps ahead, and fires the timers that are then due, earliest first. */
  advance(duration: Duration): void {
    this.gainedMs += parseDuration('duration', duration, { zero: true })
    this.catchUp()
  }

  /** Sets the time of day forward or back by so many milliseconds, as NTP would. Timers are not affected. */
  step(milliseconds: number): void {
    if (!Number.isSafeInteger(milliseconds)) throw badArgument('milliseconds', 'a whole number', milliseconds)
    this.steppedMs += milliseconds
  }

  /** Makes it drift: at `1.01` it gains a second in every hundred. Default: `1`. */
  setRate(rate: number): void {
    if (!(Number.isFinite(rate) && rate > 0)) throw badArgument('rate', 'a number above zero', rate)
    this.gainedMs = this.lead()
    this.rateSince = systemClock.monotonic()
    this.rate = rate
    this.catchUp()
  }

  /** Keeps timers from firing, as in a stopped process. Time goes on. */
  pause(): void {
    this.paused = true
    for (const alarm of this.alarms) alarm.timer?.cancel()
  }

  /** Fires the timers that fell due during the pause. */
  resume(): void {
    this.paused = false
    this.catchUp()
  }

  private lead(): number {
    return this.gainedMs + (this.rate - 1) * (systemClock.monotonic() - this.rateSince)
  }

  private arm(alarm: Alarm, delayMs: number): void {
    alarm.timer?.cancel()
    if (this.paused) return
    alarm.timer = systemClock.setTimer(delayMs / this.rate, () => this.fire(alarm), alarm.options)
  }

  private remove(alarm: Alarm): void {
    alarm.timer?.cancel()
    this.alarms.delete(alarm)
  }

  private fire(alarm: Alarm): void {
    this.remove(alarm)
    alarm.callback()
  }

  private catchUp(): void {
    for (const alarm of [...this.alarms].sort((a, b) => a.dueAt - b.dueAt)) {
      // An earlier callback may have cancelled it.
      if (this.paused || !this.alarms.has(alarm)) continue
      const leftMs = alarm.dueAt - this.monotonic()
      if (leftMs > 0) this.arm(alarm, leftMs)
      else this.fire(alarm)
    }
  }
}
