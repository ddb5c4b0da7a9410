import { expect } from 'vitest'
import { TIMED, failureOf, gate, lockContract } from './subjects.js'

lockContract(
  'work runs under the lock, gives its result and leaves nothing behind',
  async (world, subject) => {
    const { withLock, stats } = await subject.connect()
    const result = await withLock('order', async ({ signal, token, tokens }) => {
      expect(await subject.isTaken('order')).toBe(true)
      expect(signal.aborted).toBe(false)
      expect(Number.isSafeInteger(token)).toBe(true)
      expect(tokens).toEqual({ order: token })
      return 'paid'
    })
    expect(result).toBe('paid')
    expect(await subject.isTaken('order')).toBe(false)
    await world.until(async () => (await subject.leftovers()).length === 0)
    expect(stats()).toMatchObject({ 'lock:acquired': { count: 1 }, 'lock:released': { count: 1 } })
  },
)

lockContract(
  'requests exclude each other in one process and across them, with rising tokens',
  async (world, subject) => {
    const apps = [await subject.connect(), await subject.connect()]
    const tokens = []
    let counter = 0
    const increment = async ({ token }) => {
      const seen = counter
      tokens.push(token)
      await world.sleep(1)
      counter = seen + 1
    }
    await Promise.all(
      Array.from({ length: 20 }, (_, index) => apps[index % 2].withLock('counter', increment)),
    )
    expect(counter).toBe(20)
    expect(tokens).toEqual([...new Set(tokens)].sort((one, other) => one - other))
    await world.until(async () => (await subject.leftovers()).length === 0)
  },
)

lockContract('the error of the work comes out untouched, and the lock is freed', async (_, subject) => {
  const app = await subject.connect()
  const error = new RangeError('out of stock')
  expect(await failureOf(app.withLock('order', () => Promise.reject(error)))).toBe(error)
  expect(await subject.isTaken('order')).toBe(false)
})

lockContract('a busy lock gives LOCK_TIMEOUT with its holder, or null to tryAcquire', async (_, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  {
    await using hold = await a.acquire('report')
    expect(await b.tryAcquire('report')).toBeNull()
    const error = await failureOf(b.withLock('report', () => {}, { wait: 50 }))
    expect(error.code).toBe('LOCK_TIMEOUT')
    expect(error.message).toContain(`pid ${process.pid} on `)
    expect(error.message).toContain(`token ${hold.token}`)
    expect(b.stats()['lock:timeout'].count).toBe(1)
  }
  await using hold = await b.tryAcquire('report')
  expect(hold).not.toBeNull()
})

lockContract('a hold is released once, and runs no work after that', TIMED, async (_, subject) => {
  const app = await subject.connect()
  const { release, run, signal } = await app.acquire('report')
  expect(await release()).toBe(true)
  await using next = await app.acquire('report')
  expect(await release()).toBe(true)
  expect(await subject.isTaken('report')).toBe(true)
  expect(await failureOf(run(() => {}))).toMatchObject({ code: 'LOCK_LOST' })
  expect([signal.aborted, next.signal.aborted]).toEqual([false, false])
})

lockContract('any value at the key means taken', async (world, subject) => {
  const app = await subject.connect()
  for (const { redis } of subject.servers) await redis.hset(`${world.prefix}lock:legacy`, 'by', 'someone')
  expect((await failureOf(app.acquire('legacy', { wait: 0 }))).message).toContain('other than Holdfast')
  const waiting = app.withLock('legacy', () => 'mine')
  await subject.untilWaiting('legacy', 1)
  await subject.erase('legacy')
  expect(await waiting).toBe('mine')
})

lockContract('names and owners are only data', async (_, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  for (const name of ['a}b', 'q:{}', '{x}y', 'with space\n%s', '__proto__', '鍵🔑']) {
    const hold = await a.acquire(name, { owner: `${name} 1 2\n` })
    expect(Object.entries(hold.tokens)).toEqual([[name, hold.token]])
    expect(await b.tryAcquire(name, { owner: name })).toBeNull()
    const waiting = b.withLock(name, ({ token }) => token)
    await hold.release()
    expect(await waiting).toBeGreaterThan(hold.token)
  }
})

