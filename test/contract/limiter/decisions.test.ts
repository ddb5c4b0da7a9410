import { expect } from 'vitest'
import { applyOperations } from '../../../src/patterns/limiter/script.js'
import { calls, contract } from '../../support/contract.js'
import { ALGORITHMS, BURSTY, passes, takeMany } from './takes.js'

const VIRTUAL = { virtual: true }

for (const algorithm of BURSTY) {
  contract(`${algorithm}: two processes together get exactly the limit`, async (world) => {
    const apps = [await world.connect(), await world.connect()]
    const limiters = apps.map((app) => app.limiter('api', { limit: 50, per: '1d', algorithm }))
    const [first, second] = await Promise.all(limiters.map((limiter) => passes(limiter, 'k', 40)))
    expect(first + second).toBe(50)
    expect(await limiters[0].take('other')).toMatchObject({ allowed: true, limit: 50, remaining: 49 })
  })

  contract(`${algorithm}: at 3 per 2 s, three calls at once all pass`, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 3, per: '2s', algorithm })
    const decisions = await takeMany(limiter, 'k', 4)
    expect(decisions.map(({ allowed }) => allowed)).toEqual([true, true, true, false])
    expect(decisions.map(({ remaining }) => remaining)).toEqual([2, 1, 0, 0])
  })

  contract(`${algorithm}: a refund may be nothing, or more than the limit`, VIRTUAL, async (world) => {
    const app = await world.connect()
    app.on('outage', () => {})
    const { take, peek, refund } = app.limiter('api', { limit: 9, per: '1d', algorithm })
    for (const degraded of [false, true]) {
      if (degraded) app.faults.cut()
      await take(7n, 4)
      await refund(7, 0)
      expect(await peek('7')).toMatchObject({ remaining: 5, degraded })
      await refund(7, Number.MAX_SAFE_INTEGER)
      expect(await passes({ take }, 7, 12)).toBe(9)
    }
  })

  contract(`${algorithm}: a refund gives back no more than was used`, async (world) => {
    const { take, peek, refund, reset } = (await world.connect()).limiter('api', {
      limit: 9,
      per: '1d',
      algorithm,
    })
    await take(7, 2)
    await take('7', 5)
    await refund(7, 6)
    expect(await peek(7, 8)).toMatchObject({ allowed: true, remaining: 8 })
    expect(await peek(7, 9)).toMatchObject({ allowed: false, remaining: 8 })
    await refund(7, 9)
    expect(await world.keys()).toEqual([])
    expect(await passes({ take }, 7, 12)).toBe(9)
    const [, afterReset] = await Promise.all([reset(7), take(7)])
    expect(afterReset.remaining).toBe(8)
  })
}

for (const algorithm of ALGORITHMS) {
  contract(`${algorithm}: idle time is not banked`, VIRTUAL, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 10, per: '1s', algorithm })
    await limiter.take('k')
    await world.sleep('1h')
    expect((await limiter.take('k', 10)).allowed).toBe(true)
    expect(await limiter.take('k', 10)).toMatchObject({ allowed: false, retryAfterMs: 1000 })
  })

  contract(`${algorithm}: refusals cost nothing, and waiting retryAfterMs is enough`, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 3, per: '700ms', algorithm })
    const [, ...refusals] = await takeMany(limiter, 'k', 51, 3)
    const waits = refusals.map(({ retryAfterMs }) => retryAfterMs)
    expect(waits[0]).toBe(700)
    expect(Math.max(...waits)).toBe(700)
    // A timer may fire a millisecond early.
    await world.sleep(waits.at(-1) + (world.virtual ? 0 : 1))
    expect((await limiter.take('k', 3)).allowed).toBe(true)
  })

  contract(`${algorithm}: an idle key expires, and not before it is full again`, VIRTUAL, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 1, per: '40d', algorithm })
    const { resetAfterMs } = await limiter.take('k')
    world.skip(resetAfterMs - 1)
    expect(await limiter.take('k')).toMatchObject({ allowed: false, retryAfterMs: 1 })
    await world.sleep(2)
    expect(await world.keys()).toEqual([])
  })

  contract(`${algorithm}: a server clock that steps back gives nothing extra`, VIRTUAL, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 2, per: '2s', algorithm })
    await limiter.take('k', 2)
    world.serverClock.step(-5000)
    const { allowed, retryAfterMs } = await limiter.take('k', 2)
    expect([allowed, retryAfterMs]).toEqual([false, 7000])
    await world.sleep(retryAfterMs)
    expect((await limiter.take('k', 2)).allowed).toBe(true)
  })
}

