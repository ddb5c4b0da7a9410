import { expect } from 'vitest'
import { CHECK_INTERVAL_MS } from '../../../src/client/connection/link.js'
import { READ_EPOCH } from '../../../src/client/topology/epoch.js'
import { ACQUIRE } from '../../../src/patterns/lock/scripts.js'
import { calls, contract } from '../../support/contract.js'
import { TIMED, failureOf } from './subjects.js'

const PAUSE_MS = 30_000
const token = (context) => context.token

/** An app that does not declare its Redis durable. */
async function connect(world, options) {
  const app = world.connectNow(options)
  const warnings = []
  app.on('outage', () => {})
  app.on('warning', (warning) => warnings.push(warning))
  await world.until(() =>
    app.ready().then(
      () => true,
      () => false,
    ),
  )
  return Object.assign(app, app.lock, { warnings })
}

contract(
  'a late reading of the epoch does not undo what a holder knows of a restart',
  TIMED,
  async (world) => {
    const holder = await connect(world)
    const hold = await holder.acquire('job')
    holder.faults.cut()
    await world.restart({ keepData: false })
    await connect(world)
    holder.faults.heal()
    const reading = holder.faults.holdNextReply(calls(READ_EPOCH))
    await world.until(() => holder.stats()['epoch:ended'].count === 1)
    reading.release()
    await world.sleep(1)
    expect(await hold.release()).toBe(true)
  },
)

const CRASHES = { empty: false, 'from a snapshot': 'saved' }

for (const [how, keepData] of Object.entries(CRASHES)) {
  contract(
    `after a restart ${how}, a holder keeps its lock against a process that started later`,
    { exclusive: true, skip: ['prefix', 'ioredis5'], timeout: 40_000 },
    async (world) => {
      const holder = await connect(world)
      await world.save()
      const hold = await holder.acquire('job')
      await world.restart({ keepData })
      const rival = await connect(world)
      await world.until(async () => (await rival.inspect('job').catch(() => ({}))).status === 'held')
      // A rival that connected first takes the server for a new one, until a call finds its check of the epoch due.
      await world.sleep(CHECK_INTERVAL_MS + 50)
      expect((await rival.inspect('job')).holders).toMatchObject([{ token: hold.token }])
      expect(await failureOf(rival.tryAcquire('job'))).toMatchObject({ code: 'UNAVAILABLE' })
      expect(await hold.release()).toBe(true)
    },
  )

  contract(`after a restart ${how}, a holder that cannot reconnect is waited out`, TIMED, async (world) => {
    const [holder] = [await connect(world), await connect(world)]
    await world.save()
    const hold = await holder.acquire('job')
    holder.faults.cut()
    await world.restart({ keepData })
    const restartedAt = world.now()
    const rival = await connect(world)

    const impatient = await failureOf(rival.acquire('job', { wait: '5s' }))
    expect(impatient).toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining('restarted') })
    const work = (context) => [hold.signal.aborted, context.token > hold.token, world.now() - restartedAt]
    expect(await rival.withLock('job', work, { ttl: '1s' })).toEqual([
      true,
      true,
      expect.closeTo(PAUSE_MS, -3),
    ])
    expect(rival.warnings).toEqual([
      { code: 'HOLDFAST_LOCKS_PAUSED', message: expect.stringContaining('durable') },
    ])
  })
}

contract(
  'a process that found the server empty believes a witness that comes after it',
  TIMED,
  async (world) => {
    const [holder, witness] = [await connect(world), await connect(world)]
    await holder.acquire('job')
    for (const app of [holder, witness]) app.faults.cut()
    await world.restart({ keepData: false })
    const rival = await connect(world, { timeout: '10s' })
    // It leaves before the witness is back, and runs when a new server would grant.
    const held = rival.faults.holdNext(calls(ACQUIRE))
    const failure = failureOf(rival.acquire('job', { wait: '10s' }))
    await world.sleep(300)
    witness.faults.heal()
    await world.sleep('2s')
    held.release()
    expect(await failure).toMatchObject({ code: 'UNAVAILABLE' })
  },
)

contract(
  'a holder keeps its lock on a Redis that comes within reach long after its start',
  TIMED,
  async (world) => {
    const holder = await connect(world)
    const hold = await holder.acquire('job')
    holder.faults.cut()
    await world.restart({ keepData: false })
    await world.sleep('8s')
    const rival = await connect(world)
    const failure = failureOf(rival.acquire('job', { wait: '5s' }))
    await world.sleep(300)
    holder.faults.heal()
    expect(await failure).toMatchObject({ code: 'UNAVAILABLE' })
    expect(await hold.release()).toBe(true)
  },
)

