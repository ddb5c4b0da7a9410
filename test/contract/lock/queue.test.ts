import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { SCRIPT, TIMED, failureOf, lockContract, singleLock } from './subjects.js'

/** Queues one waiter for each app, in order. Gives the order in which they ran, once all have. */
async function queueUp(world, subject, apps, options) {
  const order = []
  const turns = []
  for (const [index, app] of apps.entries()) {
    turns.push(app.withLock('job', () => order.push(index), options))
    await subject.untilWaiting('job', index + 1)
    // RedLock orders by the clients' clocks, which count milliseconds.
    await world.sleep(2)
  }
  return { order: Promise.all(turns).then(() => order) }
}

async function timeOf(world, promise) {
  const startedAt = world.now()
  await promise
  return world.now() - startedAt
}

lockContract('waiters are served first come, first served', async (world, subject) => {
  const [a, b, c] = [await subject.connect(), await subject.connect(), await subject.connect()]
  const hold = await a.acquire('job')
  const { order } = await queueUp(world, subject, [b, c, a, c, b])
  await hold.release()
  expect(await order).toEqual([0, 1, 2, 3, 4])
})

lockContract(
  'a release wakes the next waiter at once, and nobody overtakes it',
  TIMED,
  async (world, subject) => {
    const [a, b] = [await subject.connect(), await subject.connect()]
    const hold = await a.acquire('job')
    const next = b.acquire('job')
    await world.sleep(100)
    b.faults.delay(5, 'requests')
    await hold.release()
    expect(await a.tryAcquire('job')).toBeNull()
    b.faults.heal()
    expect(await timeOf(world, next)).toBeLessThanOrEqual(10)
    await (await next).release()
  },
)

lockContract('a hundred waiters poll no more than one does', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  const hold = await a.acquire('job')
  const turns = Array.from({ length: 100 }, () => b.withLock('job', () => {}))
  await world.sleep('1s')
  world.clearCommands()
  await world.sleep('10s')
  expect(b.commands(SCRIPT).length / subject.servers.length).toBeLessThan(20)
  world.clearCommands()
  await hold.release()
  await Promise.all(turns)
  expect(b.commands(SCRIPT).length / subject.servers.length).toBeLessThanOrEqual(310)
})

for (const [fate, befall] of [
  ['killed', (app) => app.kill()],
  ['frozen', (app) => app.pause()],
]) {
  lockContract(
    `five ${fate} waiters delay one that has waited for minutes by under 3 s`,
    TIMED,
    async (world, subject) => {
      const [holder, live, late] = [await subject.connect(), await subject.connect(), await subject.connect()]
      const hold = await holder.acquire('job')
      const doomed = await Promise.all([1, 2, 3, 4, 5].map(() => subject.connect()))
      for (const app of doomed) app.withLock('job', () => {}, { wait: '1h' }).catch(() => {})
      await subject.untilWaiting('job', 5)
      await world.sleep(2)
      const order = []
      const patient = live.withLock('job', () => order.push('patient'), { wait: '1h' })
      await world.sleep('1s')
      doomed.slice(1).forEach(befall)
      await world.sleep('2m')
      const newcomer = late.withLock('job', () => order.push('newcomer'))
      befall(doomed[0])
      await hold.release()
      expect(await timeOf(world, patient)).toBeLessThanOrEqual(3000)
      await newcomer
      expect(order).toEqual(['patient', 'newcomer'])
    },
  )
}

lockContract('waiters that die together cost one delay, not one each', TIMED, async (world, subject) => {
  const [holder, live] = [await subject.connect(), await subject.connect()]
  const hold = await holder.acquire('job')
  const doomed = await Promise.all([1, 2, 3, 4].map(() => subject.connect()))
  for (const app of [...doomed, ...doomed, ...doomed]) app.withLock('job', () => {}).catch(() => {})
  await world.sleep(100)
  const turn = live.withLock('job', () => {})
  await world.sleep(100)
  for (const app of doomed) app.kill()
  await hold.release()
  expect(await timeOf(world, turn)).toBeLessThanOrEqual(3000)
})

