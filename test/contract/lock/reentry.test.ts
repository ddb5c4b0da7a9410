import { expect } from 'vitest'
import { TIMED, failureOf, gate, lockContract } from './subjects.js'

lockContract(
  'a nested call re-enters with the same token, and never shortens the lease',
  async (_, subject) => {
    const { withLock } = await subject.connect()
    await withLock('order', async (outer) => {
      const inner = await withLock('order', () => withLock(['other', 'order'], ({ tokens }) => tokens), {
        ttl: '1s',
      })
      expect(inner.order).toBe(outer.token)
      expect(await subject.pttl('order')).toBeGreaterThan(10_000)
    })
    expect(await subject.isTaken('order')).toBe(false)
  },
)

lockContract('only work inside hold.run re-enters an acquired lock', TIMED, async (_, subject) => {
  const app = await subject.connect()
  await using hold = await app.acquire('order')
  expect(await app.tryAcquire('order')).toBeNull()
  expect(await hold.run(() => app.withLock('order', ({ token }) => token))).toBe(hold.token)
})

lockContract('a release waits for work that the hold still runs', TIMED, async (world, subject) => {
  const app = await subject.connect()
  const hold = await app.acquire('order')
  const running = hold.run(() => world.sleep('1s').then(() => subject.isTaken('order')))
  await hold.release()
  expect(await running).toBe(true)
  expect(await subject.isTaken('order')).toBe(false)
})

lockContract('another instance in the same call chain is not the owner', TIMED, async (_, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  expect(await a.withLock('order', () => b.tryAcquire('order'))).toBeNull()
  expect(await a.withLock('order', () => a.tryAcquire('order', { owner: 'someone else' }))).toBeNull()
})

lockContract(
  'children that re-enter in parallel take turns, with their own children',
  TIMED,
  async (world, subject) => {
    const { withLock } = await subject.connect()
    const steps = []
    const section = async (label) => {
      steps.push(`${label} in`)
      await world.sleep(10)
      steps.push(`${label} out`)
    }
    await withLock('order', () =>
      Promise.all([
        withLock('order', ({ run }) => void run(() => withLock('order', () => section('grandchild')))),
        withLock('order', () => section('second')),
        withLock('order', () => section('third')),
      ]),
    )
    expect(steps).toEqual(
      ['grandchild', 'second', 'third'].flatMap((label) => [`${label} in`, `${label} out`]),
    )
  },
)

lockContract(
  'a child gives up its turn when its wait ends or it is aborted',
  TIMED,
  async (world, subject) => {
    const { withLock } = await subject.connect()
    const controller = new AbortController()
    await withLock('order', async ({ run }) => {
      const child = (...args) => run(() => withLock('order', ...args))
      const first = child(() => world.sleep('2s'))
      const impatient = failureOf(child(() => {}, { wait: '1s' }))
      const aborted = failureOf(child(() => {}, { signal: controller.signal }))
      const last = child(() => 'ran')
      controller.abort('enough')
      expect(await aborted).toBe('enough')
      expect(await impatient).toMatchObject({ code: 'LOCK_TIMEOUT' })
      expect(await Promise.all([first, last])).toEqual([undefined, 'ran'])
    })
    expect(await subject.isTaken('order')).toBe(false)
  },
)

lockContract(
  'the key stays, and is renewed, until a child that outlives its parent ends',
  TIMED,
  async (world, subject) => {
    const { withLock } = await subject.connect()
    let child
    const work = ({ run }) => void (child = run(() => withLock('order', () => world.sleep('5s'))))
    await withLock('order', work, { ttl: '1s' })
    await world.sleep('4s')
    expect(await subject.isTaken('order')).toBe(true)
    await child
    expect(await subject.isTaken('order')).toBe(false)
  },
)

lockContract(
  'a task that asks after its hold has ended queues like anyone else',
  TIMED,
  async (_, subject) => {
    const [a, b] = [await subject.connect(), await subject.connect()]
    const later = gate()
    let task
    await a.withLock(
      'order',
      () => void (task = later.opened.then(() => a.withLock('order', ({ token }) => token))),
    )
    const hold = await b.acquire('order')
    later.open()
    await subject.untilWaiting('order', 1)
    await hold.release()
    expect(await task).toBeGreaterThan(hold.token)
  },
)

lockContract('an explicit owner re-enters from another process, ahead of the queue', async (_, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  const first = await a.acquire('order', { owner: 'saga-1' })
  const stranger = b.withLock('order', ({ token }) => token, { owner: 'saga-2' })
  await subject.untilWaiting('order', 1)
  const second = await b.acquire('order', { owner: 'saga-1', ttl: '9s', wait: 0 })
  expect(second.token).toBe(first.token)
  expect(await subject.pttl('order')).toBeGreaterThan(10_000)
  await first.release()
  await subject.untilWaiting('order', 1)
  expect(await second.release()).toBe(true)
  expect(await stranger).toBeGreaterThan(first.token)
})

lockContract(
  "a dead process's share of an owner's lock ends with its own lease",
  TIMED,
  async (world, subject) => {
    const [a, b] = [await subject.connect(), await subject.connect()]
    await a.acquire('order', { owner: 'saga', ttl: '1s' })
    const survivor = await b.acquire('order', { owner: 'saga' })
    a.kill()
    await world.sleep('2s')
    await survivor.release()
    expect(await subject.isTaken('order')).toBe(false)
  },
)
