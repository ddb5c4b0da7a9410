import { at, DRIFT, groupBy } from './history.js'

/** A `local` copy may lag behind the writes of other processes, by its duration. */
export function noStaleRead({ reads, writes }) {
  const writesByKey = groupBy(writes, 'key')
  return reads.flatMap(({ process, key, version, startedAt, localMs = 0 }) => {
    const isOwed = (write) => write.bindsFrom + (write.process === process ? 0 : localMs * DRIFT) < startedAt
    const missed = writesByKey.get(key)?.find((write) => !(version >= write.version) && isOwed(write))
    if (missed === undefined) return []
    const write = `${missed.process} had written version ${missed.version} by ${at(missed.bindsFrom)}`
    return `${process} read version ${version} of ${key} from ${at(startedAt)}, but ${write}`
  })
}

/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key, fields }) =>
  /:(cache|tag|state):/.test(key) && !Object.keys(fields).some((field) => /^(fill|mark):/.test(field))

export const CHECKERS = [noStaleRead]
