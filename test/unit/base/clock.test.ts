import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { sleep, systemClock } from '../../../src/base/clock.js'

const DAY = 86_400_000

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

test('a timer of 40 days fires after 40 days', () => {
  const callback = vi.fn()
  systemClock.setTimer(40 * DAY, callback)
  vi.advanceTimersByTime(40 * DAY - 1)
  expect(callback).not.toHaveBeenCalled()
  vi.advanceTimersByTime(1)
  expect(callback).toHaveBeenCalledOnce()
})

test('an aborted sleep rejects with the reason and leaves no timer', async () => {
  const controller = new AbortController()
  const sleeping = sleep(systemClock, 1000, controller.signal)
  controller.abort('enough')
  await expect(sleeping).rejects.toBe('enough')
  expect(vi.getTimerCount()).toBe(0)
})
