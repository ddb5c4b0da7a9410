import {
  badArgument,
  optionalSignal,
  requireName,
  requireNames,
  requireOptions,
} from '../../base/arguments.js'
import { parseDuration, parseLifetime, type Duration } from '../../base/duration.js'

export interface ReadOptions {
  /** How long a value is kept; `Infinity` for ever. */
  ttl: Duration
  /** The most that is taken off each ttl at random, as a fraction or a duration. Default: `0.1`. */
  jitter?: Duration
  /** How long `null` and `undefined` are kept; `0` for not at all. Default: the lesser of `ttl` and `'5m'`. */
  nullTtl?: Duration
  /** How long to wait for another caller's load before starting one's own. Default: `'10s'`. */
  wait?: Duration
  /** Names by which `cache.invalidateTag` ends the entry. At most 100. */
  tags?: string | readonly string[]
  /** The shape of the value. Reads with different versions keep entries of their own, and a write ends them all. */
  version?: string | number
  /** A hit this close to expiry, as a fraction of `ttl` or a duration, starts one reload in the background. */
  refreshAhead?: Duration
  /** How long after its expiry a value is still served when the loader fails. An invalidated one never is. */
  staleIfError?: Duration
  /** Keeps a copy in this process, which may lag behind a write by this long at most. `true` is `'10s'`. */
  local?: boolean | Duration
  /** Ends this caller's wait. A load that others share goes on. */
  signal?: AbortSignal
}

/** The options of a read, checked. */
export interface Policy {
  readonly ttlMs: number
  readonly nullTtlMs: number
  /** A fraction. */
  readonly jitter: number
  readonly waitMs: number
  readonly tags: readonly string[]
  readonly version: string | undefined
  /** These three are zero when off. */
  readonly refreshAheadMs: number
  readonly staleMs: number
  readonly localMs: number
  readonly signal: AbortSignal | undefined
  /** A value, or a function that gives one. */
  readonly fallback: unknown
}

const OPTIONS = [
  'ttl',
  'jitter',
  'nullTtl',
  'wait',
  'tags',
  'version',
  'guard',
  'refreshAhead',
  'staleIfError',
  'fallback',
  'local',
  'signal',
]
const DEFAULT_JITTER = 0.1
const LONGEST_DEFAULT_NULL_TTL_MS = 300_000
const DEFAULT_WAIT_MS = 10_000
const DEFAULT_LOCAL_MS = 10_000
/** Each is read on every hit. */
const MOST_TAGS = 100
const NO_TAGS: readonly string[] = []
const OR_INFINITY = { infinite: true }

/** A part of the ttl, given as a fraction or as a duration. */
function parseShare(name: string, value: Duration, ttlMs: number): number {
  if (typeof value === 'number' && value >= 0 && value < 1) return value
  const share = parseLifetime(name, value, { zero: true }) / ttlMs
  if (share >= 1) throw badArgument(name, 'a fraction below 1, or a duration shorter than ttl', value)
  return share
}

function parseTags(tags: unknown): readonly string[] {
  const names = requireNames('tags', tags)
  if (names.length > MOST_TAGS) throw badArgument('the number of tags', `at most ${MOST_TAGS}`, names.length)
  return names
}

function parseVersion(version: unknown): string {
  if (Number.isFinite(version)) return String(version)
  if (typeof version === 'string') return requireName('version', version)
  throw badArgument('version', 'a string or a number', version)
}

function parseLocal(local: boolean | Duration): number {
  return local === true ? DEFAULT_LOCAL_MS : parseLifetime('local', local)
}

export function parsePolicy(options: ReadOptions & { fallback?: unknown }): Policy {
  if (options === undefined)
    throw badArgument('options', "an object with a ttl, such as { ttl: '10m' }", options)
  requireOptions('the options of a cache read', options, OPTIONS)
  const { jitter, nullTtl, wait, tags, version, refreshAhead, staleIfError, local, fallback } = options
  const ttlMs = parseLifetime('ttl', options.ttl, OR_INFINITY)
  const aheadShare = refreshAhead === undefined ? 0 : parseShare('refreshAhead', refreshAhead, ttlMs)
  return {
    ttlMs,
    nullTtlMs:
      nullTtl === undefined
        ? Math.min(ttlMs, LONGEST_DEFAULT_NULL_TTL_MS)
        : parseLifetime('nullTtl', nullTtl, { zero: true, infinite: true }),
    jitter: jitter === undefined ? DEFAULT_JITTER : parseShare('jitter', jitter, ttlMs),
    waitMs: wait === undefined ? DEFAULT_WAIT_MS : parseDuration('wait', wait, OR_INFINITY),
    tags: tags === undefined ? NO_TAGS : parseTags(tags),
    version: version === undefined ? undefined : parseVersion(version),
    refreshAheadMs: ttlMs === Infinity ? 0 : aheadShare * ttlMs,
    staleMs: staleIfError === undefined ? 0 : parseLifetime('staleIfError', staleIfError),
    localMs: local === undefined || local === false ? 0 : parseLocal(local),
    signal: optionalSignal('signal', options.signal),
    fallback,
  }
}
