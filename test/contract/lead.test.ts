import { setTimeout } from 'node:timers/promises'
import { expect } from 'vitest'
import { contract } from '../support/contract.js'
import { TIMED, gate } from './lock/subjects.js'
import { connect } from './once/support.js'

/** Leads with work that logs its start, and its end once the signal has aborted and `cleanUp` is done. */
function stand(app, log, name, cleanUp = () => {}) {
  const work = async ({ signal }) => {
    log.push(`${name} starts`)
    await new Promise((resolve) => signal.addEventListener('abort', resolve))
    await cleanUp()
    log.push(`${name} ends`)
    throw signal.reason
  }
  return app.lock.lead('job', work)
}

for (const how of ['stop', 'close']) {
  contract(`${how} hands over as soon as the work has ended`, async (world) => {
    const [a, b, log] = [await connect(world), await connect(world), []]
    const first = stand(a, log, 'a', () => world.sleep(30))
    await world.until(() => first.isLeader)
    const second = stand(b, log, 'b')
    await world.until(async () => (await b.lock.inspect('job')).waiting === 1)
    expect(second.isLeader).toBe(false)
    await (how === 'stop' ? first.stop() : a.close())
    await world.until(() => second.isLeader, { within: world.virtual ? '50ms' : '5s' })
    expect([first.isLeader, log]).toEqual([false, ['a starts', 'a ends', 'b starts']])
    expect(a.stats()['leader:error'].count).toBe(0)
  })
}

contract('after a loss it waits for the work to end, and stands again', TIMED, async (world) => {
  const [app, log, cleanUp] = [await connect(world), [], gate()]
  const leader = stand(app, log, 'a', () => cleanUp.opened)
  await world.until(() => leader.isLeader)
  app.pause()
  await world.sleep('31s')
  expect(leader.isLeader).toBe(false)
  app.resume()
  await world.sleep('10s')
  expect([leader.isLeader, log]).toEqual([false, ['a starts']])
  cleanUp.open()
  await world.until(() => leader.isLeader, { within: '100ms' })
  expect([log, app.stats()['leader:error'].count]).toEqual([['a starts', 'a ends', 'a starts'], 0])
})

contract('work that returns keeps the lead, and runs again after an outage', TIMED, async (world) => {
  const [app, terms] = [await connect(world), []]
  const leader = app.lock.lead('job', (context) => terms.push(context), { ttl: '2s' })
  await world.sleep('10s')
  expect([leader.isLeader, terms.length]).toEqual([true, 1])
  app.faults.cut()
  await world.sleep('2m')
  expect([leader.isLeader, terms[0].signal.reason.code]).toEqual([false, 'LOCK_LOST'])
  app.faults.heal()
  await world.until(() => leader.isLeader)
  expect(terms[1].token).toBeGreaterThan(terms[0].token)
  expect(app.stats()['leader:error'].count).toBe(0)
})

contract('an error is an event, and the pause doubles', TIMED, async (world) => {
  const [app, events, starts, signals] = [await connect(world), [], [], []]
  app.on('leader:error', (event) => events.push(event))
  const leader = app.lock.lead('job', ({ signal }) => {
    starts.push(world.now())
    signals.push(signal)
    throw 'broken'
  })
  await world.sleep('100s')
  const pauses = starts.slice(1).map((at, index) => Math.round((at - starts[index]) / 1000))
  expect(pauses).toEqual([1, 2, 4, 8, 16, 30, 30])
  expect(events).toEqual(Array(8).fill({ name: 'job', error: 'broken' }))
  expect([signals.every(({ aborted }) => aborted), (await app.lock.inspect('job')).status]).toEqual([
    true,
    'free',
  ])
  await leader.stop()
  expect([world.now() - starts[0] < 101_000, app.warnings]).toEqual([true, []])
})

contract(
  'a Redis that refuses locks is a warning where nobody listens',
  { ...TIMED, config: { maxmemory: '1gb', 'maxmemory-policy': 'allkeys-lru' } },
  async (world) => {
    const app = await connect(world)
    const leader = app.lock.lead('job', () => {})
    await world.sleep('5s')
    expect([leader.isLeader, app.warnings]).toEqual([false, ['HOLDFAST_LEADER_FAILED']])
  },
)

contract(
  'stop works before the first term, from within the work, and on work that Node aborts',
  TIMED,
  async (world) => {
    const app = await connect(world)
    await app.lock.lead('job', () => expect.unreachable()).stop()
    const quitter = app.lock.lead('job', () => quitter.stop())
    const sleeper = app.lock.lead('job', ({ signal }) => setTimeout(1e6, undefined, { signal }))
    await world.until(() => sleeper.isLeader)
    await Promise.all([quitter.stop(), sleeper.stop(), sleeper.stop()])
    expect([(await app.lock.inspect('job')).status, app.stats()['leader:error'].count]).toEqual(['free', 0])
  },
)

contract("the work re-enters the leader's lock", TIMED, async (world) => {
  const [{ lock }, { open, opened }] = [await connect(world), gate()]
  lock.lead('job', async ({ token }) => open(await lock.withLock('job', (inner) => inner.token === token)))
  expect(await opened).toBe(true)
})

contract('bad arguments and a closed instance throw at once', TIMED, async (world) => {
  const { lock, close } = await connect(world)
  const work = () => {}
  const withCode = (code) => expect.objectContaining({ code })
  for (const args of [['', work], [['a'], work], ['a'], ['a', work, { ttl: 30 }], ['a', work, { wait: 0 }]])
    expect(() => lock.lead(...args)).toThrow(withCode('BAD_ARGUMENT'))
  await close()
  expect(() => lock.lead('a', work)).toThrow(withCode('CLOSED'))
})
