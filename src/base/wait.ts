import { offAbort, onAbort } from './abort.js'
import type { Clock, TimerOptions } from './clock.js'

/**
 * The one way to wait. `enlist` gets the function that ends the wait with a value, and may return one that undoes
 * the enlisting. Gives `undefined` after `timeoutMs` or once a signal has aborted, and never rejects.
 */
export function wait<T = never>(
  clock: Clock,
  timeoutMs: number,
  signals: readonly (AbortSignal | undefined)[],
  enlist?: (resume: (value: T) => void) => (() => void) | void,
  options?: TimerOptions,
): Promise<T | undefined> {
  if (signals.some((signal) => signal?.aborted)) return Promise.resolve(undefined)
  return new Promise((resolve) => {
    let withdraw: (() => void) | void = undefined
    let isOver = false
    const resume = (value?: T) => {
      if (isOver) return
      isOver = true
      timer.cancel()
      for (const signal of signals) offAbort(signal, giveUp)
      withdraw?.()
      resolve(value)
    }
    const giveUp = () => resume()
    const timer = clock.setTimer(timeoutMs, giveUp, options)
    for (const signal of signals) onAbort(signal, giveUp)
    withdraw = enlist?.(resume)
    if (isOver) withdraw?.()
  })
}
