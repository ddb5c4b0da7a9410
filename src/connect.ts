import { requireOptions } from './base/arguments.js'
import { Client } from './client/client.js'
import { Events } from './client/events.js'
import { instanceOf, type Instance } from './client/instance.js'
import { CLIENT_OPTIONS, resolveSettings, type ClientOptions, type Settings } from './client/settings.js'
import { originOf, type Target } from './client/target.js'
import { createLimiter } from './patterns/limiter/limiter.js'
import type { LimiterFactory } from './patterns/limiter/types.js'

export type ConnectOptions = ClientOptions

export interface Holdfast extends Instance {
  limiter: LimiterFactory
}

function openClient(target: Target, settings: Settings): Client {
  return new Client(originOf(target), settings)
}

/**
 * Connects to Redis, or to the bundled engine. Returns at once.
 * @example
 * const { cacheAside, cache, lock, limiter, bloom, close } = connect('redis://cache.internal:6379')
 */
export function connect(target: Target, options: ConnectOptions = {}): Holdfast {
  requireOptions('the options of connect', options, CLIENT_OPTIONS)
  const client = openClient(target, resolveSettings(options, new Events()))
  return {
    ...instanceOf(client.events, {
      ready: () => client.ready(),
      close: (closeOptions) => client.lifecycle.close(closeOptions),
    }),
    limiter: createLimiter(client),
  }
}
