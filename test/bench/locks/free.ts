import { callersOf, contestRow } from '../report/contest.js'
import { inSteadyTurns } from '../turns.js'
import { withLockers, withServers } from './lockers.js'

/** Each caller takes and releases a lock of its own, on one redis-server. */
export function measureFreeLocks(name, rounds, durationMs) {
  return withServers(1, (context) =>
    withLockers(1, context, async (fleets) => {
      const rows = []
      for (const callers of [64, 1]) {
        const cycle = async ([worker]) => ({ perSecond: await worker.call('cycle', { callers, durationMs }) })
        rows.push(
          contestRow(`${name}, ${callersOf(callers)}`, await inSteadyTurns(fleets, rounds, cycle)).row,
        )
      }
      return rows
    }),
  )
}
