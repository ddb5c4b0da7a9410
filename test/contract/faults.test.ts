import { expect } from 'vitest'
import { contract } from '../support/contract.js'

// As the library sets them: ioredis sends nothing twice on its own.
const NO_RESENDING = { maxRetriesPerRequest: 0, autoResendUnfulfilledCommands: false }
const SINGLE = { only: ['single', 'sentinel'] }

async function setUp(world, options?) {
  const redis = world.client(options)
  const key = `${world.prefix}n`
  await redis.get(key)
  return { redis, key }
}

function track(promise) {
  const state = { settled: false, promise: promise.finally(() => (state.settled = true)) }
  return state
}

contract('a frozen connection is silent, and what was sent runs when it heals', async (world) => {
  const { redis, key } = await setUp(world)
  redis.faults.freeze()
  const call = track(redis.incr(key))
  await world.sleep(50)
  expect([call.settled, await world.redis.get(key)]).toEqual([false, null])
  redis.faults.heal()
  expect(await call.promise).toBe(1)
  expect(await world.keys()).toEqual([key])
})

contract('with only the replies frozen, commands still run', async (world) => {
  const { redis, key } = await setUp(world)
  redis.faults.freeze('replies')
  const call = track(redis.incr(key))
  await world.until(() => world.redis.get(key))
  expect(call.settled).toBe(false)
  redis.faults.heal()
  expect(await call.promise).toBe(1)
})

contract('what a client sent before it gave up on a frozen server still runs', SINGLE, async (world) => {
  const { redis, key } = await setUp(world)
  redis.faults.freeze()
  const call = redis.incr(key)
  redis.disconnect()
  redis.stream.destroy()
  await expect(call).rejects.toThrow()
  redis.faults.heal()
  expect(await world.until(() => world.redis.get(key))).toBe('1')
})

contract('delays of several scopes and both ways add up', { virtual: true }, async (world) => {
  const { redis, key } = await setUp(world)
  redis.faults.delay('1s', 'both')
  world.faults.delay('30s')
  const start = world.now()
  expect(await Promise.all([redis.incr(key), redis.incr(key)])).toEqual([1, 2])
  expect(world.now() - start).toBe(32_000)
})

contract('a delayed reply keeps its place', async (world) => {
  const { redis, key } = await setUp(world)
  redis.faults.delayNextReply('incr', '100ms')
  const start = world.now()
  const [, value] = await Promise.all([redis.incr(key), redis.get(key)])
  expect(value).toBe('1')
  expect(world.now() - start).toBeGreaterThanOrEqual(100)
})

contract('a failed command does not run, and its neighbours get their own replies', async (world) => {
  const { redis, key } = await setUp(world)
  const failed = redis.faults.failNext(/^INCRBY \S+ 10$/, 'OOM no room')
  const results = await Promise.allSettled([1, 10, 100, 10].map((step) => redis.incrby(key, step)))
  expect(results.map((result) => result.value ?? result.reason.message)).toEqual([1, 'OOM no room', 101, 111])
  expect(await failed).toMatchObject({ name: 'INCRBY', from: 'client-1' })
})

contract('failAll lasts until it is healed', async (world) => {
  const { redis, key } = await setUp(world)
  redis.faults.failAll(undefined, 'OOM no room')
  await expect(redis.incr(key)).rejects.toThrow('OOM')
  await expect(redis.incr(key)).rejects.toThrow('OOM')
  redis.faults.heal()
  expect(await redis.incr(key)).toBe(1)
})

contract('the reply that is lost is that of a command that ran', SINGLE, async (world) => {
  const { redis, key } = await setUp(world, NO_RESENDING)
  redis.faults.loseNextReply()
  await expect(redis.evalsha('0'.repeat(40), 1, key)).rejects.toThrow('NOSCRIPT')
  const results = await Promise.allSettled([redis.ping(), redis.incr(key)])
  expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'rejected'])
  expect(await world.redis.get(key)).toBe('1')
})

