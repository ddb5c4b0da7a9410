import { hostname } from 'node:os'
import { expect } from 'vitest'
import { contract } from '../../support/contract.js'
import { TIMED, failureOf, gate, singleLock } from './subjects.js'

/** Starts work that stays inside the lock until `finish`. */
function occupy(enter) {
  const [entered, done] = [gate(), gate()]
  const running = enter((context) => {
    entered.open(context)
    return done.opened
  })
  const finish = () => {
    done.open()
    return running
  }
  return { entered: entered.opened, finish }
}

contract('readers share, and a waiting writer goes ahead of later readers', async (world) => {
  const subject = singleLock(world)
  const [a, b] = [await subject.connect(), await subject.connect()]
  const readers = [a, b].map((app) => occupy((work) => app.withReadLock('doc', work)))
  await Promise.all(readers.map((reader) => reader.entered))
  const steps = []
  const writer = b.withLock('doc', () => steps.push('write'))
  await subject.untilWaiting('doc', 1)
  const lateReaders = [a, b].map((app) => occupy((work) => app.withReadLock('doc', work)))
  await subject.untilWaiting('doc', 3)
  await readers[0].finish()
  steps.push('last reader ends')
  await readers[1].finish()
  await Promise.all(lateReaders.map((reader) => reader.entered))
  expect(steps).toEqual(['last reader ends', 'write'])
  await Promise.all([writer, ...lateReaders.map((reader) => reader.finish())])
  expect(await subject.leftovers()).toEqual([])
})

contract('readers behind a writer that gives up get in at once', TIMED, async (world) => {
  const app = await singleLock(world).connect()
  const reader = occupy((work) => app.withReadLock('doc', work))
  await reader.entered
  const startedAt = world.now()
  const writer = failureOf(app.withLock('doc', () => {}, { wait: 100 }))
  await world.sleep(1)
  expect(await app.withReadLock('doc', () => world.now() - startedAt)).toBe(100)
  await Promise.all([writer, reader.finish()])
})

contract('an upgrade is refused at once, by call chain and by owner', async (world) => {
  const subject = singleLock(world)
  const [a, b] = [await subject.connect(), await subject.connect()]
  const owner = 'saga'
  const upgrades = () =>
    Promise.all([failureOf(a.withLock('doc', () => {})), failureOf(b.withLock('doc', () => {}, { owner }))])
  for (const errors of [
    await a.withReadLock('doc', upgrades, { owner }),
    await a.withPermit('doc', 2, upgrades, { owner }),
  ]) {
    expect(errors.map((error) => error.code)).toEqual(['DEADLOCK', 'DEADLOCK'])
  }
  await world.until(async () => (await subject.leftovers()).length === 0)
})

contract('a reader re-enters past a waiting writer, and a writer may read', TIMED, async (world) => {
  const subject = singleLock(world)
  const [a, b] = [await subject.connect(), await subject.connect()]
  const token = (context) => context.token
  const owner = 'saga'
  let writer
  const read = async (outer) => {
    writer = b.withLock('doc', async (own) => (await b.withReadLock('doc', token)) === own.token)
    await subject.untilWaiting('doc', 1)
    const children = [1, 2].map(() => occupy((work) => outer.run(() => a.withReadLock('doc', work))))
    for (const child of children) expect((await child.entered).token).toBe(outer.token)
    await Promise.all(children.map((child) => child.finish()))
    expect(await b.withReadLock('doc', token, { owner })).toBe(outer.token)
  }
  await a.withReadLock('doc', read, { owner })
  expect(await writer).toBe(true)
})

contract('a semaphore admits as many as it has permits, and no more', async (world) => {
  const subject = singleLock(world)
  const apps = [await subject.connect(), await subject.connect()]
  const users = [0, 1, 2, 3, 4].map((index) => occupy((work) => apps[index % 2].withPermit('pool', 3, work)))
  const inside = []
  for (const user of users) void user.entered.then(() => inside.push(user))
  await subject.untilWaiting('pool', 2)
  await world.until(() => inside.length === 3)
  await inside[0].finish()
  await world.until(() => inside.length === 4)
  expect(await apps[0].inspect('pool')).toMatchObject({ waiting: 1, holders: { length: 3 } })
  await Promise.all(users.map((user) => user.finish()))
  expect(await subject.leftovers()).toEqual([])
})

contract('re-entries of one owner use one permit', TIMED, async (world) => {
  const { withPermit } = await singleLock(world).connect()
  const take = (options) => occupy((work) => withPermit('pool', 2, work, options))
  const users = [take({ owner: 'saga' }), take({ owner: 'saga' }), take({ owner: 'saga' }), take()]
  await Promise.all(users.map((user) => user.entered))
  const another = () => withPermit('pool', 2, () => withPermit('pool', 2, () => 'in'), { wait: 0 })
  for (const user of users.slice(0, 3)) {
    expect(await failureOf(another())).toMatchObject({ code: 'LOCK_TIMEOUT' })
    await user.finish()
  }
  expect(await another()).toBe('in')
  await users[3].finish()
  expect(await failureOf(withPermit('pool', 0, () => {}))).toMatchObject({ code: 'BAD_ARGUMENT' })
})

contract(
  "a dead holder's permit comes back with its lease, while others renew theirs",
  TIMED,
  async (world) => {
    const subject = singleLock(world)
    const [a, b] = [await subject.connect(), await subject.connect()]
    const users = [a, b].map((app) => occupy((work) => app.withPermit('pool', 2, work, { ttl: '2s' })))
    await Promise.all(users.map((user) => user.entered))
    a.kill()
    const startedAt = world.now()
    expect(await b.withPermit('pool', 2, () => world.now() - startedAt)).toBe(2000)
    await users[1].finish()
  },
)

contract('inspect shows who holds a lock, and how many wait', async (world) => {
  const subject = singleLock(world)
  const app = await subject.connect()
  expect(await app.inspect('job')).toEqual({
    name: 'job',
    status: 'free',
    holders: [],
    waiting: 0,
    expiresInMs: 0,
  })
  const process_ = { host: hostname(), pid: process.pid, since: expect.any(Date) }
  const hold = await app.acquire('job')
  const reader = occupy((work) => app.withReadLock('job', work, { owner: 'the export' }))
  await subject.untilWaiting('job', 1)
  const state = await app.inspect('job')
  expect(state).toMatchObject({ status: 'held', waiting: 1 })
  expect(state.holders).toEqual([{ ...process_, mode: 'exclusive', token: hold.token }])
  expect(Math.abs(Date.now() - state.holders[0].since)).toBeLessThan(20_000)
  await hold.release()
  const { token } = await reader.entered
  expect((await app.inspect('job')).holders).toEqual([
    { ...process_, mode: 'read', owner: 'the export', token },
  ])
  await reader.finish()
  await world.redis.sadd(`${world.prefix}lock:job`, 'someone')
  expect(await app.inspect('job')).toMatchObject({ status: 'foreign', holders: [], expiresInMs: Infinity })
})
