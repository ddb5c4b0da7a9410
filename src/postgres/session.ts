import { Changes } from './changes.js'
import { CHANGE_NOTICE } from './migration.js'

/** A message of PostgreSQL's protocol, as `pg` and PGlite both parse it. */
export interface Message {
  readonly name: string
  readonly code?: string
  readonly table?: string
  readonly column?: string
  readonly text?: string
  readonly status?: string
}

/** What the transactions of one connection did. */
export class Writes extends Changes {
  /** Rows may have changed with no notice. */
  isIncomplete = false
}

/** These can change rows, or the triggers themselves, and send no notice. */
const UNANNOUNCED = /^(ALTER|DROP|CREATE TABLE|DO$|COMMIT PREPARED)/

/** Learns from one connection's messages which rows its transactions wrote. */
export class Session {
  private open: Writes | undefined
  private ended: Writes[] = []

  /** `invalidate` never rejects. */
  constructor(private readonly invalidate: (writes: Writes) => Promise<void>) {}

  observe({ name, code, table, column: keys = '', text, status }: Message): void {
    if (name === 'notice' && code === CHANGE_NOTICE) {
      this.open ??= new Writes()
      this.open.add(table!, keys.split(' '))
    } else if (name === 'commandComplete' && UNANNOUNCED.test(text!)) {
      this.noteUnannounced()
    } else if (name === 'commandComplete' ? text === 'COMMIT' : name === 'readyForQuery' && status === 'I') {
      // After COMMIT AND CHAIN the connection is never idle. A rollback counts too, since a procedure may have committed.
      if (this.open) this.ended.push(this.open)
      this.open = undefined
    }
  }

  noteUnannounced(): void {
    this.open ??= new Writes()
    this.open.isIncomplete = true
  }

  /** Ends the entries of the transactions that have ended, if there are any. Their caller waits for it. */
  settle(): Promise<unknown> | undefined {
    return this.ended.length === 0 ? undefined : Promise.all(this.ended.splice(0).map(this.invalidate))
  }
}