lockContract('calls that name the same locks in opposite orders do not deadlock', async (world, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  let inside = 0
  const transfer = (app, names) =>
    app.withLock(names, async ({ token, tokens }) => {
      expect(++inside).toBe(1)
      expect(Object.keys(tokens).sort()).toEqual(['ann', 'bob'])
      expect(token).toBe(tokens[names[0]])
      await world.sleep(1)
      inside--
    })
  await Promise.all(
    [1, 2, 3].flatMap(() => [transfer(a, ['ann', 'bob']), transfer(b, ['bob', 'ann', 'bob'])]),
  )
})

lockContract('several names are taken all or none', async (_, subject) => {
  const [a, b] = [await subject.connect(), await subject.connect()]
  await using hold = await a.acquire('bob')
  expect(await failureOf(b.withLock(['ann', 'bob'], () => {}, { wait: 20 }))).toMatchObject({
    code: 'LOCK_TIMEOUT',
  })
  expect([await subject.isTaken('ann'), hold.signal.aborted]).toEqual([false, false])
})

lockContract(
  'a name that is lost during the wait for another is taken again',
  TIMED,
  async (world, subject) => {
    const [a, b] = [await subject.connect(), await subject.connect()]
    const hold = await a.acquire('bob')
    const both = b.withLock(['ann', 'bob'], () => subject.isTaken('ann'), { ttl: '3s' })
    await subject.untilWaiting('bob', 1)
    await subject.erase('ann')
    await world.sleep('2s')
    await hold.release()
    expect(await both).toBe(true)
  },
)

lockContract(
  'close ends waiters, refuses new calls, and lets running work finish and release',
  async (world, subject) => {
    const app = await subject.connect()
    const [started, finish] = [gate(), gate()]
    const running = app.withLock('job', async () => {
      started.open()
      await finish.opened
      return app.withLock('inner', () => 'done')
    })
    await started.opened
    const waiting = failureOf(app.withLock('job', () => {}))
    await subject.untilWaiting('job', 1)
    const closing = app.close()
    expect(await waiting).toMatchObject({ code: 'CLOSED' })
    expect(await failureOf(app.acquire('other'))).toMatchObject({ code: 'CLOSED' })
    expect(await subject.isTaken('job')).toBe(true)
    finish.open()
    await closing
    expect(await running).toBe('done')
    await world.until(async () => (await subject.leftovers()).length === 0, { within: '1s' })
  },
)

lockContract(
  'close renews until its timeout, then aborts the work and frees nothing',
  TIMED,
  async (world, subject) => {
    const app = await subject.connect()
    const hold = await app.acquire('job', { ttl: '1s' })
    const closing = app.close({ timeout: '5s' })
    await world.sleep('4.9s')
    expect(hold.signal.aborted).toBe(false)
    await closing
    expect(hold.signal.reason).toMatchObject({ code: 'LOCK_LOST' })
    expect(await subject.isTaken('job')).toBe(true)
    expect(await hold.release()).toBe(false)
  },
)

lockContract('a bad argument is refused before anything is sent', TIMED, async (world, subject) => {
  const { withLock } = await subject.connect()
  const work = () => {}
  world.clearCommands()
  for (const [args, named] of [
    [['', work], 'name'],
    [[undefined, work], 'name'],
    [[[], work], 'names'],
    [[['a', 7], work], 'name'],
    [['a'], 'work'],
    [['a', work, { ttl: 0 }], 'ttl'],
    [['a', work, { ttl: 30 }], 'ttl'],
    [['a', work, { ttl: '60' }], 'ttl'],
    [['a', work, { ttl: '2ms' }], 'ttl'],
    [['a', work, { ttl: Infinity }], 'ttl'],
    [['a', work, { wait: -1 }], 'wait'],
    [['a', work, { maxHold: 0 }], 'maxHold'],
    [['a', work, { owner: '' }], 'owner'],
    [['a', work, { signal: {} }], 'signal'],
    [['a', work, { timeout: '1s' }], 'timeout'],
    [['a', work, null], 'options'],
  ]) {
    const error = await failureOf(withLock(...args))
    expect(error).toMatchObject({ code: 'BAD_ARGUMENT', message: expect.stringContaining(named) })
  }
  expect(world.commands()).toEqual([])
})

lockContract("a copy of the work's context is whole", TIMED, async (_, subject) => {
  const app = await subject.connect()
  const copy = await app.withLock('job', (context) => ({ ...context }))
  expect(copy).toEqual({
    signal: expect.any(AbortSignal),
    run: expect.any(Function),
    token: expect.any(Number),
    tokens: { job: copy.token },
  })
})
