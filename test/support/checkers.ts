// The guarantees, as functions of a history. Each gives its violations as sentences. They know nothing of the
// workload, so the simulation and the run over real processes share them. Times are milliseconds on one clock.

/** How far the guarantees let any two clocks drift apart. */
const DRIFT = 1.01

export const emptyHistory = () => ({
  /** `{ process, key, version, startedAt, localMs? }` */
  reads: [],
  /** `{ process, key, version, bindsFrom }`: a read that starts after `bindsFrom` owes this version. */
  writes: [],
  /** `{ process, name, mode, owner, token?, outerToken?, askedAt, from, until }`: valid, by its signal, between the two. */
  holds: [],
  /** `{ allowance, rules, cost, startedAt, endedAt }`: what a limiter let pass. */
  admissions: [],
  /** `{ process, kind, startedAt, endedAt?, limitMs, outcome?, mayFail }` */
  calls: [],
  /** `{ process, from, until }`. A killed process is stopped for ever. */
  stops: [],
  /** `{ key, pttl, fields }`: what Redis held after every process had closed. */
  keys: [],
  /** `{ process, timers, connections }`: what each process had open after it closed. */
  closings: [],
})

function groupBy(records, field) {
  const groups = new Map()
  for (const record of records) {
    if (!groups.has(record[field])) groups.set(record[field], [])
    groups.get(record[field]).push(record)
  }
  return groups
}

const inOrderOf = (field, records) => records.toSorted((one, other) => one[field] - other[field])
const holdsByName = (holds) => [...groupBy(inOrderOf('from', holds), 'name').values()]
const at = (ms) => `${ms.toFixed(1)} ms`
const describeHold = ({ process, mode, token, from }) =>
  `${process} (${mode}, token ${token}, from ${at(from)})`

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

const seatsOf = (mode) => (mode === 'exclusive' ? 1 : mode === 'read' ? Infinity : mode)

/** `mode` is `'exclusive'`, `'read'` or a number of permits. The holds of one owner count as one. */
export function noTwoHolders({ holds }) {
  return holdsByName(holds).flatMap((ofName) => {
    let valid = []
    return ofName.flatMap((hold) => {
      valid = [...valid.filter(({ until }) => until > hold.from), hold]
      const rivals = valid.filter(({ owner }) => owner !== hold.owner)
      const isFull = new Set(rivals.map(({ owner }) => owner)).size >= seatsOf(hold.mode)
      if (!isFull && rivals.every(({ mode }) => mode === hold.mode)) return []
      return `${describeHold(hold)} entered ${hold.name} beside ${rivals.map(describeHold).join(' and ')}`
    })
  })
}

/** Holders that share a lock and asked for it together may start in either order. A re-entry keeps its token. */
export function tokensRise({ holds }) {
  const fenced = holds.filter(({ token, outerToken }) => token !== undefined && outerToken === undefined)
  const fallen = holdsByName(fenced).flatMap((ofName) => {
    let highest = 0
    return ofName.flatMap((hold) => {
      const isHighest = hold.token > highest
      highest = Math.max(highest, hold.token)
      if (isHighest) return []
      const mayShare = (other) => hold.mode !== 'exclusive' && other.mode === hold.mode
      const precedes = (other) => other.from < (mayShare(other) ? hold.askedAt : hold.from)
      const earlier = ofName.find(
        (other) => other.owner !== hold.owner && other.token >= hold.token && precedes(other),
      )
      return earlier ? `${describeHold(hold)} followed ${describeHold(earlier)} on ${hold.name}` : []
    })
  })
  const changed = holds
    .filter(({ token, outerToken = token }) => token !== outerToken)
    .map((hold) => `${describeHold(hold)} re-entered ${hold.name}, whose token was ${hold.outerToken}`)
  return [...fallen, ...changed]
}

/** The promises of docs/rate-limiting.md. A leaky bucket's calls all cost one here. */
function mostWithin(spanMs, { algorithm = 'token-bucket', limit, per, burst = limit }) {
  if (algorithm === 'sliding-window') return limit * (Math.floor(spanMs / per) + 1)
  return (algorithm === 'leaky-bucket' ? 1 : burst) + (limit * spanMs) / per
}

/** A decision falls somewhere within its call, so the calls that lie within a span were all decided in it. */
export function noLimiterOverItsBound({ admissions }) {
  return [...groupBy(inOrderOf('endedAt', admissions), 'allowance')].flatMap(([allowance, passed]) => {
    for (const { startedAt: from, rules } of passed) {
      let total = 0
      for (const { startedAt, endedAt, cost } of passed) {
        if (startedAt < from) continue
        total += cost
        // Redis's clock may be the faster one, and counts whole milliseconds.
        const broken = rules.find((rule) => total > mostWithin((endedAt - from) * DRIFT + 1, rule))
        if (broken)
          return `${allowance} passed ${total} from ${at(from)} to ${at(endedAt)} on ${JSON.stringify(broken)}`
      }
    }
    return []
  })
}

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

const OUTLASTS_ITS_USERS = /:(cache|tag|limit|fence|state|bloom-recent):/
const NO_EXPIRY = -1

/** Entries, counts and last tokens stay until they expire, and a Bloom filter for ever. Nothing else does. */
export function nothingLeftBehind({ keys, closings }) {
  const inRedis = keys.flatMap(({ key, pttl, fields }) => {
    if (key.includes(':bloom:')) return []
    if (pttl === NO_EXPIRY) return `${key} never expires`
    if (!OUTLASTS_ITS_USERS.test(key)) return `${key} is still there`
    return Object.keys(fields)
      .filter((field) => /^(fill|mark):/.test(field))
      .map((field) => `${key} still has ${field}`)
  })
  const inProcesses = closings
    .filter(({ timers, connections }) => timers + connections > 0)
    .map(
      ({ process, timers, connections }) => `${process} kept ${timers} timers and ${connections} connections`,
    )
  return [...inRedis, ...inProcesses]
}

const CHECKERS = [
  noStaleRead,
  noTwoHolders,
  tokensRise,
  noLimiterOverItsBound,
  everyCallSettles,
  nothingLeftBehind,
]

/** Every violation, each after the name of its checker. */
export const violationsOf = (history) =>
  CHECKERS.flatMap((checker) => checker(history).map((violation) => `${checker.name}: ${violation}`))

/** For `history.keys`. */
export async function describeKeys(redis) {
  const describe = async (key) => ({
    key,
    pttl: await redis.pttl(key),
    fields: (await redis.type(key)) === 'hash' ? await redis.hgetall(key) : {},
  })
  return Promise.all((await redis.keys('*')).sort().map(describe))
}
