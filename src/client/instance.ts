import { requireFunction, requireOneOf } from '../base/arguments.js'
import type { EventName, Events, Listener, Stats } from './events.js'
import type { CloseOptions } from './lifecycle.js'

/** What `connect` and `connectRedlock` give beside their patterns. Each call works detached. */
export interface Instance extends AsyncDisposable {
  /** Resolves once Redis answers. Optional: calls wait for the first connection by themselves. */
  ready: () => Promise<void>
  /**
   * Refuses new calls, ends waiters, lets running work finish and release, then disconnects.
   * @example process.once('SIGTERM', () => holdfast.close({ timeout: '20s' }))
   */
  close: (options?: CloseOptions) => Promise<void>
  /** @example const { count: hits } = stats()['cache:hit'] */
  stats: () => Stats
  /**
   * Returns a function that stops listening.
   * @example on('outage', ({ server, error }) => log.warn(server, error.message))
   */
  on: <Name extends EventName>(event: Name, listener: Listener<Name>) => () => void
}

export function instanceOf(events: Events, calls: Pick<Instance, 'ready' | 'close'>): Instance {
  return {
    ...calls,
    stats: () => events.stats(),
    on(event, listener) {
      requireOneOf('event', event, events.names)
      requireFunction('listener', listener)
      return events.on(event, listener)
    },
    [Symbol.asyncDispose]: () => calls.close(),
  }
}
