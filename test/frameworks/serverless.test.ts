import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { createTestKit } from '../../src/testing/index.js'
import { deferred, failing, fakeRow, mustNotLoad, times } from '../contract/cache/support.js'

const AHEAD = { ttl: '10s', refreshAhead: '2s', jitter: 0 }

let kit
beforeEach(async () => {
  vi.useFakeTimers()
  kit = await createTestKit()
})
afterEach(async () => {
  await kit.close()
  vi.useRealTimers()
})

/** Gives what the promise gives with no time passing. */
const atOnce = (promise) => Promise.race([promise, vi.advanceTimersByTimeAsync(1).then(() => 'held up')])

/** An app on a platform that freezes it once a request and all that was given to `waitUntil` have ended. */
function connectServerless() {
  const pending = []
  const app = kit.connect({ waitUntil: (work) => pending.push(work) })
  async function serve(request) {
    const answer = await request().catch(({ code }) => code)
    while (pending.length > 0) await pending.shift()
    app.pause()
    return answer
  }
  return { ...app, serve }
}

test('a refresh ahead that froze holds up no reader, and readers still share one load', async () => {
  const [frozen, ...others] = times(4, () => kit.connect())
  const row = fakeRow()
  await frozen.cacheAside('k', row.load, AHEAD)
  await vi.advanceTimersByTimeAsync(9900)
  const refresh = row.slowLoad()
  await frozen.cacheAside('k', refresh.load, AHEAD)
  await refresh.started
  frozen.pause()
  await vi.advanceTimersByTimeAsync(200)

  row.value = 'v2'
  const reads = Promise.all(others.map((other) => other.cacheAside('k', row.load, AHEAD)))
  expect(await atOnce(reads)).toEqual(['v2', 'v2', 'v2'])
  expect(row.loads).toBe(3)

  frozen.resume()
  refresh.finish()
  await vi.advanceTimersByTimeAsync(1)
  expect(await frozen.cacheAside('k', mustNotLoad, AHEAD)).toBe('v2')
})

test.each([
  ['failed', failing],
  ['gave what is not cached', () => () => {}],
])('a process that is frozen once its load has %s holds up no reader', async (_, load) => {
  const [frozen, other] = [kit.connect(), kit.connect()]
  frozen.on('warning', () => {})
  await frozen.cacheAside('k', load, AHEAD).then(frozen.pause, frozen.pause)
  expect(await atOnce(other.cacheAside('k', () => 'v', AHEAD))).toBe('v')
})

test('waitUntil lets a refresh ahead land before the freeze', async () => {
  const app = connectServerless()
  await app.cacheAside('k', () => 'v1', AHEAD)
  await vi.advanceTimersByTimeAsync(9000)
  const slowly = () => new Promise((resolve) => setTimeout(resolve, 100, 'v2'))
  const served = app.serve(() => app.cacheAside('k', slowly, AHEAD))
  await vi.advanceTimersByTimeAsync(2000)
  expect(await served).toBe('v1')
  expect(await kit.connect().cacheAside('k', mustNotLoad, AHEAD)).toBe('v2')
})

test('waitUntil lets an invalidation land after an outage', async () => {
  const [app, other] = [connectServerless(), kit.connect()]
  await other.cacheAside('k', () => 'old', { ttl: '1h' })
  await app.ready()
  app.faults.cut()
  const served = app.serve(() => app.cache.invalidate('k'))
  await vi.advanceTimersByTimeAsync(6000)
  app.faults.heal()
  await vi.advanceTimersByTimeAsync(10_000)
  expect(await served).toBe('UNAVAILABLE')
  expect(await other.cacheAside('k', () => 'new', { ttl: '1h' })).toBe('new')
})

test('waitUntil lets a waiter that gave up leave the queue', async () => {
  const [app, other] = [connectServerless(), kit.connect()]
  await other.lock.acquire('a')
  const served = app.serve(() => app.lock.withLock('a', () => {}, { wait: '100ms' }))
  await vi.advanceTimersByTimeAsync(200)
  expect(await served).toBe('LOCK_TIMEOUT')
  expect(await other.lock.inspect('a')).toMatchObject({ waiting: 0 })
})

test('waitUntil is given nothing by calls that leave no work, and no promise that rejects', async () => {
  const waitUntil = vi.fn()
  const { cacheAside, cache, lock, limiter } = kit.connect({ waitUntil })
  await lock.withLock('a', () => cache.update('other', () => limiter('a', { limit: 1, per: '1s' }).take('a')))
  await cacheAside('k', () => 'v', AHEAD)
  expect(waitUntil).not.toHaveBeenCalled()
  await vi.advanceTimersByTimeAsync(9000)
  await cacheAside('k', failing, AHEAD)
  await expect(waitUntil.mock.calls[0][0]).resolves.toBeUndefined()
})

test('a waitUntil that throws costs a warning, and the work runs', async () => {
  const app = kit.connect({
    waitUntil: () => {
      throw new Error('outside a request')
    },
  })
  const [warned, refreshed] = [vi.fn(), deferred()]
  app.on('warning', warned)
  await app.cacheAside('k', () => 'v', AHEAD)
  await vi.advanceTimersByTimeAsync(9000)
  expect(await app.cacheAside('k', refreshed.resolve, AHEAD)).toBe('v')
  await refreshed.promise
  expect(warned.mock.calls).toEqual([[expect.objectContaining({ code: 'HOLDFAST_WAIT_UNTIL_FAILED' })]])
  expect(() => kit.connect({ waitUntil: true })).toThrow('waitUntil must be a function')
})
