import type { Duration } from '../../base/duration.js'
import type { Client } from '../../client/client.js'
import { instanceOf, type Instance } from '../../client/instance.js'
import { Lifecycle } from '../../client/lifecycle.js'
import type { ClientOptions, Settings } from '../../client/settings.js'
import { Locker } from '../lock/locker.js'
import type { ExclusiveLock } from '../lock/types.js'
import { QuorumBackend } from './quorum-backend.js'

export interface RedlockOptions extends ClientOptions {
  /**
   * The longest `ttl` that any client of these nodes uses, and the cap on the default one. A node that started more
   * recently may have forgotten a lock, so its vote counts only when all nodes grant. Default: `'30s'`.
   */
  maxTtl?: Duration
}

/** A lock across independent servers. */
export interface Redlock extends ExclusiveLock, Instance {}

export function createRedlock(clients: readonly Client[], settings: Settings, maxTtlMs: number): Redlock {
  const { clock, random, events, timeoutMs } = settings
  const lifecycle = new Lifecycle(settings, () => {
    for (const client of clients) void client.lifecycle.close({ timeout: 0 })
  })
  const deps = { clock, random, events, timeoutMs, lifecycle }
  const quorum = new QuorumBackend(deps, clients, maxTtlMs)
  return {
    ...new Locker(deps, quorum, maxTtlMs).exclusiveCalls(),
    ...instanceOf(events, {
      async ready() {
        lifecycle.admit()
        await quorum.ready()
      },
      close: (options) => lifecycle.close(options),
    }),
  }
}
