import type { Events } from '../../client/events.js'
import type { Lifecycle } from '../../client/lifecycle.js'
import type { Sources } from '../../client/retry.js'
import type { Arbiter } from './arbiter.js'
import type { WaitingRoom } from './waiting-room.js'

/** What locks need of their instance, which has one client or, for RedLock, several. */
export interface Surroundings extends Sources {
  readonly events: Events
  readonly lifecycle: Lifecycle
  readonly timeoutMs: number
}

/** What all the lock calls of one instance share. */
export interface Desk extends Surroundings {
  readonly arbiter: Arbiter
  /** By name, for the locks that have waiters here. */
  readonly rooms: Map<string, WaitingRoom>
}
