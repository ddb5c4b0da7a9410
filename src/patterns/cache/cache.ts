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
import { entryKeyOf, tagKeyOf, targetOf } from './entry.js'
import type { Read } from './filler.js'
import { BatchLoader, LoadRunner } from './loaders.js'
import { LocalTier } from './local-tier.js'
import { parsePolicy, type ReadOptions } from './policy.js'
import { Reader } from './reader.js'
import { SingleFlight } from './single-flight.js'
import { Store } from './store.js'
import { Writer } from './writer.js'

export const CACHE_SETTINGS = [
  'types',
  'maxLocalBytes',
  'maxOutageLoads',
  'maxQueuedLoads',
  'whenUnavailable',
]

/** Each miss holds a lease of its own, which is renewed while the loader runs. */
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

/** Ends the caller's wait when its signal aborts, and tells the loads that it is part of what it was given. */
function answer<T>(reads: readonly Read[], signal: AbortSignal | undefined, reading: Promise<T>): Promise<T> {
  const answering = signal ? untilAborted(reading, signal) : reading
  if (!reads[0]?.enclosing.length) return answering
  return answering.finally(() => {
    for (const { target, source, enclosing } of reads)
      for (const load of enclosing) load.noteRead(target, source)
  })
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
  const local = new LocalTier(client, maxLocalBytes)
  const runner = new LoadRunner(client, maxOutageLoads, maxQueuedLoads)
  const writer = new Writer(client, local)
  const flights = new SingleFlight(clock, lifecycle.ended)
  const reader = new Reader({ client, store: new Store(client, writer), writer, codec, local, flights })

  const entryKeys = (given: unknown) => requireNames('key', given).map((key) => entryKeyOf(keys, key))
  const tagKeys = (given: unknown) => requireNames('tag', given).map((tag) => tagKeyOf(keys, tag))

  function written(keyOrKeys: unknown, options: { tags?: unknown }): string[] {
    return [...entryKeys(keyOrKeys), ...tagKeys(options.tags ?? [])]
  }

  function prepare(key: string, load: () => unknown, options: ReadOptions): Read {
    requireName('key', key)
    requireFunction('load', load)
    const policy = parsePolicy(options)
    lifecycle.admit()
    policy.signal?.throwIfAborted()
    const target = targetOf(keys, key, policy)
    return { target, loader: runner.single(load), enclosing: runner.enclosingLoads(), source: undefined }
  }

  // Not async: this is the hot path, and a second promise around the reader's would cost as much as a local hit.
  function cacheAside(key: string, load: () => unknown, options: AnyReadOptions): Promise<unknown> {
    try {
      const read = prepare(key, load, options)
      const guard = options.guard === undefined ? undefined : resolveGuard(options.guard)
      return answer([read], options.signal, reader.read(read, guard))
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
    policy.signal?.throwIfAborted()

    const loader = new BatchLoader(runner, distinct, loadMissing)
    const enclosing = runner.enclosingLoads()
    const reads = distinct.map((key) => ({
      target: targetOf(keys, key, policy),
      loader,
      enclosing,
      source: undefined,
    }))
    const readOne = (read: Read, index: number) =>
      reader.read(read, guards[index]).finally(() => loader.skipKey(read.target.key))
    const values = await answer(reads, policy.signal, Promise.all(reads.map(readOne)))
    const byKey = new Map(distinct.map((key, index) => [key, values[index]]))
    return given.map((key) => byKey.get(key))
  }

  async function invalidate(redisKeys: () => string[], options: InvalidateOptions = {}): Promise<void> {
    const ended = redisKeys()
    requireOptions('the options of invalidate', options, ['delay'])
    const delayMs = parseDelay(options)
    // The write that it stands for has happened, so it is taken while `close` drains too.
    lifecycle.ended.throwIfAborted()
    await lifecycle.track(writer.invalidate(ended, delayMs))
  }

  const cache: Cache = {
    many: many as CacheMany,
    async refresh<T>(key: string, load: () => unknown, options: ReadOptions) {
      const read = prepare(key, load, options)
      return (await answer([read], options.signal, lifecycle.track(reader.refresh(read)))) as T
    },
    async update(keyOrKeys, write, options = {}) {
      requireOptions('the options of update', options, ['delay', 'tags', 'whenUnavailable'])
      const marked = written(keyOrKeys, options)
      requireFunction('write', write)
      const choice = parseWhenUnavailable(options.whenUnavailable ?? whenUnavailable)
      const delayMs = parseDelay(options)
      lifecycle.admit()
      const run = (touch: (keys: string[]) => Promise<void>) =>
        write({
          async touch(more, moreOptions = {}) {
            requireOptions('the options of touch', moreOptions, ['tags'])
            await touch(written(more, moreOptions))
          },
        })
      return writer.update(marked, run, { delayMs, writesWhenUnavailable: choice === 'write' })
    },
    invalidate: (keyOrKeys, options) => invalidate(() => entryKeys(keyOrKeys), options),
    invalidateTag: (tagOrTags, options) => invalidate(() => tagKeys(tagOrTags), options),
  }
  return { cacheAside, cache }
}
