import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { connectQuietly } from './takes.js'

const VIRTUAL = { virtual: true }
const EVEN = { limit: 10, per: '1s', algorithm: 'leaky-bucket' }

/** Starts the waits, and gives when each resumed. */
const resumeTimes = (world, limiter, count, options?) =>
  Promise.all(Array.from({ length: count }, () => limiter.wait('k', options).then(world.now)))

const mostWithin = (times, spanMs) =>
  Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + spanMs).length))

const STALLS = {
  'the process stalls': async (world, app) => {
    app.pause()
    await world.sleep('2s')
    app.resume()
  },
  'replies are held up': async (world, app) => {
    app.faults.freeze('replies')
    await world.sleep('2s')
    app.faults.heal()
  },
}

// A rule, and the most that it lets resume within a span.
const BOUNDS = [
  [EVEN, 1, 94],
  [{ limit: 10, per: '1s' }, 10, 94],
  [{ limit: 10, per: '1s', algorithm: 'sliding-window' }, 10, 994],
]

for (const [stall, strike] of Object.entries(STALLS)) {
  for (const [rule, most, spanMs] of BOUNDS) {
    contract(
      `${rule.algorithm ?? 'token-bucket'}: the pace holds when ${stall} for 2 s`,
      VIRTUAL,
      async (world) => {
        for (const afterMs of [0, 250]) {
          const app = await world.connect({ timeout: '5s' })
          const limiter = app.limiter(`after ${afterMs}`, rule)
          await limiter.peek('k')
          const start = world.now()
          const resuming = resumeTimes(world, limiter, 40)
          if (afterMs > 0) await world.sleep(afterMs)
          await strike(world, app)
          const times = await resuming
          expect(mostWithin(times, spanMs)).toBeLessThanOrEqual(most)
          // A stall among the first requests lets the later of them find a refilled key.
          if (afterMs > 0) expect(times).toEqual(times.toSorted((a, b) => a - b))
          expect(times.at(-1) - start).toBeLessThanOrEqual(6000)
        }
      },
    )
  }
}

contract('the pace holds when a caller stalls the process itself', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('partner', { limit: 10, per: '1s' })
  async function call(_, index) {
    await limiter.wait('k')
    const resumedAt = world.now()
    if (index === 0) world.skip('2s')
    return resumedAt
  }
  expect(mostWithin(await Promise.all(Array.from({ length: 40 }, call)), 94)).toBe(10)
})

contract('the pace of two processes holds when one stalls, and the other goes on', VIRTUAL, async (world) => {
  const apps = [await world.connect(), await world.connect()]
  const resuming = Promise.all(apps.map((app) => resumeTimes(world, app.limiter('partner', EVEN), 40)))
  await world.sleep(250)
  await STALLS['the process stalls'](world, apps[0])
  const resumedAt = world.now()
  const times = await resuming
  expect(mostWithin(times.flat(), 94)).toBe(1)
  expect(times[1].filter((time) => time < resumedAt).length).toBeGreaterThan(10)
})

contract('a slow link and a fast rule lose no slots', VIRTUAL, async (world) => {
  for (const [limit, delayMs] of [
    [10, 30],
    [2000, 1],
  ]) {
    const app = await world.connect()
    const limiter = app.limiter(`at ${limit}`, { ...EVEN, limit })
    await limiter.peek('k')
    app.faults.delay(delayMs)
    const times = await resumeTimes(world, limiter, 101)
    expect(times.at(-1) - times[0]).toBeGreaterThanOrEqual(100_000 / limit - 6)
    expect(times.at(-1) - times[0]).toBeLessThanOrEqual(100_000 / limit + 6)
  }
})

contract('a large cost is not starved by the small ones of another process', VIRTUAL, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()].map((app) =>
    app.limiter('llm', { limit: 10, per: '1s' }),
  )
  await a.take('k', 10)
  const start = world.now()
  const large = resumeTimes(world, a, 1, 10)
  await world.sleep(1)
  const small = resumeTimes(world, b, 30)
  expect((await large)[0] - start).toBe(1000)
  await small
})

for (const end of ['close', 'kill']) {
  contract(
    `after the ${end} of a process with 3,000 waiters, the key is free within seconds`,
    VIRTUAL,
    async (world) => {
      const [app, other] = [await world.connect(), await world.connect()]
      const [leaving, staying] = [app, other].map((each) => each.limiter('partner', EVEN))
      resumeTimes(world, leaving, 3000).catch(() => {})
      await world.sleep(150)
      const start = world.now()
      const resuming = resumeTimes(world, staying, 1)
      await staying.peek('k')
      await app[end]()
      expect((await resuming)[0] - start).toBeLessThan(1000)
      await world.sleep(100)
      expect((await staying.take('k')).allowed).toBe(true)
    },
  )
}

