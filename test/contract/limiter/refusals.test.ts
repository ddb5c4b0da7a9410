import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { connectQuietly, OPENERS, passes, takeMany } from './takes.js'

const VIRTUAL = { virtual: true }
const LOCK_OUT = { limit: 2, per: '1s', blockFor: '1h' }

for (const [where, open] of Object.entries(OPENERS)) {
  contract(
    `${where}, an attempt that succeeds after its window has ended lifts the block`,
    VIRTUAL,
    async (world) => {
      const limiter = await open(world, { limit: 1, per: '1s', algorithm: 'fixed-window', blockFor: '1h' })
      const [decision] = await takeMany(limiter, 'k', 2)
      await world.sleep('2s')
      await limiter.refund('k', { decision })
      expect(await limiter.take('k')).toMatchObject({ allowed: true })
    },
  )

  contract(`${where}, the first refusal blocks a key, and later ones add nothing`, VIRTUAL, async (world) => {
    const limiter = await open(world, LOCK_OUT)
    await limiter.take('k', 2)
    expect((await limiter.peek('k')).retryAfterMs).toBe(500)
    expect(await limiter.take('k')).toMatchObject({ retryAfterMs: 3_600_000, resetAfterMs: 3_600_000 })
    await limiter.refund('k', 2)
    world.skip(3_599_999)
    expect(await limiter.take('k')).toMatchObject({ allowed: false, remaining: 0, retryAfterMs: 1 })
    await world.sleep(1)
    expect(await passes(limiter, 'k', 2)).toBe(2)
  })

  contract(`${where}, an attempt that succeeds lifts the block that it helped to start`, async (world) => {
    const limiter = await open(world, { limit: 2, per: '15m', algorithm: 'sliding-window', blockFor: '1h' })
    const [decision, , refusal] = await takeMany(limiter, 'k', 3)
    await limiter.refund('k', { decision: refusal })
    expect((await limiter.peek('k')).retryAfterMs).toBeGreaterThan(3_500_000)
    await limiter.refund('k', { decision })
    expect(await passes(limiter, 'k', 9)).toBe(1)
    expect((await limiter.peek('k')).retryAfterMs).toBeGreaterThan(3_500_000)
  })

  contract(`${where}, only the rule that refuses starts its block`, VIRTUAL, async (world) => {
    const limiter = await open(world, [
      { limit: 1, per: '1s' },
      { limit: 2, per: '1m', algorithm: 'sliding-window', blockFor: '10s' },
    ])
    await limiter.take('k')
    expect((await limiter.take('k')).retryAfterMs).toBe(1000)
    await world.sleep('1s')
    await limiter.take('k')
    await world.sleep('54s')
    expect((await limiter.take('k')).retryAfterMs).toBe(10_000)
  })

  contract(`${where}, a cost above the burst is refused for ever, and costs nothing`, async (world) => {
    const limiter = await open(world, { limit: 100, per: '100d', burst: 5, blockFor: '1h' })
    await limiter.take('k')
    for (const cost of [6, Number.MAX_SAFE_INTEGER]) {
      const never = { allowed: false, remaining: 4, retryAfterMs: Infinity }
      expect([await limiter.take('k', cost), await limiter.peek('k', cost)]).toMatchObject([never, never])
      await expect(limiter.wait('k', cost)).rejects.toMatchObject({ code: 'RATE_LIMITED', result: never })
    }
    expect((await limiter.take('k', 4)).allowed).toBe(true)
  })
}

contract('every process sees a block, and reset lifts it', async (world) => {
  const [a, b] = [await world.connect(), await world.connect()].map((app) => app.limiter('login', LOCK_OUT))
  expect(await passes(a, 'k', 3)).toBe(2)
  expect((await b.take('k')).retryAfterMs).toBeGreaterThan(3_500_000)
  await b.reset('k')
  expect((await a.take('k')).allowed).toBe(true)
})

contract('an outage lifts no block that the process has seen', VIRTUAL, async (world) => {
  const app = await connectQuietly(world)
  const limiter = app.limiter('login', LOCK_OUT)
  await Promise.all(['blocked', 'lifted'].map((key) => passes(limiter, key, 3)))
  await (await world.connect()).limiter('login', LOCK_OUT).reset('lifted')
  await limiter.take('lifted')
  const [decision] = await takeMany(limiter, 'refunded', 3)
  await limiter.refund('refunded', { decision })
  const [late] = await takeMany(limiter, 'refunded late', 3)
  app.faults.cut()
  await limiter.refund('refunded late', { decision: late })
  expect(await limiter.take('blocked')).toMatchObject({ degraded: true, retryAfterMs: 3_600_000 })
  for (const key of ['lifted', 'refunded', 'refunded late'])
    expect(await limiter.take(key)).toMatchObject({ degraded: true, allowed: true })
})

contract('an outage lifts no block that the process has only peeked at', VIRTUAL, async (world) => {
  await passes((await world.connect()).limiter('login', LOCK_OUT), 'k', 3)
  const app = await connectQuietly(world)
  const limiter = app.limiter('login', LOCK_OUT)
  await limiter.peek('k')
  app.faults.cut()
  expect(await limiter.take('k')).toMatchObject({ degraded: true, retryAfterMs: 3_600_000 })
})

