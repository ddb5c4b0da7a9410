import { emptyHistory } from '../../support/checkers/index.js'

/** Keeps events of one virtual millisecond in order. */
const TICK_MS = 1e-6
/** Failures that only a fault excuses. */
const OF_OUTAGES = ['UNAVAILABLE', 'INVALIDATION_PENDING', 'LOCK_LOST', 'CLOSED', 'degraded']

export const CONNECT_TIMEOUT_MS = 5000
/** What a command may take: the default `timeout`, and the lateness that the client allows its own timers. */
export const COMMAND_MS = 1100

/**
 * The timeout counts silence, so among faults a call may also spend nearly all of it on each of four more replies: to the
 * check of an idle connection, and to the three steps of a new one's handshake.
 */
const SLOW_LINK_MS = 4000

/** What the user's own code throws. */
export const ownError = () => Object.assign(new Error('The code of the app failed'), { code: 'OWN' })

export class Recorder {
  history = emptyHistory()
  /** The faults are over, and their traces have had time to go. */
  isCalm = false
  private lastStamp = 0
  private readonly running = new Set()

  now() {
    return (this.lastStamp = Math.max(this.lastStamp + TICK_MS, performance.now()))
  }

  /**
   * Records a call of Holdfast, and never rejects. `body` gets a wrapper for the app's own code, whose time does not
   * count against `limitMs`.
   */
  async call(app, kind, { limitMs, mayFail }, body) {
    const call = {
      process: app.name,
      kind,
      startedAt: this.now(),
      limitMs: limitMs + (app.isReady ? 0 : CONNECT_TIMEOUT_MS) + (this.isCalm ? 0 : SLOW_LINK_MS),
      mayFail: this.isCalm ? mayFail.filter((code) => !OF_OUTAGES.includes(code)) : mayFail,
    }
    const own =
      (code) =>
      async (...args) => {
        const from = this.now()
        try {
          return await code(...args)
        } finally {
          call.limitMs += this.now() - from
        }
      }
    const running = { app }
    this.history.calls.push(call)
    this.running.add(running)
    const outcome = await body(own, call.startedAt).then(
      () => 'ok',
      (error) => (typeof error.code === 'string' ? error.code : error.stack),
    )
    this.running.delete(running)
    Object.assign(call, { outcome, endedAt: this.now() })
  }

  /** Records a fault, which lasts until `strike` resolves. */
  async fault(name, strike) {
    const fault = { name, from: this.now(), until: Infinity }
    this.history.faults.push(fault)
    await strike()
    fault.until = this.now()
  }

  get isIdle() {
    return [...this.running].every(({ app }) => app.isKilled)
  }
}
