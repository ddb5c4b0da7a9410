import type { Random } from '../../base/random.js'
import type { Database } from '../keyspace/database.js'
import type { Memory } from '../keyspace/memory.js'
import type { Protocol, Reply } from '../resp/reply.js'
import type { KeyWait } from '../session/blocking.js'
import type { Settings } from '../settings/settings.js'

/** All that a data command can touch. It may be destructured. */
export interface Context {
  readonly db: Database
  /** Milliseconds since the Unix epoch, frozen for the command, or for the whole transaction or script. */
  readonly now: number
  readonly random: Random
  readonly settings: Settings
  readonly memory: Pick<
    Memory,
    'heapRoom' | 'requireRoom' | 'requireRoomForItems' | 'requireRoomToList' | 'requireRoomToStore'
  >
  readonly protocol: Protocol
  /** `proto-max-bulk-len`, within what V8 allows. */
  readonly longestBulk: number
  /** False inside a transaction or a script, and for commands from the log or the primary. */
  readonly canBlock: boolean
  readonly isScript: boolean
  /** Whether the command comes from the log or the primary, which have applied their own limits. */
  readonly isReplaying: boolean
  readonly isCluster: boolean
  /** Whether there is a log or a replica, so that a command can spare itself building an effect. */
  readonly isPropagating: boolean
  /** Sends this to the log and the replicas in place of the running command, which would not repeat exactly. */
  readonly propagate: (argv: readonly string[], targets?: number) => void
  readonly propagateAs: (...argv: string[]) => void
  /** Whether the user may have this request read keys that it does not name. */
  mayReadAnyKey(argv: readonly string[]): boolean
  /** Waits for one of some keys. Where a command cannot block, it times out at once. */
  readonly block: (wait: KeyWait) => Reply
}
