import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { TestClock } from '../../../src/testing/test-clock.js'

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

test('advancing fires the due timers in order, and brings the others closer', () => {
  const clock = new TestClock()
  const fired = []
  for (const delay of [300, 100, 200]) clock.setTimer(delay, () => fired.push(delay))
  clock.advance(250)
  expect(fired).toEqual([100, 200])
  expect(clock.now() - Date.now()).toBe(250)
  vi.advanceTimersByTime(50)
  expect(fired).toEqual([100, 200, 300])
  expect(vi.getTimerCount()).toBe(0)
})

test('a step moves the time of day and no timer', () => {
  const clock = new TestClock()
  const callback = vi.fn()
  clock.setTimer(100, callback)
  clock.step(5000)
  expect([clock.now() - Date.now(), clock.monotonic() - performance.now()]).toEqual([5000, 0])
  expect(callback).not.toHaveBeenCalled()
})

test('a slow clock loses time, and its timers are late', () => {
  const clock = new TestClock()
  const callback = vi.fn()
  vi.advanceTimersByTime(1000)
  clock.setTimer(1000, callback)
  clock.setRate(0.5)
  vi.advanceTimersByTime(1999)
  expect(callback).not.toHaveBeenCalled()
  vi.advanceTimersByTime(1)
  expect(callback).toHaveBeenCalledOnce()
  expect(clock.now() - Date.now()).toBe(-1000)
})

test('a timer that falls due in a pause fires on resuming', () => {
  const clock = new TestClock()
  const callback = vi.fn()
  clock.setTimer(100, callback)
  clock.pause()
  clock.setTimer(100, callback)
  vi.advanceTimersByTime(1000)
  expect(callback).not.toHaveBeenCalled()
  clock.resume()
  expect(callback).toHaveBeenCalledTimes(2)
  expect(clock.pendingTimers).toBe(0)
})
