import { expect } from 'vitest'
import { ACQUIRE, RENEW } from '../../../src/patterns/lock/scripts.js'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf, singleLock } from './subjects.js'

const OWN_SERVER = { exclusive: true, only: ['engine', 'redis'] }

contract('a full Redis grants nothing, but renews and releases', OWN_SERVER, async (world) => {
  const subject = singleLock(world)
  const app = await subject.connect()
  app.on('outage', () => {})
  const holds = [
    await app.acquire('plain', { ttl: '1500ms' }),
    await app.acquire('owned', { owner: 'saga', ttl: '1500ms' }),
  ]
  await world.redis.config('SET', 'maxmemory', '1')
  await world.sleep('1.6s')
  expect(await failureOf(app.tryAcquire('new'))).toMatchObject({ code: 'UNAVAILABLE' })
  expect(await Promise.all(holds.map((hold) => hold.release()))).toEqual([true, true])
  expect(await subject.leftovers()).toEqual([])
})

contract('a free lock costs two commands', TIMED, async (world) => {
  const { lock } = await world.connect({ durable: true })
  world.clearCommands()
  await lock.withLock('job', () => lock.withLock('job', () => {}))
  expect(world.commands()).toHaveLength(2)
})

contract('locks work on after the scripts are flushed', TIMED, async (world) => {
  const { lock } = await world.connect({ durable: true })
  for (const options of [{}, { owner: 'saga' }, {}, { owner: 'saga' }]) {
    await lock.withLock('job', () => world.flushScripts(), options)
  }
  expect(await singleLock(world).leftovers()).toEqual([])
})

contract(
  'a grant and a renewal count only once a replica has them',
  { only: ['sentinel', 'cluster'], skip: ['no-wait'] },
  async (world) => {
    const app = await world.connect({ durable: true })
    const sent = () =>
      app.commands((command) => [ACQUIRE.sha, RENEW.sha].includes(command.sha) || command.name === 'WAIT')
    const kinds = () => sent().map(({ name }) => (name === 'WAIT' ? name : 'script'))
    world.clearCommands()
    const hold = await app.lock.acquire('job', { ttl: '4s' })
    expect(kinds().slice(0, 2)).toEqual(['script', 'WAIT'])
    world.clearCommands()
    await world.until(() => sent().length >= 2)
    expect(kinds().slice(0, 2)).toEqual(['script', 'WAIT'])
    await hold.release()
  },
)

contract('a cache loader does not own the locks of the caller that started it', TIMED, async (world) => {
  const { lock, cacheAside } = await world.connect({ durable: true })
  const load = async () => (await lock.tryAcquire('job')) === null
  expect(await lock.withLock('job', () => cacheAside('key', load, { ttl: '1m' }))).toBe(true)
})

contract('locks that are asked for in one tick travel together', TIMED, async (world) => {
  const { lock } = await world.connect({ durable: true })
  world.clearCommands()
  const names = Array.from({ length: 30 }, (_, index) => `job:${index}`)
  expect(await Promise.all(names.map((name) => lock.withLock(name, () => name)))).toEqual(names)
  expect(world.commands().length).toBeLessThanOrEqual(5)
})

contract('a call that is aborted in the tick of its batch leaves no lock', TIMED, async (world) => {
  const { lock } = await world.connect({ durable: true })
  await world.sleep(1)
  const controller = new AbortController()
  const { signal } = controller
  const failures = ['a', 'b', 'c'].map((name) => failureOf(lock.acquire(name, { signal })))
  controller.abort('stop')
  expect(await Promise.all(failures)).toEqual(['stop', 'stop', 'stop'])
  await world.sleep(1)
  expect(await singleLock(world).leftovers()).toEqual([])
})

contract(
  'a grant that fails halfway leaves no lock for ever',
  { exclusive: true, only: ['redis'] },
  async (world) => {
    const { lock } = await world.connect({ durable: true })
    await world.redis.acl('SETUSER', 'default', '-pexpireat')
    expect(await failureOf(lock.withLock('job', () => {}, { ttl: '200ms' }))).toMatchObject({
      code: 'MISCONFIGURED',
    })
    await world.redis.acl('SETUSER', 'default', '+pexpireat')
    expect(await lock.withLock('job', () => 'ran', { wait: '2s' })).toBe('ran')
  },
)
