import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf } from '../lock/subjects.js'
import { KEEP, connect, dieAfterRecording, fail, start, step, told } from './support.js'

const unreachable = () => expect.unreachable()

contract('the work runs once, and every caller gets a copy of its own', async (world) => {
  const apps = [await connect(world), await connect(world)]
  const row = () => ({ at: new Date(5), cents: 12n, note: 'two words\n\0é' })
  const runs = []
  const work = async ({ mayHaveRun }) => (runs.push(mayHaveRun), await world.sleep(20), row())
  const call = (index) => apps[index % 2].once('a {b} c', work, KEEP)
  const results = await Promise.all(Array.from({ length: 10 }, (_, index) => call(index)))
  results.push(await call(0))
  expect(results).toEqual(Array(11).fill(row()))
  expect([new Set(results).size, runs]).toEqual([11, [false]])
})

contract('an empty result counts as done', TIMED, async (world) => {
  const { once } = await connect(world)
  for (const value of [undefined, null, '', 0, false]) {
    await once(`k${value}`, () => value, KEEP)
    expect(await once(`k${value}`, unreachable, KEEP)).toBe(value)
  }
})

contract('a run costs five commands, and a later call one', TIMED, async (world) => {
  const app = await connect(world)
  await app.once('first', told, KEEP)
  for (const count of [5, 1]) {
    world.clearCommands()
    await app.once('k', told, KEEP)
    expect(app.commands(/^EVAL/)).toHaveLength(count)
  }
})

contract('a result lasts for keep from its completion, and is then swept', TIMED, async (world) => {
  const { once } = await connect(world)
  const attempt = await start({ once }, 'k', { keep: '10s' })
  await world.sleep('20s')
  attempt.complete('first')
  await attempt.result
  await world.sleep('9.9s')
  expect(await once('k', told, { keep: '10s' })).toBe('first')
  await world.sleep('0.2s')
  expect(await once('k', told, { keep: '10s' })).toBe(false)

  await world.sleep('2m')
  await once('another bucket', told, KEEP)
  const buckets = (await world.keys()).filter((key) => key.startsWith(`${world.prefix}once:`))
  const fields = await Promise.all(buckets.map((key) => world.redis.hkeys(key)))
  expect(fields.flat().filter(Boolean)).toEqual(['another bucket'])
})

contract('a result that cannot be stored or read still counts as done', TIMED, async (world) => {
  class Money {}
  const [app, typed] = [await connect(world), await connect(world, { types: { Money } })]
  const money = new Money()
  expect(await app.once('unstored', () => money, KEEP)).toBe(money)
  await typed.once('unread', () => money, KEEP)
  for (const key of ['unstored', 'unread'])
    expect(await failureOf(app.once(key, unreachable, KEEP))).toMatchObject({ code: 'ALREADY_DONE' })
  expect(await typed.once('unread', unreachable, KEEP)).toBeInstanceOf(Money)
  expect(app.warnings).toEqual(['HOLDFAST_UNCACHEABLE'])
})

contract('another fingerprint is CONFLICT, while running, once done and after a throw', async (world) => {
  const app = await connect(world)
  const as = (fingerprint) => ({ ...KEEP, fingerprint })
  const expectConflict = async (key) => {
    for (const other of ['12 EUR', '', undefined])
      expect(await failureOf(app.once(key, unreachable, as(other)))).toMatchObject({ code: 'CONFLICT' })
  }
  const attempt = await start(app, 'k', as('10 EUR'))
  await expectConflict('k')
  attempt.complete('paid')
  expect(await app.once('k', unreachable, as('10 EUR'))).toBe('paid')
  await expectConflict('k')
  await failureOf(app.once('thrown', fail, as('10 EUR')))
  await expectConflict('thrown')
  const race = await Promise.allSettled(['a', 'b'].map((text) => app.once('race', () => 'ran', as(text))))
  expect(race.map(({ value, reason }) => value ?? reason.code).sort()).toEqual(['CONFLICT', 'ran'])
})

contract(
  'work that waits for its own key is DEADLOCK; a call that it only starts gets the result',
  TIMED,
  async (world) => {
    const { once } = await connect(world)
    const startedAt = world.now()
    expect(await failureOf(once('k', () => once('k', unreachable, KEEP), KEEP))).toMatchObject({
      code: 'DEADLOCK',
    })
    expect(world.now() - startedAt).toBeLessThan(100)
    let started
    const work = async () => {
      started = once('k', unreachable, KEEP)
      await world.sleep(50)
      return await once('other', () => 'outer', KEEP)
    }
    expect([await once('k', work, KEEP), await started]).toEqual(['outer', 'outer'])
  },
)

contract(
  "a lock of the key's name is apart, and the work re-enters its caller's locks",
  TIMED,
  async (world) => {
    const [{ once, lock }, other] = [await connect(world), await connect(world)]
    const inner = () => lock.withLock('k', ({ token }) => token, { wait: 0 })
    const [outer, nested] = await lock.withLock('k', async ({ token }) => [
      token,
      await once('k', inner, KEEP),
    ])
    expect(nested).toBe(outer)
    await other.lock.acquire('held')
    expect(await once('held', () => 'ran', { ...KEEP, wait: 0 })).toBe('ran')
  },
)

