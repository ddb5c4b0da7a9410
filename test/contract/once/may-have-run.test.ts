import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf } from '../lock/subjects.js'
import { KEEP, connect, dieAfterRecording, fail, start, step, told } from './support.js'

const BRIEF = { keep: '1m' }
const OWN = { ...TIMED, exclusive: true }
const ONE_SERVER = { only: ['engine', 'redis'] }
const evicting = (policy) => ({ maxmemory: '100mb', 'maxmemory-policy': policy })

/** An app that does not declare its Redis durable, once the doubt about a new server has passed. */
async function settled(world) {
  const app = await connect(world, { durable: false })
  expect(await app.once('first', told, BRIEF)).toBe(true)
  await world.sleep('2m')
  expect(await app.once('second', told, BRIEF)).toBe(false)
  return app
}

contract('work that throws is not done, and the next is told', async (world) => {
  const { once } = await connect(world)
  expect(await failureOf(once('k', fail, KEEP))).toMatchObject({ message: 'declined' })
  expect([await once('k', told, KEEP), await once('other', told, KEEP)]).toEqual([true, false])
})

contract('a lost reply alone tells nobody, and loses no result', TIMED, async (world) => {
  const app = await connect(world)
  await app.once('first', told, KEEP)
  const lost = ['begin', 'finish'].map((name) => app.faults.loseNextReply(step(name)))
  expect([await app.once('k', told, KEEP), await app.once('k', fail, KEEP)]).toEqual([false, false])
  await Promise.all(lost)
})

for (const ttl of ['5s', '70s']) {
  contract(
    `work far longer than keep runs alone, and its death is told, with a ttl of ${ttl}`,
    TIMED,
    async (world) => {
      const [dead, next] = [await connect(world), await connect(world)]
      const options = { keep: '1s', ttl, wait: Infinity }
      const attempt = await start(dead, 'k', options)
      await world.sleep(ttl === '5s' ? '70s' : '150s')
      const result = next.once(
        'k',
        ({ mayHaveRun, token }) => [mayHaveRun, token > attempt.token, world.now()],
        options,
      )
      await world.sleep('5s')
      const killedAt = world.now()
      dead.kill()
      expect(await result).toEqual([true, true, expect.toSatisfy((at) => at > killedAt)])
    },
  )
}

contract('after a lost lease the next is told, and both get the first result', TIMED, async (world) => {
  const [slow, next] = [await connect(world), await connect(world)]
  const attempt = await start(slow, 'k')
  slow.pause()
  expect(await next.once('k', told, KEEP)).toBe(true)
  expect(attempt.signal.aborted).toBe(true)
  slow.resume()
  attempt.complete('late')
  expect([await attempt.result, await slow.once('k', fail, KEEP)]).toEqual([true, true])
})

contract('a late attempt keeps its own result where the first cannot be read', TIMED, async (world) => {
  const [slow, next] = [await connect(world), await connect(world)]
  const attempt = await start(slow, 'k')
  slow.pause()
  await next.once('k', () => Symbol(), KEEP)
  slow.resume()
  attempt.complete('late')
  expect(await attempt.result).toBe('late')
})

contract('a caller that waited for longer than the result was kept is told', TIMED, async (world) => {
  const [dying, next] = [await connect(world), await connect(world)]
  const attempt = await start(dying, 'k', { keep: '10s' })
  const waiting = next.once('k', told, { keep: '10s' })
  await world.sleep('1s')
  await dieAfterRecording(dying, attempt, 'paid')
  expect(await waiting).toBe(true)
})

contract('work that completes after its lease, with no successor, is done', TIMED, async (world) => {
  const app = await connect(world)
  const attempt = await start(app, 'k')
  app.pause()
  await world.sleep('40s')
  app.resume()
  attempt.complete('late')
  expect([await attempt.result, await app.once('k', fail, KEEP)]).toEqual(['late', 'late'])
})