for (const [holding, withHold] of Object.entries({
  holder: (app, work) => app.withLock('job', work),
  reader: (app, work) => app.withReadLock('job', work),
  "permit's holder": (app, work) => app.withPermit('job', 2, work),
})) {
  contract(
    `a ${holding} that was forced out while it was away cannot take its lock back`,
    TIMED,
    async (world) => {
      const [holder, operator] = [await connect(world), await connect(world)]
      async function work({ token, signal }) {
        await world.save()
        holder.faults.cut()
        await world.restart({ keepData: 'saved' })
        await world.sleep('1s')
        expect(await operator.forceRelease('job', { token })).toBe(true)
        holder.faults.heal()
        await world.until(() => signal.aborted, { within: '2s' })
        expect(await operator.inspect('job')).toMatchObject({ status: 'free' })
      }
      expect(await failureOf(withHold(holder, work))).toMatchObject({ code: 'LOCK_LOST' })
    },
  )
}

contract('a longer ttl is waited out by a caller that has the same', TIMED, async (world) => {
  const [holder, rival] = [await connect(world), await connect(world)]
  const hold = await holder.acquire('job', { ttl: '2m' })
  holder.faults.cut()
  await world.restart({ keepData: false })
  expect(await rival.withLock('job', () => hold.signal.aborted, { ttl: '2m', wait: '3m' })).toBe(true)
})

contract('a hold that a snapshot brings back gives way to the true holder', TIMED, async (world) => {
  const [a, b] = [await connect(world), await connect(world)]
  await a.withReadLock('job', () => world.save())
  const hold = await b.acquire('job')
  await world.restart({ keepData: 'saved' })
  await world.sleep('2m')
  expect((await a.inspect('job')).holders).toMatchObject([{ mode: 'exclusive', token: hold.token }])
  expect(await hold.release()).toBe(true)
  expect(await a.withLock('job', token, { wait: 0 })).toBeGreaterThan(hold.token)
})

contract("readers, permits and an owner's calls all reclaim, and still exclude", TIMED, async (world) => {
  const [a, b] = [await connect(world), await connect(world)]
  const work = () => world.sleep('1m')
  const owner = 'saga'
  const holding = [a, b].flatMap((app) => [app.withReadLock('doc', work), app.withPermit('pool', 2, work)])
  holding.push(a.withLock('order', work, { owner }))
  await world.sleep('2.7s')
  holding.push(b.withReadLock('order', work, { owner }))
  await world.sleep(400)
  await world.restart({ keepData: false })
  await world.sleep('40s')
  const now = { wait: 0 }
  const tries = [
    a.withLock('doc', token, now),
    a.withPermit('pool', 2, token, now),
    a.withReadLock('order', token, now),
  ]
  for (const error of await Promise.all(tries.map(failureOf))) expect(error.code).toBe('LOCK_TIMEOUT')
  await Promise.all(holding)
})

contract('short work that spans a restart is not reported lost, and leaves no lock', TIMED, async (world) => {
  const app = await connect(world)
  const work = () => world.restart({ keepData: false }).then(() => world.sleep(500))
  await app.withLock('job', work)
  await world.sleep(1)
  expect(await app.inspect('job')).toMatchObject({ status: 'free' })
})

contract('a Redis that is declared durable grants at once after a restart', TIMED, async (world) => {
  const app = await connect(world, { durable: true })
  await world.restart({ keepData: true })
  await app.withLock('job', token, { wait: 0 })
  expect(app.warnings).toEqual([])
})

contract('a new Redis delays the first lock by 2 s at most, and refuses none', TIMED, async (world) => {
  const app = await connect(world)
  const startedAt = world.now()
  await app.withLock('job', token, { wait: 0 })
  await (await connect(world)).withLock('job', token)
  expect([world.now() - startedAt <= 2000, app.warnings]).toEqual([true, []])
})

contract(
  'FLUSHALL tells a holder within 2 s, and later locks do not wait',
  { exclusive: true, only: ['engine', 'redis'] },
  async (world) => {
    const app = await connect(world)
    const hold = await app.acquire('job', { ttl: '1m', maxHold: '10ms' })
    await world.redis.flushall()
    await world.until(() => hold.signal.aborted, { within: '2s' })
    const later = await connect(world)
    const startedAt = world.now()
    for (const each of [app, later]) await each.withLock('job', token, { wait: 0 })
    expect(world.now() - startedAt).toBeLessThan(1000)
    await hold.release()
  },
)
