import type { Timer } from '../../base/clock.js'
import { Flag } from '../dispatch/command.js'
import type { Command } from '../dispatch/command-table.js'
import type { Engine } from '../engine.js'
import type { Session } from './session.js'

/** CLIENT PAUSE. While it lasts the data stands still: nothing expires or is evicted either. */
export class Pause {
  readonly postponed = new Set<Session>()
  private scope: 'write' | 'all' | undefined
  private endsAt = 0
  private timer: Timer | undefined
  private writeHolds = 0
  private dataHolds = 0

  constructor(private readonly engine: Engine) {}

  /** A pause on top of another keeps the wider scope and the later end. */
  begin(scope: 'write' | 'all', durationMs: number): void {
    const { clock, keyspace } = this.engine
    if (this.scope !== 'all') this.scope = scope
    this.endsAt = Math.max(this.endsAt, clock.monotonic() + durationMs)
    keyspace.holdDiscarding('pause', true)
    this.stop()
    this.timer = clock.setTimer(this.endsAt - clock.monotonic(), () =>
      this.engine.atomically(() => this.end()),
    )
  }

  end(): void {
    this.stop()
    this.scope = undefined
    this.endsAt = 0
    this.wake()
  }

  /** Pauses writes for the server's own ends, until the returned function is called. CLIENT UNPAUSE cannot end it. */
  holdWrites(): () => void {
    this.writeHolds++
    this.engine.keyspace.holdDiscarding('pause', true)
    return () => {
      this.writeHolds--
      this.wake()
    }
  }

  /** As `holdWrites`, but for clients' changes to the data alone: messages, expiry and eviction go on. */
  holdDataChanges(): () => void {
    this.dataHolds++
    return () => {
      this.dataHolds--
      this.wake()
    }
  }

  stop(): void {
    this.timer?.cancel()
  }

  /** Whether the command must wait. If so, the session is woken when the pause ends. */
  holds(session: Session, command: Command, argv: readonly string[]): boolean {
    if ((!this.isOn && this.dataHolds === 0) || session.role === 'replica') return false
    const writes = this.engine.admission.flagsOf(session, command, argv) & (Flag.write | Flag.may_replicate)
    if (this.scope !== 'all' && !writes) return false
    if (!this.isOn && command.group === 'pubsub') return false
    this.postponed.add(session)
    return true
  }

  private get isOn(): boolean {
    return this.scope !== undefined || this.writeHolds > 0
  }

  private wake(): void {
    this.engine.keyspace.holdDiscarding('pause', this.isOn)
    for (const session of this.postponed) this.engine.scheduler.wake(session)
    this.postponed.clear()
  }
}
