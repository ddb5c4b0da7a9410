import { untilAborted } from '../../base/abort.js'
import {
  badArgument,
  requireFunction,
  requireInteger,
  requireName,
  requireNames,
  requireOneOf,
  requireOptions,
} from '../../base/arguments.js'
import { parseDuration } from '../../base/duration.js'
import type { Client } from '../../client/client.js'
import { resolveGuard, type Guard } from '../bloom/guard.js'
import type { Cache, CacheAside, CacheMany, CacheSettings, GuardOfMany, InvalidateOptions } from './api.js'
import { registerClasses } from './classes.js'
import { Codec } from './codec.js'
import { Flights } from './flights.js'
import { InvalidationQueue } from './invalidation-queue.js'
import { LoadGate } from './load-gate.js'
import { BatchLoader, LoadRunner, SingleLoader } from './loaders.js'
import { LocalTier } from './local-tier.js'
import { parsePolicy, type ReadOptions } from './policy.js'
import { Reader } from './reader.js'
import { entryKey, tagKey } from './state.js'
import { Store } from './store.js'
import { Writer } from './writer.js'

export const CACHE_SETTINGS = [
  'types',
  'maxLocalBytes',
  'maxOutageLoads',
  'maxQueuedLoads',
  'whenUnavailable',
]

/** Each miss takes a lease of its own, and all must be answered within `timeout`. */
const MOST_KEYS_AT_ONCE = 5000

type AnyReadOptions = ReadOptions & { guard?: unknown }

/** Apart from `createCache`, so that a wrong setting is refused before any connection is opened. */
export function resolveCacheSettings(settings: CacheSettings) {
  return {
    codec: new Codec(registerClasses(settings.types)),
    maxLocalBytes: requireInteger('maxLocalBytes', settings.maxLocalBytes ?? 32 * 2 ** 20),
    maxOutageLoads: requireInteger('maxOutageLoads', settings.maxOutageLoads ?? 32),
    maxQueuedLoads: requireInteger('maxQueuedLoads', settings.maxQueuedLoads ?? 1024, 0),
    whenUnavailable: parseWhenUnavailable(settings.whenUnavailable ?? 'reject'),
  }
}

function parseWhenUnavailable(choice: unknown) {
  return requireOneOf('whenUnavailable', choice, ['reject', 'write'])
}

function parseDelay({ delay = '1s' }: InvalidateOptions): number {
  return parseDuration('delay', delay, { zero: true })
}

function guardOfKey(guard: GuardOfMany | undefined, key: string): Guard | undefined {
  if (guard === undefined) return undefined
  requireFunction('guard.item of cache.many', guard?.item)
  return resolveGuard({ ...guard, item: guard.item(key) })
}

function unlessAborted<T>(signal: AbortSignal | undefined, start: () => Promise<T>): Promise<T> {
  signal?.throwIfAborted()
  return signal ? untilAborted(start(), signal) : start()
}

export function createCache(
  client: Client,
  {
    codec,
    maxLocalBytes,
    maxOutageLoads,
    maxQueuedLoads,
    whenUnavailable,
  }: ReturnType<typeof resolveCacheSettings>,
): { cacheAside: CacheAside; cache: Cache } {
  const { clock, keys, lifecycle } = client
  const queue = new InvalidationQueue(client)
  const local = new LocalTier(client, maxLocalBytes)
  const runner = new LoadRunner(client, new LoadGate(clock, lifecycle.ended, maxOutageLoads, maxQueuedLoads))
  const store = new Store(client, queue)
  const reader = new Reader(
    { client, store, codec, local, flights: new Flights(clock, lifecycle.ended) },
    runner,
  )
  const writer = new Writer(client, queue, local)

  const entryKeys = (given: unknown) => requireNames('key', given).map((key) => entryKey(keys, key))
  const tagKeys = (given: unknown) => requireNames('tag', given).map((tag) => tagKey(keys, tag))

  function prepare(key: string, load: () => unknown, options: ReadOptions) {
    requireName('key', key)
    requireFunction('load', load)
    const policy = parsePolicy(options)
    lifecycle.admit()
    return { key, policy, loader: new SingleLoader(runner, load) }
  }

  // Not async: this is the hot path, and a second promise around the reader's would cost as much as a local hit.
  function cacheAside(key: string, load: () => unknown, options: AnyReadOptions): Promise<unknown> {
    try {
      const read = prepare(key, load, options)
      const guard = options.guard === undefined ? undefined : resolveGuard(options.guard)
      return unlessAborted(read.policy.signal, () => reader.read(read, guard))
    } catch (error) {
      return Promise.reject(error as Error)
    }
  }

  async function many(given: string[], loadMissing: (keys: string[]) => unknown, options: AnyReadOptions) {
    if (!Array.isArray(given)) throw badArgument('keys', 'an array of keys', given)
    if (given.length > MOST_KEYS_AT_ONCE)
      throw badArgument('the number of keys', `at most ${MOST_KEYS_AT_ONCE}`, given.length)
    const distinct = requireNames('key', given)
    requireFunction('loadMissing', loadMissing)
    const policy = parsePolicy(options)
    const guards = distinct.map((key) => guardOfKey(options.guard as GuardOfMany | undefined, key))
    lifecycle.admit()

    const loader = new BatchLoader(runner, distinct, loadMissing)
    const readOne = (key: string, index: number) =>
      reader.read({ key, policy, loader }, guards[index]).finally(() => loader.standAside(key))
    const values = await unlessAborted(policy.signal, () => Promise.all(distinct.map(readOne)))
    const byKey = new Map(distinct.map((key, index) => [key, values[index]]))
    return given.map((key) => byKey.get(key))
  }

  async function invalidate(redisKeys: () => string[], options: InvalidateOptions = {}): Promise<void> {
    const ended = redisKeys()
    requireOptions('the options of invalidate', options, ['delay'])
    const delayMs = parseDelay(options)
    lifecycle.admit()
    await lifecycle.track(writer.invalidate(ended, delayMs))
  }

  const cache: Cache = {
    many: many as CacheMany,
    async refresh<T>(key: string, load: () => unknown, options: ReadOptions) {
      const read = prepare(key, load, options)
      return (await unlessAborted(read.policy.signal, () => lifecycle.track(reader.refresh(read)))) as T
    },
    async update(keyOrKeys, write, options = {}) {
      requireOptions('the options of update', options, ['delay', 'tags', 'whenUnavailable'])
      const written = [...entryKeys(keyOrKeys), ...tagKeys(options.tags ?? [])]
      requireFunction('write', write)
      const choice = parseWhenUnavailable(options.whenUnavailable ?? whenUnavailable)
      const terms = { delayMs: parseDelay(options), writesWhenUnavailable: choice === 'write' }
      lifecycle.admit()
      return writer.update(
        written,
        (touch) => write({ touch: async (more) => touch(entryKeys(more)) }),
        terms,
      )
    },
    invalidate: (keyOrKeys, options) => invalidate(() => entryKeys(keyOrKeys), options),
    invalidateTag: (tagOrTags, options) => invalidate(() => tagKeys(tagOrTags), options),
  }
  return { cacheAside, cache }
}
