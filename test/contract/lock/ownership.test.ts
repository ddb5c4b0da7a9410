import pRetry from 'p-retry'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf, gate, lockContract, singleLock } from './subjects.js'

const token = (context) => context.token

/** As p-queue does, it starts each job from the end of the one before, and so in that one's async context. */
function jobQueue() {
  const jobs = []
  async function next() {
    const [job, resolve] = jobs[0]
    const running = job()
    await running.catch(() => {})
    resolve(running)
    jobs.shift()
    if (jobs.length > 0) void next()
  }
  return (job) => new Promise((resolve) => jobs.push([job, resolve]) === 1 && void next())
}

function warningsOf(app) {
  const warnings = []
  app.on('warning', (warning) => warnings.push(warning))
  return warnings
}

const HOLDERS = {
  withLock: (app, work) => app.withLock('account', work),
  'hold.run': async (app, work) => {
    await using hold = await app.acquire('account')
    await hold.run(work)
  },
}

for (const [how, holding] of Object.entries(HOLDERS)) {
  lockContract(
    `another request's job waits, though it runs in the context of ${how}`,
    TIMED,
    async (world, subject) => {
      const app = await subject.connect()
      const enqueue = jobQueue()
      const queued = gate()
      let balance = 100
      const withdraw = async () => {
        const seen = balance
        await world.sleep(50)
        balance = seen - 10
      }
      const first = holding(app, async () => {
        const sending = enqueue(() => world.sleep(10))
        queued.open()
        await sending
        await withdraw()
      })
      await queued.opened
      await Promise.all([first, enqueue(() => app.withLock('account', withdraw))])
      expect(balance).toBe(80)
    },
  )
}

lockContract(
  'a call that is not awaited waits for the holder, and one that is awaited later re-enters',
  TIMED,
  async (world, subject) => {
    const { withLock } = await subject.connect()
    let count = 0
    const increment = async (context) => {
      const seen = count
      await world.sleep(20)
      count = seen + 1
      return context.token
    }
    let stray
    const outer = await withLock('counter', (context) => {
      stray = withLock('counter', increment)
      return increment(context)
    })
    expect([(await stray) > outer, count]).toEqual([true, 2])

    await withLock('counter', async (context) => {
      const later = withLock('counter', increment)
      await increment(context)
      expect(await later).toBe(context.token)
    })
    await world.sleep(1)
    expect([count, await subject.leftovers()]).toEqual([4, []])
  },
)

contract('a call re-enters through every plain way of waiting, at any depth', TIMED, async (world) => {
  const app = await singleLock(world).connect()
  const call = () => app.withLock('order', token, { wait: 0 })
  const below = async (depth) => (depth === 0 ? call() : await below(depth - 1))
  const returned = async (depth) => (depth === 0 ? call() : returned(depth - 1))
  const nested = (depth) => (depth === 0 ? call() : app.withLock('order', () => nested(depth - 1)))
  const ways = [
    () => below(300),
    () => returned(50),
    () => nested(50),
    () =>
      world
        .sleep(1)
        .then(call)
        .finally(() => {}),
    () => Promise.all([call(), call]).then(([found]) => found),
    () => Promise.allSettled([call()]).then(([{ value }]) => value),
    () => Promise.race([call(), world.sleep(1)]),
    () => pRetry(call),
    () => app.withLock('other', call),
    () => app.cache.update('row', call),
  ]
  const { stackTraceLimit, prepareStackTrace } = Error
  await app.withLock('order', async (outer) => {
    for (const way of ways) expect(await way(), `${way}`).toBe(outer.token)
  })
  expect([Error.stackTraceLimit, Error.prepareStackTrace]).toEqual([stackTraceLimit, prepareStackTrace])
})

lockContract(
  "the holder's own job in a queue is warned and gets DEADLOCK, unless it says whose it is",
  TIMED,
  async (world, subject) => {
    const app = await subject.connect()
    const warnings = warningsOf(app)
    const enqueue = jobQueue()
    const owner = 'saga'
    const work = async ({ run, token: own }) => {
      expect(await enqueue(() => run(() => app.withLock('order', token)))).toBe(own)
      expect(await enqueue(() => app.withLock('order', token, { owner }))).toBe(own)

      const stuck = () => failureOf(enqueue(() => app.withLock('order', token, { wait: '3s' })))
      const failure = stuck()
      await world.sleep(990)
      expect(warnings).toEqual([])
      await world.sleep(20)
      const namesRun = expect.stringContaining('`run`')
      for (const error of [await failure, await stuck()])
        expect(error).toMatchObject({ code: 'DEADLOCK', message: namesRun })
      expect(warnings).toEqual([{ code: 'HOLDFAST_NOT_REENTERED', message: namesRun }])
    }
    await app.withLock('order', work, { owner })
  },
)

