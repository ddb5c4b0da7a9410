import {
  badArgument,
  optionalSignal,
  requireName,
  requireNames,
  requireOptions,
} from '../../base/arguments.js'
import { parseDuration, parseLifetime } from '../../base/duration.js'
import type { LockOptions } from './types.js'

export const DEFAULT_TTL_MS = 30_000
export const DEFAULT_WAIT_MS = 60_000
/** The allowance for clock drift would leave next to nothing of a shorter lease. */
const SHORTEST_TTL_MS = 10

const OPTIONS = ['ttl', 'wait', 'maxHold', 'owner', 'signal']
const ZERO_OR_INFINITE = { zero: true, infinite: true }
const INFINITE = { infinite: true }

/** A number is a semaphore with that many permits. */
export type Mode = 'exclusive' | 'read' | number

/** The options of a call, checked and with their defaults. */
export interface LockTerms {
  readonly mode: Mode
  readonly ttlMs: number
  readonly owner: string | undefined
  readonly waitMs: number
  readonly maxHoldMs: number | undefined
  readonly signal: AbortSignal | undefined
}

/** How long a call waits, and what ends its wait sooner. */
export interface WaitOptions {
  readonly startedAt: number
  readonly deadline: number
  readonly signal: AbortSignal | undefined
  /** Absent for a call made by running work, which `close` lets finish. */
  readonly closing: AbortSignal | undefined
}

export function parseNames(names: unknown): string[] {
  if (!Array.isArray(names)) return [requireName('name', names)]
  if (names.length === 0) throw badArgument('names', 'at least one name', names)
  return requireNames('name', names)
}

export function parseTtl(name: string, value: unknown): number {
  const ttlMs = parseLifetime(name, value)
  if (ttlMs < SHORTEST_TTL_MS) throw badArgument(name, `at least ${SHORTEST_TTL_MS} ms`, value)
  return ttlMs
}

export function parseTerms(
  mode: Mode,
  options: LockOptions,
  defaultWaitMs: number,
  maxTtlMs: number,
): LockTerms {
  requireOptions('the options of a lock', options, OPTIONS)
  const { ttl, wait, maxHold, owner, signal } = options
  const ttlMs = ttl === undefined ? Math.min(DEFAULT_TTL_MS, maxTtlMs) : parseTtl('ttl', ttl)
  if (ttlMs > maxTtlMs) throw badArgument('ttl', `at most maxTtl, which is ${maxTtlMs} ms`, ttl)
  return {
    mode,
    ttlMs,
    waitMs: wait === undefined ? defaultWaitMs : parseDuration('wait', wait, ZERO_OR_INFINITE),
    maxHoldMs: maxHold === undefined ? undefined : parseDuration('maxHold', maxHold, INFINITE),
    owner: owner === undefined ? undefined : requireName('owner', owner),
    signal: optionalSignal('signal', signal),
  }
}
