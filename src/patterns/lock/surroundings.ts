import type { Events } from '../../client/events.js'
import type { Lifecycle } from '../../client/lifecycle.js'
import type { Sources } from '../../client/retry.js'

/** What locks need of their instance, which has one client or, for RedLock, several. */
export interface Surroundings extends Sources {
  readonly events: Events
  readonly lifecycle: Lifecycle
  readonly timeoutMs: number
}
