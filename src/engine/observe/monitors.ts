import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { ServerContext } from '../dispatch/server-context.js'
import { escapeBytes } from '../resp/split-arguments.js'
import type { Session } from '../session/session.js'
import { redacted } from './redaction.js'

/** An argument is escaped in slices, since all of it may come out longer than a string can be. */
const SLICE_BYTES = 16 * 1024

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

  show({ engine, db, session, isScript }: ServerContext, command: Command, argv: readonly string[]): void {
    if (command.flags & Flag.admin) return
    const source = isScript ? 'lua' : session.transport.address
    const [seconds, micros] = engine.preciseTime()
    this.send(`+${seconds}.${String(micros).padStart(6, '0')} [${db.index} ${source}]`)
    for (const word of redacted(command, argv)) {
      this.send(' "')
      for (let at = 0; at < word.length; at += SLICE_BYTES)
        this.send(escapeBytes(word.slice(at, at + SLICE_BYTES)))
      this.send('"')
    }
    this.send('\r\n')
  }

  private send(text: string): void {
    for (const monitor of this.sessions) monitor.sendRaw(text)
  }
}
