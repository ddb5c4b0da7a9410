import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { connectQuietly, OPENERS, passes, setServerTime } from './takes.js'

const VIRTUAL = { virtual: true }
const HOUR = 3_600_000

contract(
  'a fixed window opens with its first charge, and is whole again at its end',
  VIRTUAL,
  async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 5, per: '1m', algorithm: 'fixed-window' })
    await world.sleep('17s')
    await limiter.take('k')
    await world.sleep('59s')
    expect(await passes(limiter, 'k', 9)).toBe(4)
    expect(await limiter.take('k')).toMatchObject({ retryAfterMs: 1000, resetAfterMs: 1000 })
    await world.sleep('1s')
    expect(await passes(limiter, 'k', 9)).toBe(5)
  },
)

const PERIODS = [
  ['month', undefined, '2027-02-01T00:00Z', 28 * 24],
  ['month', undefined, '2028-02-01T00:00Z', 29 * 24],
  ['month', 'Asia/Kathmandu', '2027-12-01T00:00+05:45', 31 * 24],
  ['month', 'Europe/Berlin', '2027-03-01T00:00+01:00', 31 * 24 - 1],
  ['month', 'europe/berlin', '2027-10-01T00:00+02:00', 31 * 24 + 1],
  ['day', 'America/New_York', '2027-03-14T00:00-05:00', 23],
  ['day', 'America/New_York', '2027-11-07T00:00-04:00', 25],
  ['day', 'Australia/Lord_Howe', '2027-10-03T00:00+10:30', 23.5],
  ['day', 'Pacific/Kiritimati', '2027-01-01T00:00+14:00', 24],
  // A day with no midnight, a day with two, and the day before one that was skipped.
  ['day', 'America/Santiago', '2024-09-08T01:00-03:00', 23],
  ['day', 'America/Havana', '2024-11-03T00:00-04:00', 25],
  ['day', 'Pacific/Apia', '2011-12-29T00:00-10:00', 24],
]

for (const [calendar, timeZone, start, hours] of PERIODS) {
  contract(
    `the ${calendar} from ${start} in ${timeZone ?? 'UTC'} has ${hours} hours by Redis's clock`,
    VIRTUAL,
    async (world) => {
      const limiter = (await world.connect()).limiter('plan', { limit: 3, calendar, timeZone })
      setServerTime(world, Date.parse(start) - 1)
      expect(await limiter.take('k', 3)).toMatchObject({ allowed: true, resetAfterMs: 1 })
      world.serverClock.step(1)
      expect(await limiter.take('k')).toMatchObject({ remaining: 2, resetAfterMs: hours * HOUR })
      world.serverClock.step(hours * HOUR - 1)
      expect(await passes(limiter, 'k', 9)).toBe(2)
      expect(await limiter.take('k')).toMatchObject({ allowed: false, retryAfterMs: 1 })
      world.serverClock.step(1)
      expect(await passes(limiter, 'k', 9)).toBe(3)
    },
  )
}

contract('processes whose clocks are months off share one quota', async (world) => {
  const apps = [await world.connect(), await world.connect()]
  apps[0].clock.step(100 * 24 * HOUR)
  apps[1].clock.step(-100 * 24 * HOUR)
  const limiters = apps.map((app) => app.limiter('plan', { limit: 10, calendar: 'month' }))
  expect([await passes(limiters[0], 'k', 7), await passes(limiters[1], 'k', 7)]).toEqual([7, 3])
  const [seconds] = await world.redis.time()
  const end = new Date(seconds * 1000 + (await limiters[0].peek('k')).retryAfterMs + 10_000)
  expect(end.toISOString()).toMatch(/-01T00:00:/)
})

contract('a quota and a rate are charged all or nothing', VIRTUAL, async (world) => {
  setServerTime(world, '2027-01-31T23:00Z')
  const limiter = (await world.connect()).limiter('api', [
    { limit: 3, per: '1s' },
    { limit: 5, calendar: 'month' },
  ])
  expect(await passes(limiter, 'k', 9)).toBe(3)
  await world.sleep('1s')
  expect(await passes(limiter, 'k', 9)).toBe(2)
  expect((await limiter.take('k')).rules).toMatchObject([
    { name: 'api-1s', remaining: 1 },
    { name: 'api-month', remaining: 0, retryAfterMs: HOUR - 1000 },
  ])
})

contract('in an outage a quota ends at the same midnight', VIRTUAL, async (world) => {
  const app = await connectQuietly(world)
  const limiter = app.limiter('plan', { limit: 2, calendar: 'day', timeZone: 'Asia/Tokyo' })
  setServerTime(world, '2031-05-05T23:59+09:00')
  await limiter.peek('k')
  app.faults.cut()
  expect(await passes(limiter, 'k', 9)).toBe(2)
  await world.sleep((await limiter.take('k')).retryAfterMs)
  expect(new Date(world.serverClock.now())).toEqual(new Date('2031-05-06T00:00+09:00'))
  expect(await passes(limiter, 'k', 9)).toBe(2)
})

for (const [where, open] of Object.entries(OPENERS)) {
  contract(
    `${where}, a refund of a window that has ended gives nothing to the next`,
    VIRTUAL,
    async (world) => {
      const limiter = await open(world, [
        { limit: 2, per: '1m', algorithm: 'fixed-window' },
        { limit: 9, per: '1h', algorithm: 'fixed-window' },
      ])
      const decision = await limiter.take('k')
      await world.sleep('61s')
      await limiter.take('k', 2)
      await limiter.refund('k', { decision })
      expect((await limiter.peek('k')).rules.map(({ remaining }) => remaining)).toEqual([0, 7])
    },
  )

  contract(`${where}, a sliding window refunds a decision's own charge`, VIRTUAL, async (world) => {
    const limiter = await open(world, { limit: 2, per: '10s', algorithm: 'sliding-window' })
    const decision = await limiter.take('k')
    await world.sleep('9s')
    await limiter.take('k')
    await limiter.refund('k', { decision })
    expect(await limiter.peek('k', 2)).toMatchObject({ remaining: 1, retryAfterMs: 10_000 })
  })

  contract(`${where}, a bucket whose refill is rounded stays usable`, VIRTUAL, async (world) => {
    const limiter = await open(world, { limit: 2 ** 40, per: '1d' })
    await limiter.take('k', 2 ** 40)
    world.skip(43_209_130)
    await limiter.take('k')
    expect(await limiter.take('k')).toMatchObject({ allowed: true })
  })
}
