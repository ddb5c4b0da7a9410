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

/** For reads that give the `version` option that they asked with, and the one that their value was loaded with. */
export function noOtherVersion({ reads }) {
  return reads
    .filter(({ shape, askedShape }) => shape !== askedShape)
    .map(
      ({ process, key, shape, askedShape, startedAt }) =>
        `${process} asked for ${key} in shape ${askedShape} at ${at(startedAt)}, and got shape ${shape}`,
    )
}

const hasMark = (fields) => Object.keys(fields).some((field) => field.startsWith('mark:'))

/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key, text = '', fields }) =>
  /:(cache(@[^:]+)?|tag|versions|state|follower|cursor):/.test(key) &&
  !hasMark(fields) &&
  !/^L .*\n$/.test(text)

/** Under a volatile policy a mark has no expiry, and one that a fault left stays until its key is next used. */
export const mayPersist = ({ key, pttl, fields }) => key.includes(':state:') && pttl === -1 && hasMark(fields)

export const CHECKERS = [noStaleRead, noOtherVersion]
