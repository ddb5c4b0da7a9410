import { hostname } from 'node:os'
import { HoldfastError } from '../../base/errors.js'
import type { LockTerms, Mode } from './options.js'
import type { LockHolder } from './types.js'

const thisProcess = `${process.pid} ${encodeURIComponent(hostname()) || 'unknown'}`

export const kindOf = (mode: Mode): LockHolder['mode'] => (typeof mode === 'number' ? 'permit' : mode)

/** How Redis knows a request, as a waiter and as a holder: `<id> <mode> <pid> <host> <owner>`. */
export function requestText(id: string, { mode, owner }: LockTerms): string {
  const quotedOwner = owner === undefined ? '' : JSON.stringify(owner)
  return `${id} ${typeof mode === 'number' ? `permit${mode}` : mode} ${thisProcess} ${quotedOwner}`
}

const RECORD = /^(\d+) (\d+) \S+ (\S+) (\d+) (\S+) (.*)$/s

/** Reads `<token> <since, in microseconds> <request>`. */
export function parseHolder(record: string): LockHolder | undefined {
  const [, token, since, mode, pid, host, owner] = RECORD.exec(record) ?? []
  if (host === undefined) return undefined
  return {
    mode: mode === 'exclusive' || mode === 'read' ? mode : 'permit',
    host: decodeURIComponent(host),
    pid: Number(pid),
    ...(owner ? { owner: JSON.parse(owner) as string } : {}),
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

export function upgradeRefused(name: string): HoldfastError {
  const reason = 'is shared by this owner, who would wait for itself to take it in another mode'
  return new HoldfastError('DEADLOCK', `The lock ${JSON.stringify(name)} ${reason}. Release it first`)
}
