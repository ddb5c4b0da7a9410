import type { Effects } from '../effects.js'
import { UndoLog } from '../structures/undo-log.js'
import type { Keyspace } from './keyspace.js'

/** The keyspace's undo log. A rollback also takes back the count of changes, the wake-ups and the effects. */
export class Savepoint extends UndoLog {
  private changes = 0
  private readyCount = 0
  private effectCount = 0

  constructor(
    private readonly keyspace: Pick<Keyspace, 'changes' | 'readyKeys'>,
    private readonly effects: Effects,
  ) {
    super()
  }

  /** Whether anything was written since `begin`. */
  get hasChanges(): boolean {
    return this.keyspace.changes !== this.changes
  }

  override begin(): void {
    super.begin()
    this.changes = this.keyspace.changes
    this.readyCount = this.keyspace.readyKeys.length
    this.effectCount = this.effects.pendingCount
  }

  override rollBack(): void {
    super.rollBack()
    this.keyspace.changes = this.changes
    this.keyspace.readyKeys.length = this.readyCount
    this.effects.discardFrom(this.effectCount)
  }
}