contract('a held command waits for its release, and a held reply too', async (world) => {
  const { redis, key } = await setUp(world)
  const request = redis.faults.holdNext('incr')
  const reply = redis.faults.holdNextReply('incr')
  const call = track(redis.incr(key))
  await request.reached
  expect(await world.redis.get(key)).toBe(null)
  request.release()
  await reply.reached
  expect([await world.redis.get(key), call.settled]).toEqual(['1', false])
  reply.release()
  expect(await call.promise).toBe(1)
})

contract('a cut hits one client alone, which comes back when it heals', async (world) => {
  const [cut, other] = [await setUp(world), await setUp(world)]
  cut.redis.faults.cut()
  expect(await other.redis.incr(other.key)).toBe(1)
  await world.sleep(120)
  expect(cut.redis.faults.connections).toEqual([])
  cut.redis.faults.heal()
  expect(await cut.redis.incr(cut.key)).toBe(2)
})

contract('one connection can be frozen alone', SINGLE, async (world) => {
  const { redis, key } = await setUp(world)
  const twin = redis.duplicate()
  await twin.ping()
  const [first, second] = redis.faults.connections
  first.freeze()
  const call = track(redis.incr(key))
  expect([await twin.incr(key), call.settled]).toEqual([1, false])
  expect(redis.commands('incr').map(({ connection }) => connection)).toEqual([second.id])
  first.heal()
  expect(await call.promise).toBe(2)
})

for (const protocol of [2, 3]) {
  contract(
    `messages are not taken for replies in RESP${protocol}`,
    { only: ['engine', 'redis'] },
    async (world) => {
      const { redis, key } = await setUp(world, { protocol })
      const heard = []
      redis.on('message', (_, text) => heard.push(text))
      await redis.subscribe(key, `${key}2`)
      const ping = redis.faults.holdNext('ping')
      const pong = redis.faults.holdNextReply('ping')
      const pinging = redis.ping()
      await ping.reached
      await world.redis.publish(key, 'hello')
      await world.until(() => heard.length > 0)
      ping.release()
      await pong.reached
      pong.release()
      await pinging

      await redis.unsubscribe()
      redis.faults.failNext('incr', 'OOM no room')
      await expect(redis.incr(key)).rejects.toThrow('OOM')
      expect(await redis.incr(key)).toBe(1)
    },
  )
}

contract(
  'a restart keeps the data only when asked to',
  { exclusive: true, skip: ['cluster'] },
  async (world) => {
    const key = `${world.prefix}n`
    await world.redis.set(key, 'v', 'EX', 100)
    await world.restart({ keepData: true })
    expect(await world.redis.ttl(key)).toBeGreaterThan(60)
    await world.restart()
    expect(await world.redis.get(key)).toBe(null)
  },
)

contract('independent nodes have their own data and faults', { only: ['single'] }, async (world) => {
  const [a, b] = await world.nodes(2)
  const key = `${world.prefix}n`
  a.faults.failAll('set', 'OOM no room')
  await expect(a.client().set(key, 'v')).rejects.toThrow('OOM')
  await b.client().set(key, 'v')
  expect([await a.keys(), await b.keys()]).toEqual([[], [key]])
})

contract('forty days can be skipped', { virtual: true }, async (world) => {
  await world.redis.set(`${world.prefix}n`, 'v', 'EX', 40 * 86_400)
  world.skip('39d')
  expect(await world.keys()).toHaveLength(1)
  world.skip('25h')
  expect(await world.keys()).toEqual([])
})

contract('an app instance has faults of its own', async (world) => {
  const [cut, other] = [await world.connect({ timeout: '200ms' }), await world.connect()]
  cut.faults.cut()
  await expect(cut.ready()).rejects.toMatchObject({ code: 'UNAVAILABLE' })
  await other.ready()
  cut.faults.heal()
  await world.until(() =>
    cut.ready().then(
      () => true,
      () => false,
    ),
  )
  expect(cut.commands('ping').length).toBeGreaterThan(0)
})
