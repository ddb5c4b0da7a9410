import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TTL } from '../cache/support.js'

const REFUSALS = {
  full: "OOM command not allowed when used memory > 'maxmemory'.",
  'read-only': "READONLY You can't write against a read only replica.",
  loading: 'LOADING Redis is loading the dataset in memory',
  busy: 'BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.',
}

async function expectOutageBehaviour({ cacheAside, lock, limiter, bloom }) {
  const guard = { filter: bloom('ids', { capacity: 100 }), item: 'unknown' }
  expect(await cacheAside('k', () => 'loaded', { ...TTL, guard })).toBe('loaded')
  await expect(lock.withLock('job', () => {}, { wait: 200 })).rejects.toMatchObject({ code: 'UNAVAILABLE' })
  expect(await limiter('api', { limit: 5, per: '1m' }).take('ada')).toMatchObject({
    allowed: true,
    degraded: true,
  })
  await expect(guard.filter.add(1)).rejects.toMatchObject({ code: 'UNAVAILABLE' })
}

const OWN_SERVER = { exclusive: true, only: ['engine', 'redis'] }
const QUICK = { timeout: '400ms' }

for (const [state, error] of Object.entries(REFUSALS)) {
  contract(
    `a Redis that says it is ${state} gives each pattern its outage behaviour`,
    { virtual: true },
    async (world) => {
      const app = await world.connect()
      app.faults.failAll(undefined, error)
      await expectOutageBehaviour(app)
      await expect(app.cache.update('k', () => {})).rejects.toMatchObject({ code: 'UNAVAILABLE' })
      app.faults.heal()
      await world.sleep('5s')
      await app.lock.withLock('job', () => {})
      expect(app.stats()).toMatchObject({ outage: { count: 1 }, recovery: { count: 1 } })
    },
  )
}

contract('a Redis that is really full gives each pattern its outage behaviour', OWN_SERVER, async (world) => {
  const app = await world.connect(QUICK)
  await world.redis.config('SET', 'maxmemory', '1')
  await expectOutageBehaviour(app)
})

contract(
  'a primary that is made a replica is no longer read from',
  { ...OWN_SERVER, only: ['redis'] },
  async (world) => {
    const app = await world.connect(QUICK)
    const [other] = await world.nodes(1)
    await other.redis.config('SET', 'repl-diskless-sync-delay', '600')
    await app.cacheAside('k', () => 'cached', TTL)
    await world.redis.replicaof(other.redis.options.host, other.redis.options.port)
    await world.until(async () => (await app.cacheAside('k', () => 'loaded', TTL)) === 'loaded')
    expect(await world.redis.exists(`${world.prefix}cache:k`)).toBe(1)
    await expectOutageBehaviour(app)
  },
)

contract(
  'a Redis that is stuck in a script gives each pattern its outage behaviour',
  { config: { 'lua-time-limit': 10 }, only: ['redis'] },
  async (world) => {
    const app = await world.connect(QUICK)
    const seconds = "local start = redis.call('TIME')[1] while redis.call('TIME')[1] - start < 10 do end"
    const stuck = world
      .client()
      .eval(seconds, 0)
      .catch(() => {})
    await world.until(() =>
      world.redis.ping().then(
        () => false,
        () => true,
      ),
    )
    await expectOutageBehaviour(app)
    await world.redis.script('KILL')
    await stuck
  },
)

contract(
  'the writes of one moment share one WAIT, which holds up no hit',
  { only: ['sentinel'], skip: ['no-wait'] },
  async (world) => {
    const app = await world.connect()
    await app.cacheAside('hot', () => 'cached', TTL)
    const wait = app.faults.holdNext('wait')
    let landed = 0
    const writes = Array.from({ length: 20 }, (_, index) =>
      app.cache.invalidate(`k${index}`).then(() => landed++),
    )
    await wait.reached
    expect([await app.cacheAside('hot', () => 'loaded', TTL), landed]).toEqual(['cached', 0])
    wait.release()
    await Promise.all(writes)
    // The replies may come in two reads from the socket.
    expect(app.commands('wait').length).toBeLessThanOrEqual(2)
  },
)

contract('replicas: n is never waived', { virtual: true }, async (world) => {
  const app = await world.connect({ replicas: 1 })
  for (let round = 0; round < 3; round++) {
    await expect(app.cache.update('k', () => {})).rejects.toThrow('0 of 1 replicas acknowledged')
    await world.sleep('10s')
  }
})
