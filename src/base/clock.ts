import { wait } from './wait.js'

export interface Timer {
  cancel(): void
}

export interface TimerOptions {
  /** Whether the pending timer keeps the process alive. Default: `true`. */
  keepAlive?: boolean
}

/** Where an instance or an engine gets its time. Tests supply their own. */
export interface Clock {
  /** Milliseconds since the Unix epoch. May step in either direction. */
  now(): number
  /** As `now`, with the fraction of a millisecond. Only TIME and MONITOR ask. Default: they show whole milliseconds. */
  preciseNow?(): number
  /** Milliseconds since an arbitrary start. Never goes back. */
  monotonic(): number
  /** Calls back once, after `delayMs`. Any delay is honoured, `Infinity` too. */
  setTimer(delayMs: number, callback: () => void, options?: TimerOptions): Timer
}

// Node fires a longer timeout at once.
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1

class SystemTimer implements Timer {
  private handle: NodeJS.Timeout | undefined

  constructor(
    delayMs: number,
    private readonly callback: () => void,
    private readonly keepAlive: boolean,
  ) {
    this.arm(delayMs)
  }

  cancel(): void {
    clearTimeout(this.handle)
  }

  private arm(delayMs: number): void {
    this.handle =
      delayMs > LONGEST_TIMEOUT_MS
        ? setTimeout(() => this.arm(delayMs - LONGEST_TIMEOUT_MS), LONGEST_TIMEOUT_MS)
        : setTimeout(this.callback, Math.max(0, Math.ceil(delayMs)))
    if (!this.keepAlive) this.handle.unref()
  }
}

/** Reads the globals at each call, so that a test's fake timers drive it. */
export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  setTimer: (delayMs, callback, options) => new SystemTimer(delayMs, callback, options?.keepAlive ?? true),
}

/** Resolves after `delayMs`, or rejects with the signal's reason as soon as it aborts. */
export async function sleep(
  clock: Clock,
  delayMs: number,
  signal?: AbortSignal,
  options?: TimerOptions,
): Promise<void> {
  await wait(clock, delayMs, [signal], undefined, options)
  signal?.throwIfAborted()
}
