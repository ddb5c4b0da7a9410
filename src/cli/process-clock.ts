import { hrtime } from 'node:process'
import { type Clock, systemClock } from '../base/clock.js'

const LAST_MICROSECOND = 0.999
const [FIRST_SECOND] = hrtime()

/** Read twice for each command. `performance.now` takes longer, as it checks its receiver at each call. */
function monotonic(): number {
  const time = hrtime()
  return (time[0] - FIRST_SECOND) * 1000 + time[1] / 1e6
}

let origin = performance.timeOrigin + performance.now() - monotonic()

/** The clock of a process whose timers no test fakes. */
export const processClock: Clock = {
  ...systemClock,
  monotonic,
  preciseNow() {
    const elapsed = monotonic()
    const wall = Date.now()
    // The fine clock knows nothing of the wall clock's steps, so it is kept within the wall clock's millisecond.
    const now = Math.min(Math.max(origin + elapsed, wall), wall + LAST_MICROSECOND)
    origin = now - elapsed
    return now
  },
}