lockContract(
  'a rival that outlasts the holder whose context it came from gets LOCK_TIMEOUT',
  TIMED,
  async (world, subject) => {
    const [a, b] = [await subject.connect(), await subject.connect()]
    const inside = gate()
    let stray
    const next = inside.opened.then(() => b.withLock('order', () => world.sleep('5s')))
    await a.withLock('order', async () => {
      inside.open()
      await world.sleep(10)
      stray = failureOf(a.withLock('order', token, { wait: '2s' }))
    })
    expect(await stray).toMatchObject({ code: 'LOCK_TIMEOUT' })
    await next
  },
)

contract('a call that is sure to wait for itself gets DEADLOCK at once', TIMED, async (world) => {
  const app = await singleLock(world).connect()
  const startedAt = world.now()
  const load = () => app.withLock('order', token)
  for (const work of [
    () => app.cacheAside('row', load, { ttl: '1m' }),
    () => app.withLock('order', token, { owner: 'someone else' }),
  ]) {
    expect(await failureOf(app.withLock('order', work))).toMatchObject({ code: 'DEADLOCK' })
  }
  expect(world.now()).toBe(startedAt)
})

contract('a loader under a read lock may read too', TIMED, async (world) => {
  const app = await singleLock(world).connect()
  const load = () => app.withReadLock('doc', () => 'read')
  expect(await app.withReadLock('doc', () => app.cacheAside('row', load, { ttl: '1m' }))).toBe('read')
})

contract(
  "the outer work's run, used inside a re-entry, does not wait for that re-entry",
  TIMED,
  async (world) => {
    const { withLock } = await singleLock(world).connect()
    await withLock('order', async (outer) => {
      const call = () => withLock('order', token, { wait: '1s' })
      expect(await withLock('order', () => outer.run(call))).toBe(outer.token)
    })
  },
)

contract("re-entry does not depend on the app's settings for stack traces", TIMED, async (world) => {
  const { withLock } = await singleLock(world).connect()
  const { stackTraceLimit, prepareStackTrace } = Error
  const settings = { stackTraceLimit: 0, prepareStackTrace: () => 'mapped' }
  Object.assign(Error, settings)
  try {
    const work = async (outer) => (await withLock('order', token, { wait: 0 })) === outer.token
    expect([await withLock('order', work), new Error().stack, Error.stackTraceLimit]).toEqual([
      true,
      'mapped',
      0,
    ])
  } finally {
    Object.assign(Error, { stackTraceLimit, prepareStackTrace })
  }
})

contract('code that is compiled for ES2016 is told why it needs run', TIMED, async (world) => {
  const { withLock } = await singleLock(world).connect()
  const call = () => withLock('order', token, { wait: '100ms' })
  // What is left of an async function: a promise that callbacks settle.
  const compiled = (step) =>
    new Promise(
      (resolve, reject) =>
        void world.sleep(1).then(() => void step().then((value) => resolve(value), reject)),
    )
  expect(await failureOf(withLock('order', () => compiled(call)))).toMatchObject({
    code: 'DEADLOCK',
    message: expect.stringContaining('ES2016'),
  })
  await withLock('order', async (outer) => expect(await compiled(() => outer.run(call))).toBe(outer.token))
})

contract(
  "a plain call does not overtake an owner's that is ahead of it in one batch",
  TIMED,
  async (world) => {
    const { withLock } = await singleLock(world).connect()
    const [first, second] = await Promise.all([
      withLock('job', token, { owner: 'saga' }),
      withLock('job', token),
    ])
    expect(first).toBeLessThan(second)
  },
)

contract('run does nothing once its lock was released', TIMED, async (world) => {
  const run = await (await singleLock(world).connect()).withLock('order', (context) => context.run)
  expect(await failureOf(run(() => expect.unreachable()))).toMatchObject({ code: 'LOCK_LOST' })
})

lockContract(
  'a call that is awaited only near the end of its wait re-enters',
  TIMED,
  async (world, subject) => {
    const { withLock } = await subject.connect()
    await withLock('job', async (context) => {
      const later = withLock('job', token, { wait: 900 })
      await world.sleep(600)
      expect(await later).toBe(context.token)
    })
  },
)

lockContract(
  "outer work's run behind a re-entry's queue is warned of, and refused",
  TIMED,
  async (world, subject) => {
    const app = await subject.connect()
    const warnings = warningsOf(app)
    const enqueue = jobQueue()
    const innermost = () => app.withLock('job', token, { wait: '3s' })
    const nested = app.withLock('job', ({ run }) => app.withLock('job', () => enqueue(() => run(innermost))))
    expect(await failureOf(nested)).toMatchObject({
      code: 'DEADLOCK',
      message: expect.stringContaining('`run`'),
    })
    expect(warnings.map(({ code }) => code)).toEqual(['HOLDFAST_NOT_REENTERED'])
  },
)
