import { hostname } from 'node:os'
import type { LockHolder } from './types.js'

/** A number is a semaphore with that many permits. */
export type Mode = 'exclusive' | 'read' | number

export interface ClaimTerms {
  readonly mode: Mode
  readonly ttlMs: number
  readonly owner: string | undefined
}

const thisProcess = `${process.pid} ${encodeURIComponent(hostname()) || 'unknown'}`

export const kindOf = (mode: Mode): LockHolder['mode'] => (typeof mode === 'number' ? 'permit' : mode)

/** One call's bid for one lock, from its first request to its release. It is never used again after that. */
export class Claim {
  /** How Redis knows it, as a waiter and as a holder: `<id> <mode> <pid> <host> <owner>`. */
  readonly text: string
  /** Its place in the queue, once it has one. A waiter that was dropped as dead gets its place back with it. */
  ticket = 0
  /** Redis has said that it is in the queue. */
  isQueued = false
  /** Counts RedLock's votes on it. */
  attempts = 0
  /** Granted by the short script, so the lock's own key is its only record. */
  isSolo = false
  /** False while it is certain that Redis has no record of it. */
  mayBeRecorded = false
  isWithdrawn = false

  constructor(
    readonly id: string,
    readonly name: string,
    readonly terms: ClaimTerms,
  ) {
    this.text = `${id} ${terms.mode} ${thisProcess} ${terms.owner ?? ''}`
  }
}

const RECORD = /^(\d+) (\d+) \S+ (\S+) (\d+) (\S+) (.*)$/s

/** Reads `<token> <since, in microseconds> <claim>`. */
export function parseHolder(record: string): LockHolder | undefined {
  const [, token, since, mode, pid, host, owner] = RECORD.exec(record) ?? []
  if (host === undefined) return undefined
  return {
    mode: mode === 'exclusive' || mode === 'read' ? mode : 'permit',
    host: decodeURIComponent(host),
    pid: Number(pid),
    ...(owner ? { owner } : {}),
    since: new Date(Number(since) / 1000),
    token: Number(token),
  }
}

const OTHER_OBSTACLES: Record<string, string> = {
  foreign: 'it is held by a client other than Holdfast',
  waiter: 'an earlier waiter has its turn',
  restart: 'a node that started within maxTtl may have forgotten its holder, and not all nodes answer',
}

/** For a message. Takes a holder's record, or the word for another obstacle. */
export function describeHolder(record: string): string {
  const holder = parseHolder(record)
  if (holder === undefined) return OTHER_OBSTACLES[record] ?? OTHER_OBSTACLES.foreign!
  const { host, pid, owner, since, token } = holder
  const as = owner === undefined ? '' : ` as ${JSON.stringify(owner)}`
  return `it is held by pid ${pid} on ${host}${as} since ${since.toISOString()}, with token ${token}`
}
