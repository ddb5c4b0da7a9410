import { at } from './history.js'

const LOSSES = ['restart', 'restartEmpty', 'restartFromSnapshot', 'evict']
const HARMLESS = ['flushScripts', 'drift', 'stepAppClock', 'stepServerClockBack']
/** How long a process may take to reach Redis again after a fault, and to put an add back. */
const RECOVERY_MS = 3000

/**
 * The guarantee's one exception: Redis lost the add while its row was uncommitted, and its writer has not had the chance
 * to put it back.
 */
function mayBeUnrestored({ process, addedAt, committedAt }, askedAt, { faults, calls, stops }) {
  const overlaps = (from, until) => (fault) => fault.from <= until && fault.until >= from
  const losses = faults.filter(({ name }) => LOSSES.includes(name)).filter(overlaps(addedAt, committedAt))
  if (losses.length === 0) return false

  const hindrances = faults.filter(({ name }) => !HARMLESS.includes(name) && name !== 'evict')
  // A server that restarts empty may pass for a new one, for which a rebuild does not pause.
  const isHindered = (from, until) =>
    hindrances.some(
      (fault) =>
        overlaps(from - RECOVERY_MS, until)(fault) &&
        (fault.name === 'restartEmpty' || !losses.includes(fault)),
    )
  const endedAt = Math.min(
    ...stops.filter((stop) => stop.process === process && stop.until === Infinity).map(({ from }) => from),
    ...calls
      .filter((call) => call.process === process && call.kind === 'close')
      .map(({ startedAt }) => startedAt),
  )
  const lastChance = Math.min(askedAt, endedAt)
  return isHindered(lastChance - RECOVERY_MS, lastChance)
}

export function noRowHidden(history) {
  const rows = new Map(history.rows.map((row) => [row.id, row]))
  return history.refusals.flatMap(({ id, process, startedAt }) => {
    const row = rows.get(id)
    if (!(row?.committedAt < startedAt) || mayBeUnrestored(row, startedAt, history)) return []
    return `the guard in ${process} hid ${id} at ${at(startedAt)}, which was committed at ${at(row.committedAt)}`
  })
}

/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key }) => /:bloom-(recent|draft):/.test(key)

/** Whether it may stay for ever. */
export const mayPersist = ({ key }) => key.includes(':bloom:')

export const CHECKERS = [noRowHidden]