contract('a bucket lets its burst through at once, then its rate', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('api', { limit: 10, per: '1s', burst: 25 })
  expect(await passes(limiter, 'k', 40)).toBe(25)
  await world.sleep(350)
  expect(await passes(limiter, 'k', 40)).toBe(3)
  await world.sleep(50)
  expect(await passes(limiter, 'k', 40)).toBe(1)
})

contract(
  'a busy bucket lasts as long as it owes, and no longer than a whole refill',
  VIRTUAL,
  async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 30, per: '1m' })
    for (let count = 0; count < 40; count++) {
      const { resetAfterMs } = await limiter.take('k')
      const ttl = await world.redis.pttl(`${world.prefix}limit:api:k`)
      expect(ttl).toBeGreaterThanOrEqual(resetAfterMs)
      expect(ttl).toBeLessThanOrEqual(60_000)
      await world.sleep(300)
    }
  },
)

contract('the largest amounts stay exact', async (world) => {
  const limit = 999_999_999_999_989
  const limiter = (await world.connect()).limiter('bytes', { limit, per: '30d' })
  const decisions = await Promise.all([limit - 1, 1, 1].map((cost) => limiter.take('k', cost)))
  expect(decisions.map(({ allowed }) => allowed)).toEqual([true, true, false])
  expect(decisions[0].remaining).toBe(1)
})

contract(
  'a long window has a bounded log, and still holds its limit',
  { ...VIRTUAL, only: ['engine'] },
  async (world) => {
    const limiter = (await world.connect()).limiter('api', {
      limit: 1400,
      per: '10s',
      algorithm: 'sliding-window',
    })
    for (let count = 0; count < 1400; count++) {
      await limiter.take('k')
      world.serverClock.step(1)
    }
    expect(await world.redis.strlen(`${world.prefix}limit:api:k`)).toBeLessThan(1050 * 16)
    expect(await limiter.take('k')).toMatchObject({ allowed: false, retryAfterMs: 8600 })
    const { retryAfterMs } = await limiter.peek('k', 1201)
    expect(retryAfterMs).toBeGreaterThanOrEqual(9800)
    expect(retryAfterMs).toBeLessThanOrEqual(9810)
  },
)

contract('the decisions of one tick are one script call', { skip: ['cluster', 'proxy'] }, async (world) => {
  const app = await world.connect()
  const [a, b] = [app.limiter('a', { limit: 1, per: '1h' }), app.limiter('b', { limit: 5, per: '1h' })]
  const decisions = await Promise.all([a.take(1), a.take(1), b.take(1, 2), a.peek(2), b.take(2), b.take(2)])
  expect(decisions.map(({ remaining }) => remaining)).toEqual([0, 0, 3, 1, 4, 3])
  expect(app.commands(calls(applyOperations))).toHaveLength(1)
  expect(app.stats()).toMatchObject({ 'limiter:allowed': { count: 4 }, 'limiter:refused': { count: 1 } })
})

