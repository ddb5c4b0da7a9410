import type { Engine } from '../../engine/engine.js'
import type { Session } from '../../engine/session/session.js'

/**
 * Keeps a reply from leaving after the lease under which its command ran. A process can be stopped, or wait for its
 * disk, between the two, and be replaced meanwhile. The write has run and may have reached the new primary, so neither
 * OK nor an error would be true: the client is cut off.
 */
export class ReplyFence {
  private leaseEndsAt = -Infinity
  /** Who has been served keys under the present lease. */
  private served: WeakSet<Session> | undefined
  private readonly overdue = new WeakSet<Session>()

  constructor(private readonly engine: Engine) {}

  noteServed(session: Session): void {
    ;(this.served ??= new WeakSet()).add(session)
  }

  renew(leaseEndsAt: number): void {
    this.noticeLapse()
    this.leaseEndsAt = leaseEndsAt
  }

  /** To be asked just before a session's output leaves. */
  allows(session: Session): boolean {
    if (this.served?.has(session) && this.noticeLapse()) this.overdue.add(session)
    return !this.overdue.has(session)
  }

  /** To be called before a command is refused for the lapse, so that only earlier replies count as overdue. */
  noticeLapse(): boolean {
    const { served, engine } = this
    if (served === undefined || engine.clock.monotonic() < this.leaseEndsAt) return false
    this.served = undefined
    for (const session of engine.sessions.values()) {
      session.output.refresh()
      if (served.has(session) && session.output.backlog > 0) this.overdue.add(session)
    }
    return true
  }
}
