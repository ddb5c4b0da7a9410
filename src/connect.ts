import { requireOptions } from './base/arguments.js'
import { Client } from './client/client.js'
import { Events } from './client/events.js'
import { instanceOf, type Instance } from './client/instance.js'
import { CLIENT_OPTIONS, resolveSettings, type ClientOptions, type Settings } from './client/settings.js'
import { originOf, type Target } from './client/target.js'
import { embeddedOrigin, isMemoryUrl } from './embedded.js'
import { createBloom, type BloomFactory } from './patterns/bloom/bloom.js'
import type { Cache, CacheAside, CacheSettings } from './patterns/cache/api.js'
import { CACHE_SETTINGS, createCache, resolveCacheSettings } from './patterns/cache/cache.js'
import { createLimiter } from './patterns/limiter/limiter.js'
import type { LimiterFactory } from './patterns/limiter/types.js'
import { createLock } from './patterns/lock/index.js'
import type { Lock } from './patterns/lock/types.js'
import { createOnce } from './patterns/once/once.js'
import type { Once } from './patterns/once/public.js'

export interface ConnectOptions extends ClientOptions, CacheSettings {}

export interface Holdfast extends Instance {
  cacheAside: CacheAside
  cache: Cache
  lock: Lock
  once: Once
  limiter: LimiterFactory
  bloom: BloomFactory
}

export function openClient(target: Target | undefined, settings: Settings): Client {
  return new Client(
    isMemoryUrl(target) ? embeddedOrigin(target, settings) : originOf(target, settings.redis),
    settings,
  )
}

/**
 * Connects to Redis, or to the bundled engine. Returns at once. A missing target throws, so an environment variable
 * can be passed as it is.
 * @example
 * const { cacheAside, cache, lock, limiter, bloom, close } = connect('redis://cache.internal:6379')
 */
export function connect(target: Target | undefined, options: ConnectOptions = {}): Holdfast {
  requireOptions('the options of connect', options, [...CLIENT_OPTIONS, ...CACHE_SETTINGS])
  const cacheSettings = resolveCacheSettings(options)
  const client = openClient(target, resolveSettings(options, new Events()))
  const lock = createLock(client)
  return {
    ...instanceOf(client.events, {
      ready: () => client.ready(),
      close: (closeOptions) => client.lifecycle.close(closeOptions),
    }),
    ...createCache(client, cacheSettings),
    lock,
    once: createOnce(client, lock, cacheSettings.codec),
    limiter: createLimiter(client),
    bloom: createBloom(client),
  }
}