contract('resetting a key that was never used does nothing, alone or among takes', async (world) => {
  const limiter = (await world.connect()).limiter('api', { limit: 5, per: '1h' })
  await limiter.reset('unused')
  const [before, , after] = await Promise.all([limiter.take('k'), limiter.reset('unused'), limiter.take('k')])
  expect([before, after]).toMatchObject([
    { remaining: 4, degraded: false },
    { remaining: 3, degraded: false },
  ])
  expect(await world.keys()).toEqual([`${world.prefix}limit:api:k`])
})

contract('a bucket counts exactly, however much of a long period is used', async (world) => {
  const app = await world.connect()
  const limiter = app.limiter('api', { limit: 6000, per: '100y' })
  let used = 0
  // One token of this rule is 3e15 credits, so the second is past what an integer reply carries.
  for (const cost of [1, 1, 1, 5996, 1]) {
    used += cost
    expect(await limiter.take('k', cost)).toMatchObject({ allowed: true, remaining: 6000 - used })
  }
  const { allowed, retryAfterMs } = await limiter.take('k')
  expect([allowed, Math.round(retryAfterMs / 3_600_000)]).toEqual([false, 146])
})

contract('names and keys never run together, and a long key is stored short', async (world) => {
  const app = await world.connect()
  const long = 'x'.repeat(100_000)
  const pairs = [
    ['a:b', 'c'],
    ['a', 'b:c'],
    ['a%3Ab', 'c'],
    ['a}b', '{}'],
    ['a', `${long}1`],
    ['a', `${long}2`],
  ]
  for (const [name, key] of pairs)
    expect(await passes(app.limiter(name, { limit: 1, per: '1h' }), key, 2)).toBe(1)
  for (const key of await world.keys()) expect(key.length).toBeLessThan(100)
})

contract('a bad argument is named before anything is sent', { only: ['engine'] }, async (world) => {
  const app = await world.connect()
  const bad = (name) =>
    expect.objectContaining({ code: 'BAD_ARGUMENT', message: expect.stringContaining(name) })
  const rule = { limit: 5, per: '1m' }
  const faults = {
    limit: [-1, -Infinity, NaN, 1.5, '5', undefined, 1e15],
    per: [60, '60', 0, undefined],
    burst: [0, 1e14],
    algorithm: ['gcra'],
    blockFor: [60, -1, Infinity],
    calendar: ['week', 'day'],
    timeZone: ['UTC'],
    whenUnavailable: ['open'],
    windowMs: [1000],
  }
  for (const [option, values] of Object.entries(faults)) {
    for (const value of values)
      expect(() => app.limiter('api', { ...rule, [option]: value })).toThrow(bad(option))
  }
  for (const fault of [
    { timeZone: 'Mars/Olympus' },
    { timeZone: 1 },
    { burst: 2 },
    { algorithm: 'sliding-window' },
  ]) {
    expect(() => app.limiter('api', { limit: 5, calendar: 'day', ...fault })).toThrow(
      bad(Object.keys(fault)[0]),
    )
  }
  expect(() => app.limiter('', rule)).toThrow(bad('name'))
  expect(() => app.limiter('api', [])).toThrow(bad('rule'))
  expect(() => app.limiter('api', { ...rule, burst: 2, algorithm: 'sliding-window' })).toThrow(bad('burst'))

  const limiter = app.limiter('api', [{ limit: 100, per: '1h' }, rule])
  for (const call of [limiter.take, limiter.peek, limiter.wait, limiter.refund]) {
    for (const key of ['', undefined, null, NaN, {}]) await expect(call(key)).rejects.toEqual(bad('key'))
    for (const cost of call === limiter.refund ? [-1, 0.5, '1'] : [0, -1, 0.5, '1', Infinity])
      await expect(call('k', cost)).rejects.toEqual(bad('cost'))
    await expect(call('k', { weight: 2 })).rejects.toEqual(bad('weight'))
  }
  await expect(limiter.wait('k', { maxWait: '5' })).rejects.toEqual(bad('maxWait'))
  expect(app.commands()).toEqual([])
})
