import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { BURSTY, passes } from './takes.js'

const VIRTUAL = { virtual: true }

contract('several rules are charged all or none', VIRTUAL, async (world) => {
  const limiter = (await world.connect()).limiter('api', [
    { limit: 3, per: '1s' },
    { limit: 5, per: '1h', algorithm: 'sliding-window', name: 'hourly' },
  ])
  expect(await passes(limiter, 'k', 20)).toBe(3)
  await world.sleep('1s')
  expect(await passes(limiter, 'k', 20)).toBe(2)
  expect(await limiter.take('k')).toEqual({
    allowed: false,
    limit: 5,
    remaining: 0,
    retryAfterMs: 3_599_000,
    resetAfterMs: 3_600_000,
    degraded: false,
    rules: [
      {
        name: 'api-1s',
        limit: 3,
        perMs: 1000,
        remaining: 1,
        retryAfterMs: 0,
        refillAfterMs: 334,
        resetAfterMs: 667,
      },
      {
        name: 'hourly',
        limit: 5,
        perMs: 3_600_000,
        remaining: 0,
        retryAfterMs: 3_599_000,
        refillAfterMs: 3_599_000,
        resetAfterMs: 3_600_000,
      },
    ],
  })
})

contract('two rules of one period each keep their own count', async (world) => {
  const rules = [
    { limit: 1, per: '1d', burst: 6 },
    { limit: 4, per: '1d' },
  ]
  expect(await passes((await world.connect()).limiter('api', rules), 'k', 9)).toBe(4)
})

for (const algorithm of BURSTY) {
  contract(`${algorithm}: moving between plans hands out no fresh allowance`, async (world) => {
    const plan = (limit) => ({ rule: { limit, per: '1d', algorithm } })
    const limiter = (await world.connect()).limiter('api', plan(5).rule)
    expect(await passes(limiter, 'k', 3)).toBe(3)
    expect(await passes(limiter, 'k', 20, plan(10))).toBe(7)
    expect(await limiter.take('k')).toMatchObject({ allowed: false, remaining: 0 })
    expect(await passes(limiter, 'k', 20, plan(10))).toBe(0)
  })

  contract(`${algorithm}: after a downgrade, waiting retryAfterMs is enough`, VIRTUAL, async (world) => {
    const limiter = (await world.connect()).limiter('api', { limit: 2, per: '1m', algorithm })
    await limiter.take('k', { cost: 1000, rule: { limit: 1000, per: '1m', algorithm } })
    const { retryAfterMs } = await limiter.take('k')
    expect(retryAfterMs).toBeLessThanOrEqual(60_000)
    await world.sleep(retryAfterMs - 1)
    expect((await limiter.take('k')).allowed).toBe(false)
    await world.sleep(1)
    expect((await limiter.take('k')).allowed).toBe(true)
  })
}

contract('another period or algorithm starts from what was used', async (world) => {
  const limiter = (await world.connect()).limiter('api', { limit: 5, per: '1d' })
  const changes = [{ per: '2d' }, { per: '1d', algorithm: 'sliding-window' }]
  for (const [key, change] of changes.entries()) {
    await limiter.take(key, 4)
    expect(await passes(limiter, key, 9, { rule: { limit: 6, ...change } })).toBe(2)
  }
})

contract('a rule that some calls leave out remembers its usage', VIRTUAL, async (world) => {
  const [second, hour] = [
    { limit: 5, per: '1s' },
    { limit: 6, per: '1h' },
  ]
  const limiter = (await world.connect()).limiter('api', [second, hour])
  await limiter.take('k', 5)
  await world.sleep('2s')
  await limiter.take('k', { rule: second })
  await world.sleep('2s')
  expect(await passes(limiter, 'k', 9, { rule: [hour, second] })).toBe(1)
})

contract('ever new rules cannot make a key grow', { only: ['engine', 'redis'] }, async (world) => {
  const limiter = (await world.connect()).limiter('api', { limit: 1, per: '1d' })
  for (let days = 1; days <= 30; days++) await limiter.take('k', { rule: { limit: 100, per: `${days}d` } })
  expect(await world.redis.strlen(`${world.prefix}limit:api:k`)).toBeLessThan(1000)
})
