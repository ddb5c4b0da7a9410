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
  /** What a monitor is shown of its own request. It follows the reply. */
  private own: string[] = []

  add(session: Session): void {
    this.sessions.add(session)
    session.isMonitor = this.isActive = true
  }

  remove(session: Session): void {
    this.sessions.delete(session)
    if (this.sessions.size === 0) this.own = []
    session.isMonitor = false
    this.isActive = this.sessions.size > 0
  }

  show({ engine, db, session, isScript }: ServerContext, command: Command, argv: readonly string[]): void {
    if (command.flags & Flag.admin) return
    const send = (text: string) => {
      for (const monitor of this.sessions) {
        if (monitor === session) this.own.push(text)
        else monitor.sendRaw(text)
      }
    }
    const source = isScript ? 'lua' : session.transport.address
    const [seconds, micros] = engine.preciseTime()
    send(`+${seconds}.${String(micros).padStart(6, '0')} [${db.index} ${source}]`)
    for (const word of redacted(command, argv)) {
      send(' "')
      for (let at = 0; at < word.length; at += SLICE_BYTES)
        send(escapeBytes(word.slice(at, at + SLICE_BYTES)))
      send('"')
    }
    send('\r\n')
  }

  afterRequest(session: Session): void {
    for (const text of this.own.splice(0)) session.sendRaw(text)
  }
}