contract('work does not start on an answer that outlived its lease', TIMED, async (world) => {
  const [slow, next] = [await connect(world, { timeout: '1m' }), await connect(world)]
  await slow.once('first', told, KEEP)
  const reply = slow.faults.holdNextReply(step('begin'))
  const failure = failureOf(slow.once('k', () => expect.unreachable(), { ...KEEP, ttl: '1s' }))
  await reply.reached
  await next.once('k', told, KEEP)
  reply.release()
  expect(await failure).toMatchObject({ code: 'UNAVAILABLE' })
})

const LOSSES = {
  'a restart with no data': (world) => world.restart({ keepData: false }),
  'a restart from an older snapshot': (world) => world.restart({ keepData: 'saved' }),
  FLUSHALL: (world) => world.redis.flushall(),
  'the loss of its buckets alone': async (world) => world.redis.del(await world.keys()),
}

for (const [loss, strike] of Object.entries(LOSSES)) {
  for (const who of ['the same process', 'a new process']) {
    contract(`after ${loss}, ${who} is told for keep`, OWN, async (world) => {
      let app = await settled(world)
      await world.save()
      expect(await app.once('k', told, BRIEF)).toBe(false)
      if (who === 'a new process') await app.close()
      await strike(world)
      if (who === 'a new process') app = await connect(world, { durable: false })
      expect(await app.once('k', told, BRIEF)).toBe(true)
      await world.sleep('55s')
      expect(await app.once('{k} in the same bucket', told, BRIEF)).toBe(true)
      await world.sleep('2m')
      expect(await app.once('k', told, BRIEF)).toBe(false)
    })
  }
}

contract('a result that outlived a restart is served while locks are paused', OWN, async (world) => {
  const app = await settled(world)
  await app.once('k', () => 'paid', BRIEF)
  await world.restart({ keepData: true })
  expect(await app.once('k', fail, { ...BRIEF, wait: '5s' })).toBe('paid')
})

contract('FLUSHALL of a durable Redis is told at once', { ...ONE_SERVER, exclusive: true }, async (world) => {
  const { once } = await connect(world)
  expect(await once('k', told, KEEP)).toBe(false)
  await world.redis.flushall()
  expect(await once('k', told, KEEP)).toBe(true)
})

for (const policy of ['volatile-lru', 'volatile-ttl']) {
  contract(
    `under ${policy} no record is lost`,
    { ...ONE_SERVER, config: evicting(policy) },
    async (world) => {
      const { once, cacheAside } = await connect(world)
      await once('done', () => 'paid', KEEP)
      await failureOf(once('thrown', fail, KEEP))
      const stat = async (name) => Number(new RegExp(`${name}:(\\d+)`).exec(await world.redis.info())[1])
      await world.redis.config('SET', 'maxmemory', (await stat('used_memory')) + 1_000_000)
      for (let id = 0; id < 80; id++) await cacheAside(`row:${id}`, () => 'x'.repeat(50_000), { ttl: '2h' })
      expect(await stat('evicted_keys')).toBeGreaterThan(20)
      expect(await Promise.all(['done', 'thrown', 'new'].map((key) => once(key, told, KEEP)))).toEqual([
        'paid',
        true,
        false,
      ])
    },
  )
}

contract(
  'under allkeys-lru nothing runs',
  { ...ONE_SERVER, config: evicting('allkeys-lru') },
  async (world) => {
    const { once } = await connect(world)
    expect(await failureOf(once('k', fail, KEEP))).toMatchObject({ code: 'MISCONFIGURED' })
  },
)

contract(
  'a full Redis records running work, starts none, and drops ended records',
  { ...ONE_SERVER, exclusive: true },
  async (world) => {
    const app = await connect(world)
    const attempt = await start(app, 'k')
    await app.once('brief', () => 'x', { keep: '50ms' })
    await world.redis.config('SET', 'maxmemory', '1')
    attempt.complete('paid')
    expect([await attempt.result, await app.once('k', fail, KEEP)]).toEqual(['paid', 'paid'])
    await world.sleep(60)
    expect(await failureOf(app.once('brief', fail, { ...KEEP, wait: 0 }))).toMatchObject({
      code: 'UNAVAILABLE',
    })
    expect((await world.keys()).filter((key) => key.includes(':once-ends:'))).toHaveLength(1)
  },
)
