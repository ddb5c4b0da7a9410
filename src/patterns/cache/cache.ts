import { untilAborted } from '../../base/abort.js'
import {
  badArgument,
  optionalBoolean,
  requireFunction,
  requireInteger,
  requireName,
  requireNames,
  requireOptions,
} from '../../base/arguments.js'
import type { Client } from '../../client/client.js'
import { resolveGuard, type Guard } from '../bloom/guard.js'
import type {
  Cache,
  CacheAside,
  CacheDefine,
  CacheMany,
  CacheSettings,
  ClearOptions,
  GuardOfMany,
  InspectOptions,
} from './api.js'
import { Batch, requireKeyCount, requireRows } from './batch.js'
import { registerClasses } from './classes.js'
import { Clearer } from './clearer.js'
import { Codec } from './codec.js'
import { createDefine } from './define.js'
import { targetOf } from './entry.js'
import type { Read } from './filler.js'
import { Inspector } from './inspector.js'
import { LoadRunner, type Loader } from './loaders.js'
import { LocalTier } from './local-tier.js'
import { parsePolicy, parseVersion, type Policy, type ReadOptions } from './policy.js'
import { Reader } from './reader.js'
import { SingleFlight } from './single-flight.js'
import { Store } from './store.js'
import { Tally } from './tally.js'
import { createWriteCalls, parseWhenUnavailable } from './write-calls.js'
import { Writer } from './writer.js'

export const CACHE_SETTINGS = [
  'types',
  'maxLocalBytes',
  'maxOutageLoads',
  'maxQueuedLoads',
  'whenUnavailable',
]

type AnyReadOptions = ReadOptions<never> & { guard?: unknown }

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

function guardOfKey(guard: GuardOfMany | undefined, key: string): Guard | undefined {
  if (guard === undefined) return undefined
  requireFunction('guard.item of cache.many', guard?.item)
  return resolveGuard({ ...guard, item: guard.item(key) })
}

/** Ends the caller's wait when its signal aborts, and tells the loads that it is part of what it was given. */
function answer(read: Read, reading: Promise<unknown>): Promise<unknown> {
  const { target, enclosing } = read
  const answering = target.policy.signal ? untilAborted(reading, target.policy.signal) : reading
  if (enclosing.length === 0) return answering
  return answering.finally(() => {
    for (const load of enclosing) load.noteRead(target, read.source)
  })
}

/** For the parts of Holdfast that are imported on their own and given an instance. */
export const internalsOf = new WeakMap<Cache, { client: Client; writer: Writer }>()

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
  const store = new Store(client, writer)
  const reader = new Reader({ client, store, writer, codec, local, flights, tally: new Tally(client.events) })
  const inspector = new Inspector(client, store, writer, codec)
  const clearer = new Clearer(client, writer, local)
  const { update, invalidate, clear } = createWriteCalls(client, writer, clearer, whenUnavailable)

  function prepare(key: string, policy: Policy, loader: Loader): Read {
    try {
      lifecycle.admit()
      policy.signal?.throwIfAborted()
    } catch (error) {
      loader.skipKey?.()
      throw error
    }
    return {
      target: targetOf(keys, key, policy),
      ticket: ++flights.lastTicket,
      loader,
      enclosing: runner.enclosingLoads(),
      source: undefined,
      isCounted: false,
    }
  }

  function read(key: string, policy: Policy, loader: Loader, guard: Guard | undefined): Promise<unknown> {
    const prepared = prepare(key, policy, loader)
    const reading = reader.read(prepared, guard)
    return answer(prepared, loader.isBatch ? reading.finally(() => loader.skipKey?.()) : reading)
  }

  function refresh(key: string, policy: Policy, loader: Loader): Promise<unknown> {
    const prepared = prepare(key, policy, loader)
    return answer(prepared, lifecycle.track(reader.refresh(prepared)))
  }

  function loaderOf(key: string, load: () => unknown): Loader {
    requireName('key', key)
    requireFunction('load', load)
    return runner.single(load)
  }

  // Not async: this is the hot path, and a second promise around the reader's would cost as much as a local hit.
  function cacheAside(key: string, load: () => unknown, options: AnyReadOptions): Promise<unknown> {
    try {
      const loader = loaderOf(key, load)
      const policy = parsePolicy(keys, options)
      return read(key, policy, loader, options.guard === undefined ? undefined : resolveGuard(options.guard))
    } catch (error) {
      return Promise.reject(error as Error)
    }
  }

  async function many(given: string[], loadMissing: (keys: string[]) => unknown, options: AnyReadOptions) {
    requireKeyCount('keys', given)
    const distinct = requireNames('key', given)
    requireFunction('loadMissing', loadMissing)
    const policy = parsePolicy(keys, options)
    const guards = distinct.map((key) => guardOfKey(options.guard as GuardOfMany | undefined, key))
    lifecycle.admit()
    policy.signal?.throwIfAborted()

    const loadRows = async (missing: string[]) =>
      requireRows<string>('loadMissing', 'key', await loadMissing(missing))
    const batch = new Batch(runner, 'loadMissing', loadRows)
    const values = await Promise.all(
      distinct.map((key, index) => read(key, policy, batch.join(key, key), guards[index])),
    )
    const byKey = new Map(distinct.map((key, index) => [key, values[index]]))
    return given.map((key) => byKey.get(key))
  }

  async function inspect(key: string, options: InspectOptions = {}) {
    requireName('key', key)
    requireOptions('the options of inspect', options, ['version', 'value'])
    const version = options.version === undefined ? undefined : parseVersion(options.version)
    const showsValue = optionalBoolean('value', options.value)
    lifecycle.admit()
    return lifecycle.track(inspector.inspect(key, version, showsValue))
  }

  const define = createDefine(client, runner, {
    read,
    refresh,
    update,
    inspect,
    invalidate: (key, options, name) => invalidate(key, [], options, name),
    clear: (name) => clear(name, { picks: (key) => key === name || key[name.length] === ':' }, name),
  })

  const cache: Cache = {
    define: define as unknown as CacheDefine,
    many: many as CacheMany,
    async refresh<T>(key: string, load: () => unknown, options: ReadOptions<never>) {
      const loader = loaderOf(key, load)
      return (await refresh(key, parsePolicy(keys, options), loader)) as T
    },
    update: (keyOrKeys, write, options) => update(keyOrKeys, write, options),
    invalidate: (keyOrKeys, options) => invalidate(keyOrKeys, [], options),
    invalidateTag: (tags, options) => invalidate([], tags, options),
    inspect,
    async clear(prefix, options: ClearOptions = {}) {
      requireOptions('the options of clear', options, ['all', 'onProgress'])
      const { all, onProgress } = options
      if (onProgress !== undefined) requireFunction('onProgress', onProgress)
      if (optionalBoolean('all', all) !== (prefix === ''))
        throw badArgument('prefix', 'empty with { all: true }, and not empty without', prefix)
      return clear(all ? '' : requireName('prefix', prefix), { onProgress })
    },
  }
  internalsOf.set(cache, { client, writer })
  return { cacheAside, cache }
}
