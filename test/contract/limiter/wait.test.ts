import { getEventListeners } from 'node:events'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { ALGORITHMS } from './takes.js'

const VIRTUAL = { virtual: true }

/** When each of the waits resolved, in order, counted from now. */
async function slots(world, limiters) {
  const start = world.now()
  const times = await Promise.all(
    limiters.map((limiter) => limiter.wait('k').then(() => world.now() - start)),
  )
  return times.sort((a, b) => a - b)
}

contract('waiters in two processes are paced', async (world) => {
  const apps = [await world.connect(), await world.connect()]
  const [a, b] = apps.map((app) =>
    app.limiter('partner', { limit: 10, per: '1s', algorithm: 'leaky-bucket' }),
  )
  const times = await slots(world, [a, b, a, b, a, b])
  times.forEach((time, index) => expect(time).toBeGreaterThanOrEqual(index * 100 - 2))
  if (world.virtual) expect(times).toEqual([0, 100, 200, 300, 400, 500])
})

contract('every rule holds at the time of the slot, not of the call', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('partner', [
    { limit: 2, per: '1s' },
    { limit: 4, per: '1m', algorithm: 'sliding-window' },
  ])
  await limiter.take('k', 2)
  await world.sleep('1s')
  await limiter.take('k', 2)
  await world.sleep('1s')
  expect(await slots(world, Array(5).fill(limiter))).toEqual([58_000, 58_000, 59_000, 59_000, 118_000])
})

contract('take does not jump the queue', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('partner', { limit: 10, per: '10s' })
  await limiter.take('k', 10)
  const waiting = limiter.wait('k', 5)
  await world.sleep('2s')
  expect(await limiter.take('k')).toMatchObject({ allowed: false, remaining: 0, retryAfterMs: 4000 })
  expect(await waiting).toMatchObject({ allowed: true, retryAfterMs: 0, resetAfterMs: 10_000 })
})

contract('a slot beyond maxWait is refused at once, and costs nothing', async (world) => {
  const limiter = (await world.connect()).limiter('partner', { limit: 1, per: '1h' })
  await limiter.wait('k', { maxWait: 0 })
  const error = await limiter.wait('k', { maxWait: '59m' }).catch((error) => error)
  expect(error).toMatchObject({ code: 'RATE_LIMITED' })
  expect(error.result.retryAfterMs).toBeGreaterThan(3_540_000)
  expect((await limiter.peek('k')).retryAfterMs).toBeLessThanOrEqual(3_600_000)
})

for (const algorithm of ALGORITHMS) {
  contract(`${algorithm}: waiters that abort give their slots back`, async (world) => {
    const rules = [
      { limit: 2, per: '1h', algorithm },
      { limit: 3, per: '1s', algorithm: 'sliding-window' },
    ]
    const limiter = (await world.connect()).limiter('partner', rules)
    await limiter.take('k', 2)
    const before = await limiter.peek('k')
    const controller = new AbortController()
    const waits = Array.from({ length: 40 }, () => limiter.wait('k', { signal: controller.signal }))
    await limiter.peek('k')
    expect(getEventListeners(controller.signal, 'abort')).toHaveLength(1)
    controller.abort('enough')
    for (const outcome of await Promise.allSettled(waits)) expect(outcome.reason).toBe('enough')

    const after = await limiter.peek('k')
    expect(before.retryAfterMs - after.retryAfterMs).toBeGreaterThanOrEqual(0)
    expect(before.retryAfterMs - after.retryAfterMs).toBeLessThan(world.virtual ? 1 : 10_000)
    expect(getEventListeners(controller.signal, 'abort')).toEqual([])
  })
}

contract('waiters that abort in the tick of their call reserve nothing', async (world) => {
  const limiter = (await world.connect()).limiter('partner', { limit: 600, per: '600d' })
  const controller = new AbortController()
  const waits = Array.from({ length: 700 }, () => limiter.wait('k', { signal: controller.signal }))
  controller.abort()
  await Promise.allSettled(waits)
  await world.until(async () => (await limiter.peek('k', 600)).allowed, { within: '3s' })
})

contract('callers move up when one ahead of them gives up', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('partner', { limit: 1, per: '1s' })
  const controller = new AbortController()
  await limiter.take('k')
  const aborted = limiter.wait('k', { signal: controller.signal }).catch(() => {})
  const second = slots(world, [limiter])
  await limiter.peek('k')
  controller.abort()
  await aborted
  expect(await Promise.all([second, slots(world, [limiter])])).toEqual([[1000], [2000]])
})

contract('close ends waiters and gives their slots back', async (world) => {
  const [app, other] = [await world.connect(), await world.connect()]
  const [limiter, observer] = [app, other].map((each) => each.limiter('partner', { limit: 1, per: '1h' }))
  await limiter.take('k')
  const waits = Promise.allSettled([limiter.wait('k'), limiter.wait('k')])
  await limiter.peek('k')
  await app.close()
  expect((await waits).map(({ reason }) => reason.code)).toEqual(['CLOSED', 'CLOSED'])
  expect((await observer.peek('k')).retryAfterMs).toBeLessThanOrEqual(3_600_000)
  await expect(limiter.take('k')).rejects.toMatchObject({ code: 'CLOSED' })
})
