/** How far the guarantees let any two clocks drift apart. */
export const DRIFT = 1.01

export const emptyHistory = () => ({
  /** `{ process, key, version, startedAt, localMs? }` */
  reads: [],
  /** `{ process, key, version, bindsFrom }`: a read that starts after `bindsFrom` owes this version. */
  writes: [],
  /** `{ process, name, mode, owner, token?, outerToken?, askedAt, from, until }`: valid, by its signal, between the two. */
  holds: [],
  /** `{ process, key, id, mayHaveRun, askedAt, from, isCompleted? }`: runs of the work of `once`. */
  attempts: [],
  /** `{ process, key, id, isFinalFrom }`: the attempt whose result a call of `once` gave. */
  results: [],
  /** `{ allowance, rules, cost, kind?, process?, startedAt, endedAt }`: what a limiter let pass. */
  admissions: [],
  /** As an admission, with `retryAfterMs`: what Redis refused under a rule with `blockFor`. */
  blocks: [],
  /** `{ id, process, addedAt, committedAt }`: rows that were added to a filter, and then committed. */
  rows: [],
  /** `{ id, process, startedAt }`: what a guard turned away. */
  refusals: [],
  /** `{ name, from, until }` */
  faults: [],
  /** `{ process, kind, startedAt, endedAt?, limitMs, outcome?, mayFail }` */
  calls: [],
  /** `{ process, from, until }`. A killed process is stopped for ever. */
  stops: [],
  /** `{ key, pttl, text?, fields }`: what Redis held after every process had closed. */
  keys: [],
  /** `{ process, timers, connections }`: what each process had open after it closed. */
  closings: [],
})

export function groupBy(records, field) {
  const groups = new Map()
  for (const record of records) {
    if (!groups.has(record[field])) groups.set(record[field], [])
    groups.get(record[field]).push(record)
  }
  return groups
}

export const inOrderOf = (field, records) => records.toSorted((one, other) => one[field] - other[field])
export const at = (ms) => `${ms.toFixed(1)} ms`
