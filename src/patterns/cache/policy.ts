import {
  badArgument,
  optionalSignal,
  requireFunction,
  requireName,
  requireOptions,
} from '../../base/arguments.js'
import { parseDuration, parseLifetime, type Duration } from '../../base/duration.js'
import type { KeyLayout } from '../../client/keys.js'
import { parseTags, type Tag, type Tags } from './tags.js'

export interface ReadOptions<T = unknown> {
  /**
   * How long a value is kept; `Infinity` for ever. A function of the value may also give `0`, to store nothing. It is
   * called only after a load, and also with `null` and `undefined` unless there is a `nullTtl`. If it throws, the load
   * has failed.
   */
  ttl: Duration | ((value: T) => Duration)
  /** The most that is taken off each ttl at random, as a fraction or a duration. Default: `0.1`. */
  jitter?: Duration
  /** How long `null` and `undefined` are kept; `0` for not at all. Default: the lesser of `ttl` and `'5m'`. */
  nullTtl?: Duration
  /** How long to wait for another caller's load before starting one's own. Default: `'10s'`. */
  wait?: Duration
  /**
   * Names by which `cache.invalidateTag` ends the entry. At most 100. An entry that lacks one of its reader's tags is
   * a miss.
   */
  tags?: Tags
  /**
   * More tags, which are known only from the value. At most 100. It runs on hits too, and also with `null` and
   * `undefined`, so it must depend on the value alone. Redis remembers a tag's write for 10 s, so a tag that no entry
   * carries yet costs a second load if the first took longer. So it does if Redis refuses `INFO`, or if it may evict
   * and has evicted a key, was once a replica or started in the last 10 s.
   */
  tagsOf?: (value: T) => Tags
  /**
   * The shape of the value. Reads with different versions keep entries of their own, and a write ends them all. No
   * version counts as a version too, and `refresh` replaces only its own.
   */
  version?: string | number
  /**
   * A hit this close to expiry, as a fraction of `ttl` or a duration, starts one reload in the background. That is
   * never before half of the entry's life. If the reload fails, the entry stays, and the next try is at least a second
   * later.
   */
  refreshAhead?: Duration
  /**
   * How long after its expiry a value is still served when the loader fails. An invalidated one never is. Redis has
   * the expired value only if it was stored with this option or a longer `ttl`. This and `fallback` also answer for
   * `OVERLOADED`.
   */
  staleIfError?: Duration
  /** How long a caller waits for a load before it takes the value that `staleIfError` keeps. The load goes on. */
  staleAfter?: Duration
  /**
   * Keeps a copy in this process, which may lag behind a write by this long at most. `true` is `'10s'`. A copy never
   * outlives the shared entry, and is dropped on reconnection.
   */
  local?: boolean | Duration
  /** Ends this caller's wait. A load that others share goes on. */
  signal?: AbortSignal
}

/** A part of a ttl: a fraction if below 1, and otherwise milliseconds. */
type Share = number

/** The options of a read, checked. */
export interface Policy {
  /** Of the defined function. */
  readonly name: string | undefined
  /** `Infinity` if `ttlOf` decides. */
  readonly ttlMs: number
  readonly ttlOf: ((value: never) => unknown) | undefined
  readonly nullTtlMs: number
  /** It was given, so `ttlOf` is not asked about `null`. */
  readonly hasNullTtl: boolean
  readonly jitter: Share
  readonly waitMs: number
  readonly tags: readonly Tag[]
  readonly tagsOf: ((value: never) => unknown) | undefined
  readonly staleAfterMs: number | undefined
  readonly version: string | undefined
  /** These three are zero when off. */
  readonly refreshAhead: Share
  readonly staleMs: number
  readonly localMs: number
  readonly signal: AbortSignal | undefined
  /** A value, or a function that gives one. */
  readonly fallback: unknown
}

export const READ_OPTIONS = [
  'ttl',
  'jitter',
  'nullTtl',
  'wait',
  'tags',
  'tagsOf',
  'version',
  'guard',
  'refreshAhead',
  'staleIfError',
  'staleAfter',
  'fallback',
  'local',
  'signal',
]
const DEFAULT_JITTER = 0.1
const LONGEST_DEFAULT_NULL_TTL_MS = 300_000
const DEFAULT_WAIT_MS = 10_000
const DEFAULT_LOCAL_MS = 10_000
const NO_TAGS: readonly Tag[] = []
const OR_INFINITY = { infinite: true }

