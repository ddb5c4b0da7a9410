import type { Engine } from '../engine.js'
import type { Account } from '../keyspace/budget.js'
import { describeClient } from '../observe/client-info.js'
import { double, map, type Reply } from '../resp/reply.js'
import type { Session } from '../session/session.js'
import { detached } from '../structures/mutable-string.js'
import type { Denial } from './selector.js'
import { logMaxLen } from './settings.js'

export interface Incident {
  readonly reason: Denial['reason'] | 'auth'
  readonly context: 'toplevel' | 'multi' | 'lua'
  readonly object: string
  readonly username: string
}

interface Entry extends Incident {
  readonly count: number
  readonly at: number
  readonly client: string
}

/** An incident counts toward an equal one that is this recent, and among this many. */
const GROUPED_WITHIN_MS = 60_000
const GROUPED_AMONG = 10
/** A client with no rights can add entries, so their texts are cut. */
const LONGEST_TEXT = 1024

/** The most that an entry takes, with its three texts. */
const ENTRY_BYTES = 256 + 3 * LONGEST_TEXT

const shortened = (text: string) => detached(text.slice(0, LONGEST_TEXT))

/** What was refused, for ACL LOG. */
export class AclLog {
  /** Oldest first. */
  private readonly entries: Entry[] = []
  private readonly account: Account

  constructor(private readonly engine: Pick<Engine, 'memory' | 'now' | 'settings'>) {
    this.account = engine.memory.budget.open({ shed: () => this.dropOlderHalf() })
  }

  add(session: Session, incident: Incident): void {
    if (!this.account.admits(ENTRY_BYTES)) this.dropOlderHalf()
    const { entries } = this
    const { now, settings } = this.engine
    const { reason, context } = incident
    const [object, username] = [shortened(incident.object), shortened(incident.username)]
    const earlier = entries
      .slice(-GROUPED_AMONG)
      .filter((entry) => entry.reason === reason && entry.context === context)
      .filter((entry) => entry.object === object && entry.username === username)
      .find((entry) => now - entry.at <= GROUPED_WITHIN_MS)
    if (earlier !== undefined) entries.splice(entries.lastIndexOf(earlier), 1)
    const client = shortened(describeClient(session))
    entries.push({ reason, context, object, username, count: 1 + (earlier?.count ?? 0), at: now, client })
    if (earlier !== undefined) return
    this.account.add(ENTRY_BYTES)
    this.dropOldest(entries.length - settings.get(logMaxLen))
  }

  newest(count: number): Reply[] {
    return this.entries
      .slice(Math.max(0, this.entries.length - count))
      .reverse()
      .map(({ count, reason, context, object, username, at, client }) =>
        map([
          ...['count', count, 'reason', reason, 'context', context, 'object', object, 'username', username],
          ...['age-seconds', double((this.engine.now - at) / 1000), 'client-info', client],
        ]),
      )
  }

  reset(): void {
    this.dropOldest(this.entries.length)
  }

  private dropOlderHalf(): void {
    this.dropOldest(Math.ceil(this.entries.length / 2))
  }

  private dropOldest(count: number): void {
    this.account.release(this.entries.splice(0, count).length * ENTRY_BYTES)
  }
}
