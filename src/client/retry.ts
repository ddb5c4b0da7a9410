import pRetry from 'p-retry'
import { sleep, type Clock } from '../base/clock.js'
import { hasCode } from '../base/errors.js'
import type { Random } from '../base/random.js'

export interface Sources {
  readonly clock: Clock
  readonly random: Random
}

const FIRST_PAUSE_MS = 20
const LONGEST_PAUSE_MS = 400

/** Doubles with each failure. Jittered, so that a fleet does not come back all at once. */
export function backoffMs(random: Random, failures: number): number {
  const ceiling = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (failures - 1))
  return ceiling * (1 - random.fraction() / 2)
}

export interface RetryOptions {
  /** No attempt starts after this point on the monotonic clock. */
  until: number
  /** Ends the pause between attempts. An attempt that is out is always awaited. */
  signal?: AbortSignal | undefined
  /** Default: the error is `UNAVAILABLE`. */
  when?: (error: Error) => boolean
  /** Default: a sleep of `backoffMs`. */
  pause?: (failures: number) => Promise<void>
}

const isOutage = (error: Error) => hasCode(error, 'UNAVAILABLE')

/** Repeats an attempt that is safe to send twice. Giving up, it rejects with the last attempt's error. */
export function retry<T>(sources: Sources, attempt: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { clock, random } = sources
  const { until, signal, when = isOutage } = options
  const backOff = (failures: number) =>
    sleep(clock, Math.min(backoffMs(random, failures), until - clock.monotonic()), signal)
  const pause = options.pause ?? backOff

  // The first attempt nearly always succeeds, so it does not pay for p-retry.
  return attempt().catch((firstError: Error) =>
    pRetry((number) => (number === 1 ? Promise.reject(firstError) : attempt()), {
      retries: Infinity,
      // The pause is ours: p-retry's own would bypass the instance's clock and seed.
      minTimeout: 0,
      async shouldRetry({ error, attemptNumber }) {
        if (!when(error) || clock.monotonic() >= until) return false
        await pause(attemptNumber)
        return true
      },
    }),
  )
}
