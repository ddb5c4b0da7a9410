import type { RedisOptions } from 'ioredis'
import { badArgument, optionalBoolean, requireFunction, requireInteger } from '../base/arguments.js'
import { systemClock, type Clock } from '../base/clock.js'
import { parseDuration, type Duration } from '../base/duration.js'
import { systemRandom, type Random } from '../base/random.js'
import type { Events } from './events.js'
import type { Sources } from './retry.js'
import { Turn } from './turn.js'

export type UrlOptions = Omit<RedisOptions, 'keyPrefix'>

export interface ClientOptions {
  /** Starts every key and channel. Default: `'hf:'`. */
  prefix?: string
  /** A lock is the key `lockPrefix + name`. Default: `prefix + 'lock:'`. */
  lockPrefix?: string
  /** How long calls may wait with nothing arriving before Redis counts as unavailable. Default: `'1s'`. */
  timeout?: Duration
  /** How long opening a connection may take. The first calls wait for it. Default: `'5s'`. */
  connectTimeout?: Duration
  /**
   * How many replicas must have a grant, an invalidation or a Bloom add before it counts; `0` for none.
   * With fewer, those writes are `UNAVAILABLE`. Default: all that follow the primary. One that is slow but still
   * acknowledges is waited for up to three times `timeout`.
   */
  replicas?: number
  /**
   * Your word that Redis never loses a write that it acknowledged, so that a restart or a failover ends no epoch.
   * Default: `false`. An engine in this process needs no such word.
   */
  durable?: boolean
  /** Allows `memory://` in a `node:cluster` worker, where each worker has locks and limits of its own. Default: `false`. */
  perProcess?: boolean
  /**
   * ioredis's options for a URL target, or a function that gives them. They are read anew at each dial.
   * @example connect('rediss://cache.internal', { redis: async () => ({ tls: { ca }, password: await token() }) })
   */
  redis?: UrlOptions | (() => UrlOptions | PromiseLike<UrlOptions>)
  /**
   * For a platform that freezes a process once it has answered. It is given each piece of work that outlasts its call.
   * @example connect(url, { waitUntil: after }) // from 'next/server'
   */
  waitUntil?: (work: Promise<void>) => unknown
  /** Default: the system's, which follows fake timers. */
  clock?: Clock
  /** Default: the system's. */
  random?: Random
}

export const CLIENT_OPTIONS = [
  'prefix',
  'lockPrefix',
  'timeout',
  'connectTimeout',
  'replicas',
  'durable',
  'perProcess',
  'redis',
  'waitUntil',
  'clock',
  'random',
]

/** What every part of the client is handed. */
export interface Settings extends Sources {
  readonly events: Events
  readonly turn: Turn
  readonly prefix: string
  readonly lockPrefix: string
  readonly timeoutMs: number
  readonly connectTimeoutMs: number
  readonly replicas: number | undefined
  readonly isDurable: boolean
  readonly isPerProcess: boolean
  readonly redis: ClientOptions['redis']
  readonly waitUntil: ClientOptions['waitUntil']
}

export function resolveSettings(options: ClientOptions, events: Events): Settings {
  const { prefix = 'hf:', timeout = '1s', connectTimeout = '5s', replicas } = options
  if (typeof prefix !== 'string') throw badArgument('prefix', 'a string', prefix)
  const { lockPrefix = `${prefix}lock:` } = options
  if (typeof lockPrefix !== 'string') throw badArgument('lockPrefix', 'a string', lockPrefix)
  const { clock = systemClock, random = systemRandom } = options
  for (const method of ['now', 'monotonic', 'setTimer'] as const) {
    if (typeof clock?.[method] !== 'function') throw badArgument('clock', `an object with ${method}()`, clock)
  }
  for (const method of ['fraction', 'hex'] as const) {
    if (typeof random?.[method] !== 'function')
      throw badArgument('random', `an object with ${method}()`, random)
  }
  if (options.waitUntil !== undefined) requireFunction('waitUntil', options.waitUntil)
  return {
    events,
    turn: new Turn(),
    prefix,
    lockPrefix,
    timeoutMs: parseDuration('timeout', timeout),
    connectTimeoutMs: parseDuration('connectTimeout', connectTimeout),
    replicas: replicas === undefined ? undefined : requireInteger('replicas', replicas, 0),
    isDurable: optionalBoolean('durable', options.durable),
    isPerProcess: optionalBoolean('perProcess', options.perProcess),
    redis: options.redis,
    waitUntil: options.waitUntil,
    clock,
    random,
  }
}