for (const where of ['in Redis', 'in an outage']) {
  contract(`${where}, five aborted waits at 1 per 10 s leave a retry after 10 s`, VIRTUAL, async (world) => {
    const app = await connectQuietly(world)
    if (where === 'in an outage') app.faults.cut()
    const limiter = app.limiter('partner', { limit: 1, per: '10s' })
    await limiter.take('k')
    const controller = new AbortController()
    const waiting = resumeTimes(world, limiter, 5, { signal: controller.signal })
    await limiter.peek('k')
    controller.abort()
    await expect(waiting).rejects.toMatchObject({ name: 'AbortError' })
    await world.sleep(1)
    expect((await limiter.take('k')).retryAfterMs).toBe(9999)
  })
}

contract(
  'callers that the queue ahead of them would keep past maxWait are refused at once',
  VIRTUAL,
  async (world) => {
    const limiter = (await world.connect()).limiter('partner', EVEN)
    const start = world.now()
    const outcomeOf = () =>
      limiter.wait('k', { maxWait: 300 }).then(
        () => world.now() - start,
        ({ code, result }) => [code, world.now() - start, result.retryAfterMs],
      )
    const refusal = ['RATE_LIMITED', 0, 400]
    expect(await Promise.all(Array.from({ length: 6 }, outcomeOf))).toEqual([
      0,
      100,
      200,
      300,
      refusal,
      refusal,
    ])
  },
)

contract('callers that fit the burst at the end of a block are not refused', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('partner', { limit: 3, per: '30s', blockFor: '1m' })
  await limiter.take('k', 3)
  await limiter.take('k')
  const start = world.now()
  const outcomeOf = () =>
    limiter.wait('k', { maxWait: '65s' }).then(
      () => world.now() - start,
      ({ result }) => [world.now() - start, result.retryAfterMs],
    )
  expect(await Promise.all(Array.from({ length: 4 }, outcomeOf))).toEqual([
    60_000,
    60_000,
    60_000,
    [0, 70_000],
  ])
})

contract('a caller that other processes keep waiting is refused by its maxWait', VIRTUAL, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()].map((app) => app.limiter('partner', EVEN))
  const ahead = resumeTimes(world, a, 30)
  await world.sleep(10)
  const start = world.now()
  await expect(b.wait('k', { maxWait: '1s' })).rejects.toMatchObject({ code: 'RATE_LIMITED' })
  expect(world.now() - start).toBeLessThanOrEqual(1005)
  await ahead
})

contract('a reset from elsewhere frees a waiter within seconds', VIRTUAL, async (world) => {
  const [a, b] = [await world.connect(), await world.connect()].map((app) =>
    app.limiter('plan', { limit: 1, per: '30d' }),
  )
  const start = world.now()
  const resuming = resumeTimes(world, a, 2)
  await world.sleep(100)
  await b.reset('k')
  expect((await resuming)[1] - start).toBe(2000)
})

contract("a waiter is not refused by the forecast for another's rule", VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('api', { limit: 1, per: '10s' })
  await limiter.take('k')
  const first = limiter.wait('k')
  await world.sleep('1s')
  await expect(limiter.wait('k', { maxWait: '15s' })).rejects.toMatchObject({ code: 'RATE_LIMITED' })
  const second = limiter.wait('k', { rule: { limit: 1000, per: '10s' }, maxWait: '15s' })
  expect(await Promise.all([first, second])).toMatchObject([{ allowed: true }, { allowed: true }])
})

contract('the pace holds when replies stall just after an outage', VIRTUAL, async (world) => {
  const app = await world.connect({ timeout: '5s' })
  app.on('outage', () => {})
  const limiter = app.limiter('partner', { limit: 1, per: '10s', burst: 3 })
  app.faults.cut()
  expect(await limiter.wait('k', 2)).toMatchObject({ degraded: true })
  app.faults.heal()
  await world.until(async () => !(await limiter.peek('k')).degraded)
  app.faults.delay(900, 'replies')
  const times = await resumeTimes(world, limiter, 3)
  app.faults.heal()
  times.push(...(await resumeTimes(world, limiter, 1)))
  expect(mostWithin(times, 9990)).toBe(3)
})
