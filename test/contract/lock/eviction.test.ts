import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf, singleLock } from './subjects.js'

const evicting = (policy) => ({ maxmemory: '100mb', 'maxmemory-policy': policy })
const ONE_SERVER = { only: ['engine', 'redis'] }

/** Fills the cache until Redis has evicted far more than it can hold. */
async function crowdOut(world, app) {
  const stat = async (name) => Number(new RegExp(`${name}:(\\d+)`).exec(await world.redis.info())[1])
  await world.redis.config('SET', 'maxmemory', (await stat('used_memory')) + 1_000_000)
  const row = 'x'.repeat(50_000)
  for (let id = 0; id < 150; id++) await app.cacheAside(`row:${id}`, () => row, { ttl: '1h' })
  expect(await stat('evicted_keys')).toBeGreaterThan(50)
}

for (const policy of ['volatile-lru', 'volatile-ttl']) {
  contract(
    `under ${policy} no held lock is lost`,
    { ...ONE_SERVER, config: evicting(policy) },
    async (world) => {
      // Its first lock leaves before it knows the server.
      const first = world.connectNow({ durable: true })
      const holds = [await first.lock.acquire('plain'), await first.lock.acquire('owned', { owner: 'saga' })]
      const rival = await singleLock(world).connect()
      await crowdOut(world, rival)
      expect([await rival.tryAcquire('plain'), await rival.tryAcquire('owned')]).toEqual([null, null])
      expect(await Promise.all(holds.map((hold) => hold.release()))).toEqual([true, true])
      expect(
        (await world.keys()).filter((key) => key.includes(':lock:plain') && !key.includes('fence')),
      ).toEqual([])
      expect(first.stats().warning.count).toBe(0)
    },
  )
}

contract(
  "a dead holder's pinned lock passes on with its lease, or is swept",
  { config: evicting('volatile-lru'), only: ['engine', 'proxy', 'bundled-cluster'] },
  async (world) => {
    const subject = singleLock(world)
    const [dead, live] = [await subject.connect(), await subject.connect()]
    await dead.acquire(['{job}wanted', '{job}forgotten'], { ttl: '2s' })
    expect(await subject.pttl('{job}forgotten')).toBe(-1)
    dead.kill()
    const startedAt = world.now()
    expect(await live.withLock('{job}wanted', () => world.now() - startedAt)).toBeCloseTo(2000, -2)
    await world.until(async () => !(await subject.isTaken('{job}forgotten')))
  },
)

contract(
  'a first lock long after a restart is granted at once',
  { ...TIMED, config: evicting('volatile-lru') },
  async (world) => {
    await world.connect()
    await world.restart({ keepData: false })
    await world.sleep('1m')
    const app = world.connectNow()
    expect(await app.lock.withLock('job', () => 'ran', { wait: 0 })).toBe('ran')
    expect(app.stats().warning.count).toBe(0)
  },
)

contract(
  'tokens rise though the fence is evicted and the clock steps back',
  { ...TIMED, config: evicting('volatile-lru') },
  async (world) => {
    const app = await singleLock(world).connect()
    const next = () => app.withLock('job', ({ token }) => token)
    const first = await next()
    expect(await world.redis.del(`${world.prefix}fence:{${world.prefix}lock:job}`)).toBe(1)
    world.serverClock.step(-5000)
    expect(await next()).toBeGreaterThan(first)
  },
)

contract(
  'under allkeys-lru locks are refused, until the setting is changed',
  { ...ONE_SERVER, config: evicting('allkeys-lru') },
  async (world) => {
    const subject = singleLock(world)
    const app = await subject.connect()
    const error = await failureOf(app.withLock('job', () => expect.unreachable()))
    expect(error).toMatchObject({
      code: 'MISCONFIGURED',
      message: expect.stringContaining('maxmemory-policy allkeys-lru'),
    })
    await world.until(async () => (await subject.leftovers()).length === 0)
    // With no limit, the policy evicts nothing.
    await world.redis.config('SET', 'maxmemory', '0')
    await world.until(() => app.withLock('job', () => true).catch(() => false))
  },
)

contract(
  'a held lock is pinned soon after the policy is changed',
  { ...TIMED, exclusive: true },
  async (world) => {
    const subject = singleLock(world)
    await using hold = await (await subject.connect()).acquire('job')
    await world.redis.config('SET', 'maxmemory', '100mb', 'maxmemory-policy', 'volatile-lru')
    await world.sleep('2.1s')
    expect([await subject.pttl('job'), hold.signal.aborted]).toEqual([-1, false])
  },
)