contract(
  'after a refund an outage keeps a block, and makes none of an allowance that was spent',
  VIRTUAL,
  async (world) => {
    const app = await connectQuietly(world)
    const limiter = app.limiter('login', { limit: 1, per: '1h', blockFor: '1h' })
    await Promise.all([passes(limiter, 'blocked', 2), limiter.take('spent')])
    await limiter.peek('spent')
    await Promise.all([limiter.refund('blocked'), limiter.refund('spent')])
    app.faults.cut()
    expect(await limiter.take('blocked')).toMatchObject({ degraded: true, retryAfterMs: 3_600_000 })
    expect(await limiter.take('spent')).toMatchObject({ degraded: true, allowed: true })
  },
)

contract('an outage makes no block of a cost that was only too large', VIRTUAL, async (world) => {
  const app = await connectQuietly(world)
  const limiter = app.limiter('api', [
    { limit: 10, per: '1d' },
    { limit: 100, per: '1s', blockFor: '1h' },
  ])
  await limiter.take('k', 5)
  expect(await limiter.take('k', 10)).toMatchObject({ allowed: false, remaining: 5 })
  app.faults.cut()
  expect(await limiter.take('k')).toMatchObject({ degraded: true, allowed: true })
})

contract('a limit of 0 refuses and one of Infinity passes, with no command', async (world) => {
  const app = await world.connect()
  const none = app.limiter('none', { limit: 0, per: '1m', burst: 5, whenUnavailable: 'allow' })
  const all = app.limiter('all', { limit: Infinity, calendar: 'month', whenUnavailable: 'deny' })
  world.clearCommands()
  expect(await none.take('k')).toMatchObject({
    allowed: false,
    limit: 0,
    remaining: 0,
    retryAfterMs: Infinity,
  })
  await expect(none.wait('k')).rejects.toMatchObject({ code: 'RATE_LIMITED' })
  for (const call of [all.take, all.peek, all.wait])
    expect(await call('k', 1e9)).toMatchObject({ allowed: true, limit: Infinity, remaining: Infinity })
  await all.refund('k')
  expect(app.commands(({ name }) => /eval/i.test(name))).toEqual([])
  expect(app.stats()).toMatchObject({ 'limiter:allowed': { count: 2 }, 'limiter:refused': { count: 2 } })
})

contract(
  'beside a rule of 0 nothing is charged, and beside one of Infinity the others count',
  async (world) => {
    const rate = { limit: 3, per: '1d' }
    const limiter = (await world.connect()).limiter('api', [{ limit: Infinity, calendar: 'day' }, rate])
    expect(await passes(limiter, 'k', 9, { rule: [rate, { limit: 0, calendar: 'day' }] })).toBe(0)
    expect(await passes(limiter, 'k', 9)).toBe(3)
  },
)

const withDouble = (offset, value) => (bytes) => (bytes.writeDoubleLE(value, offset), bytes)
const CORRUPTIONS = {
  text: () => 'hello',
  'a cut value': (bytes) => bytes.subarray(0, 40),
  'a count that is no number': withDouble(50, NaN),
  'a count without end': withDouble(50, Infinity),
  'a period of zero': withDouble(26, 0),
  'a hash': undefined,
}

for (const algorithm of ['token-bucket', 'sliding-window']) {
  contract(`${algorithm}: a key that holds something else fails alone, until it is reset`, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 5, per: '1d', algorithm })
    for (const [name, corrupt] of Object.entries(CORRUPTIONS)) {
      const key = `${world.prefix}limit:api:${name}`
      await limiter.take(name)
      if (corrupt) await world.redis.set(key, corrupt(await world.redis.getBuffer(key)))
      else await world.redis.del(key).then(() => world.redis.hset(key, 'a', 1))

      const outcomes = await Promise.allSettled(
        [`${name} 1`, name, `${name} 2`].map((each) => limiter.take(each)),
      )
      const fine = { value: { remaining: 4, degraded: false } }
      expect(outcomes, name).toMatchObject([fine, { reason: { code: 'MISCONFIGURED' } }, fine])
      await limiter.reset(name)
      expect(await limiter.take(name)).toMatchObject(fine.value)
    }
  })
}

contract('the refund of a decision gives back its cost, under its rule', async (world) => {
  const { take, wait, peek, refund } = (await world.connect()).limiter('api', { limit: 10, per: '1h' })
  const rule = { limit: 100, per: '30d' }
  for (const charge of [take, wait]) {
    await refund('k', { decision: await charge('k', 5) })
    await refund('plan', { decision: await charge('plan', { cost: 3, rule }) })
    expect([await peek('k'), await peek('plan', { rule })].map(({ remaining }) => remaining)).toEqual([
      10, 100,
    ])
  }
  await refund('k', { decision: await take('k', 5), cost: 2 })
  expect((await peek('k')).remaining).toBe(7)
})