function parseShare(name: string, value: Duration, ttlMs: number): Share {
  if (typeof value === 'number' && value >= 0 && value < 1) return value
  const ms = parseLifetime(name, value, { zero: true })
  if (ms >= ttlMs) throw badArgument(name, 'a fraction below 1, or a duration shorter than ttl', value)
  return ms
}

/** In ms. A duration that a computed ttl is too short for counts as half of that. */
export function shareOf(share: Share, ttlMs: number): number {
  if (ttlMs === Infinity) return 0
  if (share < 1) return share * ttlMs
  return share < ttlMs ? share : ttlMs / 2
}

/** How long to keep a value that was just loaded. */
export function ttlOfValue({ ttlMs, ttlOf, nullTtlMs, hasNullTtl }: Policy, value: unknown): number {
  const isNull = value === null || value === undefined
  const longestMs = isNull ? nullTtlMs : ttlMs
  if (ttlOf === undefined || (isNull && hasNullTtl)) return longestMs
  const ttl = ttlOf(value as never)
  // What is left of a lifetime may be any number, so a small or negative one is no mistake here.
  if (typeof ttl === 'number' && ttl < 1) return 0
  return Math.min(longestMs, parseDuration('what ttl returns', ttl, { zero: true, infinite: true }))
}

function parseStaleAfter({ staleAfter, staleIfError }: ReadOptions<never>): number {
  if (staleIfError === undefined)
    throw badArgument('staleIfError', 'given with staleAfter, to say how old a value may be', staleIfError)
  return parseDuration('staleAfter', staleAfter, { zero: true })
}

export function parseVersion(version: unknown): string {
  if (Number.isFinite(version)) return String(version)
  if (typeof version === 'string') return requireName('version', version)
  throw badArgument('version', 'a string or a number', version)
}

function parseLocal(local: boolean | Duration): number {
  return local === true ? DEFAULT_LOCAL_MS : parseLifetime('local', local)
}

export function parsePolicy(keys: KeyLayout, options: ReadOptions<never> & { fallback?: unknown }): Policy {
  requireOptions('the options of a cache read', options, READ_OPTIONS, "a ttl, such as { ttl: '10m' }")
  const { ttl, jitter, nullTtl, wait, tags, tagsOf, version, refreshAhead, staleIfError, local, fallback } =
    options
  const ttlOf = typeof ttl === 'function' ? ttl : undefined
  const ttlMs = ttlOf ? Infinity : parseLifetime('ttl', ttl, OR_INFINITY)
  const ahead = refreshAhead === undefined ? 0 : parseShare('refreshAhead', refreshAhead, ttlMs)
  if (tagsOf !== undefined) requireFunction('tagsOf', tagsOf)
  return {
    name: undefined,
    ttlMs,
    ttlOf,
    hasNullTtl: nullTtl !== undefined,
    nullTtlMs:
      nullTtl === undefined
        ? Math.min(ttlMs, LONGEST_DEFAULT_NULL_TTL_MS)
        : parseLifetime('nullTtl', nullTtl, { zero: true, infinite: true }),
    jitter: jitter === undefined ? DEFAULT_JITTER : parseShare('jitter', jitter, ttlMs),
    waitMs: wait === undefined ? DEFAULT_WAIT_MS : parseDuration('wait', wait, OR_INFINITY),
    tags: tags === undefined ? NO_TAGS : parseTags(keys, 'tags', tags),
    tagsOf,
    staleAfterMs: options.staleAfter === undefined ? undefined : parseStaleAfter(options),
    version: version === undefined ? undefined : parseVersion(version),
    refreshAhead: ttl === Infinity ? 0 : ahead,
    staleMs: staleIfError === undefined ? 0 : parseLifetime('staleIfError', staleIfError),
    localMs: local === undefined || local === false ? 0 : parseLocal(local),
    signal: optionalSignal('signal', options.signal),
    fallback,
  }
}
