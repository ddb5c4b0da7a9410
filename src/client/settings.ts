import { badArgument, requireInteger } from '../base/arguments.js'
import { systemClock, type Clock } from '../base/clock.js'
import { parseDuration, type Duration } from '../base/duration.js'
import { systemRandom, type Random } from '../base/random.js'
import type { Events } from './events.js'
import type { Sources } from './retry.js'

export interface ClientOptions {
  /** Starts every key and channel. Default: `'hf:'`. */
  prefix?: string
  /** A lock is the key `lockPrefix + name`. Default: `prefix + 'lock:'`. */
  lockPrefix?: string
  /** How long a command may take before Redis counts as unavailable. Default: `'1s'`. */
  timeout?: Duration
  /** How long opening a connection may take. The first calls wait for it. Default: `'5s'`. */
  connectTimeout?: Duration
  /**
   * How many replicas must have a grant, an invalidation or a Bloom add before it counts; `0` for none.
   * Default: one where the primary has replicas.
   */
  replicas?: number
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
  'clock',
  'random',
]

/** What every part of the client is handed. */
export interface Settings extends Sources {
  readonly events: Events
  readonly prefix: string
  readonly lockPrefix: string
  readonly timeoutMs: number
  readonly connectTimeoutMs: number
  readonly replicas: number | undefined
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
  return {
    events,
    prefix,
    lockPrefix,
    timeoutMs: parseDuration('timeout', timeout),
    connectTimeoutMs: parseDuration('connectTimeout', connectTimeout),
    replicas: replicas === undefined ? undefined : requireInteger('replicas', replicas, 0),
    clock,
    random,
  }
}
