import type { Timer } from '../../base/clock.js'
import type { Engine } from '../engine.js'
import { idleTimeout, protoMaxBulkLen, queryBufferLimit } from '../settings/general.js'
import { outputBufferLimits } from '../settings/output-limits.js'
import { LONGEST_VALUE } from '../structures/mutable-string.js'

const IDLE_CHECK_MS = 1000

/** The settings that bound every session, kept at hand, and the closing of idle clients. */
export class SessionLimits {
  longestBulk = 0
  mostInputBytes = 0
  output = outputBufferLimits.initial
  private idleTimer: Timer | undefined

  constructor(private readonly engine: Engine) {
    const { settings } = engine
    settings.follow(protoMaxBulkLen, (bytes) => (this.longestBulk = Math.min(bytes, LONGEST_VALUE)))
    settings.follow(queryBufferLimit, (bytes) => (this.mostInputBytes = bytes))
    settings.follow(outputBufferLimits, (limits) => (this.output = limits))
    settings.follow(idleTimeout, (seconds) => this.watchForIdle(seconds))
  }

  stop(): void {
    this.idleTimer?.cancel()
  }

  private watchForIdle(seconds: number): void {
    this.stop()
    if (seconds === 0) return
    const check = () => {
      this.watchForIdle(seconds)
      this.closeIdle(this.engine.clock.now() - seconds * 1000)
    }
    this.idleTimer = this.engine.clock.setTimer(IDLE_CHECK_MS, check, { keepAlive: false })
  }

  private closeIdle(since: number): void {
    for (const session of this.engine.sessions.values()) {
      const isListening =
        session.isWaiting || session.isPostponed || session.isSubscriber || session.isMonitor
      if (session.role === 'client' && !isListening && session.activeAt < since) session.close()
    }
  }
}