contract(
  'a wait ends by its time, its signal or close, which lets running work finish',
  TIMED,
  async (world) => {
    const [app, other] = [await connect(world), await connect(world)]
    const attempt = await start(app, 'k')
    const controller = new AbortController()
    const waiting = [{ wait: '1s' }, { signal: controller.signal }, {}].map((options) =>
      failureOf(app.once('k', unreachable, { ...KEEP, ...options })),
    )
    await world.sleep('2s')
    controller.abort({ code: 'OWN' })
    await waiting[1]
    const closing = app.close()
    expect((await Promise.all(waiting)).map(({ code }) => code)).toEqual(['LOCK_TIMEOUT', 'OWN', 'CLOSED'])
    attempt.complete('done')
    await closing
    expect(await other.once('k', unreachable, KEEP)).toBe('done')
    expect(await failureOf(app.once('k', unreachable, KEEP))).toMatchObject({ code: 'CLOSED' })
  },
)

contract('a wait that ends gives the result, if its holder died after recording it', TIMED, async (world) => {
  const [dying, other] = [await connect(world), await connect(world)]
  const attempt = await start(dying, 'k')
  const waiting = other.once('k', unreachable, { ...KEEP, wait: '10s' })
  await world.sleep('1s')
  await dieAfterRecording(dying, attempt, 'paid')
  expect(await waiting).toBe('paid')
})

contract('the signal ends a wait for Redis that began after the lock was granted', TIMED, async (world) => {
  const app = await connect(world)
  await app.once('first', told, KEEP)
  app.faults.failAll(step('begin'), 'LOADING Redis is loading the dataset in memory')
  const controller = new AbortController()
  const failure = failureOf(app.once('k', unreachable, { ...KEEP, signal: controller.signal }))
  await world.sleep('1s')
  controller.abort('gave up')
  expect(await failure).toBe('gave up')
  app.faults.heal()
  expect(await app.once('k', told, { ...KEEP, wait: 0 })).toBe(false)
})

contract('with Redis away nothing runs', TIMED, async (world) => {
  const app = await connect(world)
  await app.once('first', told, KEEP)
  const call = (more) => failureOf(app.once('k', unreachable, { ...KEEP, wait: '3s', ...more }))
  app.faults.failAll(step('begin'), 'LOADING Redis is loading the dataset in memory')
  expect(await call()).toMatchObject({ code: 'UNAVAILABLE' })
  app.faults.cut()
  expect(await call()).toMatchObject({ code: 'UNAVAILABLE' })
  const controller = new AbortController()
  const aborted = call({ signal: controller.signal, wait: Infinity })
  controller.abort('gave up')
  expect(await aborted).toBe('gave up')
})

contract(
  'a result that cannot be recorded yet is returned, and waiters get it later',
  TIMED,
  async (world) => {
    const [app, other] = [await connect(world), await connect(world)]
    await app.once('first', told, KEEP)
    const attempt = await start(app, 'k')
    const waiting = other.once('k', unreachable, KEEP)
    app.faults.failAll(step('finish'), 'LOADING Redis is loading the dataset in memory')
    attempt.complete('paid')
    expect(await attempt.result).toBe('paid')
    const closing = app.close()
    await world.sleep('5s')
    app.faults.heal()
    expect([await waiting, await closing, app.warnings]).toEqual(['paid', undefined, []])
  },
)

contract('a record follows an outage that outlasts the lease, or close warns', TIMED, async (world) => {
  const [patient, closed] = [await connect(world), await connect(world)]
  for (const [key, app] of Object.entries({ patient, closed })) {
    expect(await app.once(key, () => (app.faults.cut(), 'paid'), KEEP)).toBe('paid')
  }
  await closed.close()
  await world.sleep('1m')
  patient.faults.heal()
  await world.sleep('5s')
  expect([await patient.once('patient', told, KEEP), await patient.once('closed', told, KEEP)]).toEqual([
    'paid',
    true,
  ])
  expect(closed.warnings).toEqual(['HOLDFAST_ONCE_UNRECORDED'])
})

contract('bad arguments are refused before anything is sent', TIMED, async (world) => {
  const app = await connect(world)
  world.clearCommands()
  const options = [
    { keep: 60 },
    { keep: Infinity },
    { fingerprint: {} },
    { ttl: '1ms' },
    { wait: -1 },
    { owner: 'me' },
  ]
  const bad = [
    ['', told, KEEP],
    ['k', 7, KEEP],
    ['k', told],
    ['k', told, {}],
    ...options.map((more) => ['k', told, { ...KEEP, ...more }]),
  ]
  for (const args of bad) expect(await failureOf(app.once(...args))).toMatchObject({ code: 'BAD_ARGUMENT' })
  expect((await failureOf(app.once('k', told))).message).toContain("{ keep: '24h' }")
  expect(app.commands()).toEqual([])
})