lockContract(
  'waiters that were dropped during an outage get their places back',
  TIMED,
  async (world, subject) => {
    const [holder, b, c] = [await subject.connect(), await subject.connect(), await subject.connect()]
    const hold = await holder.acquire('job')
    const { order } = await queueUp(world, subject, [b, c, b, c])
    b.faults.cut()
    c.faults.cut()
    await world.sleep('4s')
    c.faults.heal()
    await world.sleep('2s')
    b.faults.heal()
    await subject.untilWaiting('job', 4)
    await hold.release()
    expect(await order).toEqual([0, 1, 2, 3])
  },
)

lockContract('waiters are served though every wake-up is lost', TIMED, async (world, subject) => {
  const [holder, b] = [await subject.connect(), await subject.connect()]
  b.on('warning', () => {})
  b.faults.failAll('subscribe', 'NOPERM this user has no permissions to access one of the channels')
  const hold = await holder.acquire('job')
  const { order } = await queueUp(world, subject, [b, b, b])
  await hold.release()
  expect(await timeOf(world, order)).toBeLessThan(2000)
  expect(await order).toEqual([0, 1, 2])
})

contract('with no channels, waiters are served promptly by polling', TIMED, async (world) => {
  const subject = singleLock(world)
  const [holder, b] = [await subject.connect(), await subject.connect()]
  b.on('warning', () => {})
  b.faults.failAll('subscribe', 'NOPERM this user has no permissions to access one of the channels')
  const hold = await holder.acquire('job')
  const { order } = await queueUp(world, subject, [b, b, b])
  await world.sleep('1s')
  await hold.release()
  expect(await timeOf(world, order)).toBeLessThanOrEqual(30)
})

contract('a waiter keeps its place while a burst fills the connection', TIMED, async (world) => {
  const subject = singleLock(world)
  const [holder, busy] = [await subject.connect(), await subject.connect()]
  const hold = await holder.acquire('job')
  const turn = busy.withLock('job', () => 'ran')
  await subject.untilWaiting('job', 1)
  busy.faults.delay(700)
  const filter = busy.bloom('ids', { capacity: 10 })
  const adding = Promise.all(Array.from({ length: 6000 }, () => filter.addMany([1])))
  await world.sleep('3s')
  await hold.release()
  expect(await holder.tryAcquire('job')).toBeNull()
  expect(await turn).toBe('ran')
  await adding
})

lockContract('the lock of a dead holder passes on when its lease ends', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  await a.acquire('job', { ttl: '5s' })
  a.kill()
  const waitedMs = await timeOf(
    world,
    b.withLock('job', () => {}),
  )
  expect(waitedMs).toBeGreaterThanOrEqual(4990)
  expect(waitedMs).toBeLessThan(5100)
})

lockContract('a waiter that times out or is aborted leaves at once', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  const hold = await a.acquire('job')
  const controller = new AbortController()
  const impatient = failureOf(b.acquire('job', { wait: 300 }))
  const aborted = failureOf(b.acquire('job', { signal: controller.signal }))
  const last = b.withLock('job', () => {})
  expect(await timeOf(world, impatient)).toBe(300)
  const reason = new Error('the user left')
  controller.abort(reason)
  expect(await aborted).toBe(reason)
  expect(await failureOf(b.acquire('free', { signal: controller.signal }))).toBe(reason)
  await hold.release()
  expect(await timeOf(world, last)).toBe(0)
})

lockContract('a waiter that gave up during an outage is removed after it', TIMED, async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  b.on('outage', () => {})
  const hold = await a.acquire('job')
  const controller = new AbortController()
  const aborted = failureOf(b.acquire('job', { signal: controller.signal }))
  const last = b.withLock('job', () => {})
  const stayer = a.withLock('job', () => {})
  await subject.untilWaiting('job', 3)
  b.faults.cut()
  controller.abort()
  await aborted
  await world.sleep('3s')
  b.faults.heal()
  await world.sleep('2s')
  await hold.release()
  expect(await timeOf(world, Promise.all([last, stayer]))).toBe(0)
})

lockContract('a wait of forty days is honoured', TIMED, async (world, subject) => {
  const app = await subject.connect()
  for (const { redis } of subject.servers) await redis.set(`${world.prefix}lock:job`, 'foreign')
  const turn = app.withLock('job', () => 'ran', { wait: '40d' })
  await world.sleep(50)
  world.skip('39d')
  await subject.erase('job')
  expect(await turn).toBe('ran')
})
