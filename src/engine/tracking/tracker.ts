import { push } from '../resp/reply.js'
import type { Session } from '../session/session.js'

const CHANNEL = '__redis__:invalidate'

export interface TrackingOptions {
  /** Which keys the client hears of: all that it reads, those that it opts in to or not out of, or all by prefix. */
  readonly mode: 'default' | 'optin' | 'optout' | 'bcast'
  readonly noLoop: boolean
  /** The id of the client that gets the messages, or 0. */
  readonly redirect: number
}

/** One client's tracking. */
export class Tracker {
  readonly prefixes = new Set<string>()
  /** Whether CLIENT CACHING has made an exception for the next command. */
  hasOpted = false
  isRedirectBroken = false

  constructor(
    readonly session: Session,
    public options: TrackingOptions,
  ) {}

  get remembersReads(): boolean {
    const { mode } = this.options
    return mode === 'default' || (mode === 'optin' && this.hasOpted) || (mode === 'optout' && !this.hasOpted)
  }

  /** `null` stands for all keys. */
  invalidate(keys: readonly string[] | null): void {
    const { session } = this
    const { redirect } = this.options
    const target = redirect === 0 ? session : session.context.engine.sessions.get(redirect)
    if (target === undefined) {
      this.isRedirectBroken = true
      if (session.context.protocol === 3) session.send(push(['tracking-redir-broken', redirect]))
    } else if (target.context.protocol === 3) {
      target.send(push(['invalidate', keys]))
    } else if (redirect !== 0 && target.isSubscriber) {
      target.send(push(['message', CHANNEL, keys]))
    }
  }
}
