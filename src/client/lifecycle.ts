import { setMaxListeners } from 'node:events'
import { requireOptions } from '../base/arguments.js'
import { parseDuration, type Duration } from '../base/duration.js'
import { requireRealTicks } from '../base/fake-timers.js'
import { callChain } from './call-chain.js'
import { closed } from './failures.js'
import type { Settings } from './settings.js'

export interface CloseOptions {
  /** How long running work may take before it is aborted. Default: `'10s'`. */
  timeout?: Duration
}

/** Something that `close` waits for. */
export interface Activity {
  /** The timeout of `close` has passed. Stop timers and tell the user's code; the connections end next. */
  abort?(): void
  /** Where the lifecycle keeps it, between `begin` and `end`. */
  position?: number | undefined
}

/** The graceful end of an instance: refuse new calls, end waiters, let running work finish, then disconnect. */
export class Lifecycle {
  /** Not a Set: the tables that one outgrows stay linked, which carries every call's garbage into V8's old generation. */
  private readonly activities: Activity[] = []
  private readonly closeBegun = new AbortController()
  private readonly closeDone = new AbortController()
  private ending: Promise<void> | undefined
  private onIdle: (() => void) | undefined
  private onEnded: (() => void) | undefined

  constructor(
    private readonly settings: Pick<Settings, 'clock' | 'events' | 'waitUntil'>,
    private readonly disconnect: () => void,
  ) {
    setMaxListeners(0, this.closeBegun.signal)
  }

  /** Aborts, with `CLOSED`, when `close` is called. */
  get closing(): AbortSignal {
    return this.closeBegun.signal
  }

  /** Aborts, with `CLOSED`, when the connections end. */
  get ended(): AbortSignal {
    return this.closeDone.signal
  }

  get hasEnded(): boolean {
    return this.ended.aborted
  }

  /** Throws `CLOSED` for a new call. Calls made by work that is still running are part of that work. */
  admit(): void {
    requireRealTicks()
    if (this.ending !== undefined && !this.isInsideRunningWork()) throw closed()
  }

  isInsideRunningWork(): boolean {
    return !this.hasEnded && callChain().some((frame) => frame.runner === this)
  }

  begin(activity: Activity): void {
    activity.position ??= this.activities.push(activity) - 1
  }

  end(activity: Activity): void {
    const { position } = activity
    if (position === undefined) return
    const last = this.activities.pop()!
    if (last !== activity) this.activities[(last.position = position)] = last
    activity.position = undefined
    if (this.activities.length === 0) this.onIdle?.()
  }

  /** Makes `close` wait for the promise. */
  async track<T>(promise: Promise<T>): Promise<T> {
    const activity = {}
    this.begin(activity)
    try {
      return await promise
    } finally {
      this.end(activity)
    }
  }

  /** For work that no caller awaits: `close` and the platform wait for it, and its failure is dropped. */
  inBackground(work: Promise<unknown>): void {
    const { waitUntil, events } = this.settings
    const ignore = () => {}
    const done = this.track(work).then(ignore, ignore)
    try {
      waitUntil?.(done)
    } catch (error) {
      events.warn(
        'HOLDFAST_WAIT_UNTIL_FAILED',
        `Work goes on without waitUntil, which threw ${String(error)}`,
      )
    }
  }

  async close(options: CloseOptions = {}): Promise<void> {
    requireOptions('the options of close', options, ['timeout'])
    const timeoutMs = parseDuration('timeout', options.timeout ?? '10s', { zero: true, infinite: true })
    this.ending ??= new Promise((resolve) => (this.onEnded = resolve))
    this.closeBegun.abort(closed())
    if (timeoutMs === 0) return this.finish()

    const timer = this.settings.clock.setTimer(timeoutMs, () => this.finish())
    // A call moves from one activity to the next within a tick, so idleness counts only if it lasts that long.
    this.onIdle = () => process.nextTick(() => this.activities.length === 0 && this.finish())
    this.onIdle()
    await this.ending
    timer.cancel()
  }

  private finish(): void {
    if (this.hasEnded) return
    this.closeDone.abort(closed())
    for (const activity of [...this.activities]) activity.abort?.()
    this.disconnect()
    this.onEnded?.()
  }
}
