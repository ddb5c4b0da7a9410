import { expect } from 'vitest'
import { applyOperations } from '../../../src/patterns/limiter/script.js'
import { calls, contract } from '../../support/contract.js'
import { connectQuietly, passes, takeMany } from './takes.js'

const RULE = { limit: 5, per: '1d' }

const untilBack = (world, limiter) => world.until(async () => !(await limiter.peek('k')).degraded)

for (const fault of ['cut', 'freeze']) {
  contract(`after a ${fault} the process decides alone by the same rule, and says so`, async (world) => {
    const app = await connectQuietly(world)
    const limiter = app.limiter('api', RULE)
    app.faults[fault]()
    const start = world.now()
    const decisions = await takeMany(limiter, 'k', 8)
    expect(world.now() - start).toBeLessThanOrEqual(world.virtual ? 500 : 3000)
    expect(decisions.map(({ remaining }) => remaining)).toEqual([4, 3, 2, 1, 0, 0, 0, 0])
    expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(5)
    expect(decisions.every(({ degraded }) => degraded)).toBe(true)
  })
}

contract('a second outage brings no second allowance', async (world) => {
  const app = await connectQuietly(world)
  app.faults.cut()
  expect(await passes(app.limiter('api', RULE), 'k', 3)).toBe(3)
  app.faults.heal()
  await untilBack(world, app.limiter('api', RULE))
  app.faults.cut()
  expect(await passes(app.limiter('api', RULE), 'k', 9)).toBe(2)
})

contract('whenUnavailable allows or denies everything', async (world) => {
  const app = await connectQuietly(world)
  const open = app.limiter('open', { ...RULE, whenUnavailable: 'allow' })
  const shut = app.limiter('shut', [RULE], { whenUnavailable: 'deny' })
  app.faults.cut()
  expect(await passes(open, 'k', 20)).toBe(20)
  expect(await open.wait('k')).toMatchObject({ allowed: true, degraded: true })
  expect(await shut.take('k')).toMatchObject({ allowed: false, degraded: true, retryAfterMs: 500 })
  await expect(shut.wait('k')).rejects.toMatchObject({ code: 'UNAVAILABLE' })
})

contract('a lost reply charges Redis once', async (world) => {
  const app = await connectQuietly(world)
  const limiter = app.limiter('api', RULE)
  app.faults.loseNextReply(calls(applyOperations))
  expect(await limiter.take('k')).toMatchObject({ allowed: true, degraded: true })
  await untilBack(world, limiter)
  expect((await limiter.peek('k')).remaining).toBe(4)
})

contract('a refund goes where the charge went', async (world) => {
  const app = await connectQuietly(world)
  const limiter = app.limiter('api', RULE)
  const shared = await limiter.take('k')
  app.faults.cut()
  const [local] = await takeMany(limiter, 'k', 2)
  await limiter.refund('k', { decision: shared })
  expect((await limiter.peek('k')).remaining).toBe(3)
  app.faults.heal()
  await untilBack(world, limiter)
  await limiter.refund('k', { decision: local })
  expect((await limiter.peek('k')).remaining).toBe(4)
  app.faults.cut()
  expect((await limiter.peek('k')).remaining).toBe(4)
})

contract('reset does not claim a success that Redis never saw', async (world) => {
  const app = await connectQuietly(world)
  app.faults.cut()
  await expect(app.limiter('api', RULE).reset('k')).rejects.toMatchObject({ code: 'UNAVAILABLE' })
})

contract('a forbidden command is an error, not an outage', async (world) => {
  const app = await connectQuietly(world)
  app.faults.failNext(calls(applyOperations), 'NOPERM this user has no permissions to run the command')
  await expect(app.limiter('api', RULE).take('k')).rejects.toMatchObject({ code: 'MISCONFIGURED' })
})

contract(
  'a full Redis counts as an outage',
  { exclusive: true, only: ['engine', 'redis'] },
  async (world) => {
    const limiter = (await connectQuietly(world)).limiter('api', RULE)
    await world.redis.set('filler', 'x'.repeat(1000))
    await world.redis.config('SET', 'maxmemory', '1')
    expect(await limiter.take('k')).toMatchObject({ allowed: true, degraded: true })
    expect(await passes(limiter, 'k', 9)).toBe(4)
  },
)

contract('an outage keeps only the 10,000 latest keys', { only: ['engine'] }, async (world) => {
  const app = await connectQuietly(world)
  const limiter = app.limiter('api', RULE)
  app.faults.cut()
  await Promise.all(Array.from({ length: 10_001 }, (_, key) => limiter.take(key)))
  expect((await limiter.peek(1)).remaining).toBe(4)
  expect((await limiter.peek(0)).remaining).toBe(5)
})
