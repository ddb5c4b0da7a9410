import { type Command, Flag } from '../dispatch/command.js'
import type { Context } from '../dispatch/context.js'
import { quote } from '../resp/split-arguments.js'
import type { Session } from '../session/session.js'
import { redacted } from './redaction.js'

/** The clients that have sent MONITOR. */
export class Monitors {
  isActive = false
  private readonly sessions = new Set<Session>()

  add(session: Session): void {
    this.sessions.add(session)
    session.isMonitor = this.isActive = true
  }

  remove(session: Session): void {
    this.sessions.delete(session)
    session.isMonitor = false
    this.isActive = this.sessions.size > 0
  }

  show({ now, db, session, isScript }: Context, command: Command, argv: readonly string[]): void {
    if (command.flags & Flag.admin) return
    const source = isScript ? 'lua' : session.transport.address
    const words = redacted(command, argv).map(quote).join(' ')
    const line = `+${(now / 1000).toFixed(3)}000 [${db.index} ${source}] ${words}\r\n`
    for (const monitor of this.sessions) monitor.sendRaw(line)
  }
}
