// The guarantees, as functions of a history. Each gives its violations as sentences. They know nothing of the
// workload, so the simulation and the run over real processes share them. Times are milliseconds on one clock.

import * as bloom from './bloom.js'
import * as cache from './cache.js'
import { at, DRIFT, groupBy } from './history.js'
import * as limiter from './limiter.js'
import * as lock from './lock.js'
import * as once from './once.js'

export { emptyHistory } from './history.js'

/** Each may export `CHECKERS`, and `mayOutlast` and `mayPersist` for its keys. */
const PATTERNS = [cache, lock, limiter, bloom, once]

/** In time, not counting the time for which its process was stopped, and with no error that it may not give. */
export function everyCallSettles({ calls, stops }) {
  const stopsByProcess = groupBy(stops, 'process')
  return calls.flatMap(({ process, kind, startedAt, endedAt = Infinity, limitMs, outcome, mayFail }) => {
    const call = `${kind} in ${process} from ${at(startedAt)}`
    const own = stopsByProcess.get(process) ?? []
    if (own.some(({ from, until }) => until === Infinity && from < endedAt)) return []
    if (endedAt === Infinity) return `${call} never settled`
    if (outcome !== 'ok' && !mayFail.includes(outcome)) return `${call} ended with ${outcome}`
    const overlapMs = ({ from, until }) => Math.max(0, Math.min(until, endedAt) - Math.max(from, startedAt))
    const tookMs = endedAt - startedAt - own.reduce((sum, stop) => sum + overlapMs(stop), 0)
    return tookMs > limitMs * DRIFT ? `${call} took ${at(tookMs)}, and may take ${at(limitMs)}` : []
  })
}

const NO_EXPIRY = -1

/** Only what a pattern names stays after every process has closed, and the record of the epoch. */
export function nothingLeftBehind({ keys, closings }) {
  const inRedis = keys.flatMap((found) => {
    const { key, pttl } = found
    if (key.includes(':epoch:') || PATTERNS.some(({ mayPersist }) => mayPersist?.(found, keys))) return []
    if (pttl === NO_EXPIRY) return `${key} never expires`
    return PATTERNS.some(({ mayOutlast }) => mayOutlast(found)) ? [] : `${key} is still there`
  })
  const inProcesses = closings
    .filter(({ timers, connections }) => timers + connections > 0)
    .map(
      ({ process, timers, connections }) => `${process} kept ${timers} timers and ${connections} connections`,
    )
  return [...inRedis, ...inProcesses]
}

const CHECKERS = [...PATTERNS.flatMap(({ CHECKERS = [] }) => CHECKERS), everyCallSettles, nothingLeftBehind]

/** Every violation, each after the name of its checker. */
export const violationsOf = (history) =>
  CHECKERS.flatMap((checker) => checker(history).map((violation) => `${checker.name}: ${violation}`))

/** For `history.keys`. */
export async function describeKeys(redis) {
  const describe = async (key) => ({
    key,
    pttl: await redis.pttl(key),
    text: (await redis.type(key)) === 'string' ? await redis.get(key) : undefined,
    members: (await redis.type(key)) === 'zset' ? await redis.zrange(key, 0, -1) : [],
    fields: (await redis.type(key)) === 'hash' ? await redis.hgetall(key) : {},
  })
  return Promise.all((await redis.keys('*')).sort().map(describe))
}
