import { performance } from 'node:perf_hooks'
import { type Clock, systemClock } from '../base/clock.js'

const LAST_MICROSECOND = 0.999

let origin = performance.timeOrigin

/** The clock of a process whose timers no test fakes. */
export const processClock: Clock = {
  ...systemClock,
  // Read twice for each command, so the global's getter is skipped.
  monotonic: () => performance.now(),
  preciseNow() {
    const elapsed = performance.now()
    const wall = Date.now()
    // The fine clock knows nothing of the wall clock's steps, so it is kept within the wall clock's millisecond.
    const now = Math.min(Math.max(origin + elapsed, wall), wall + LAST_MICROSECOND)
    origin = now - elapsed
    return now
  },
}
