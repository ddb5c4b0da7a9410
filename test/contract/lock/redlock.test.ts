import { expect, test } from 'vitest'
import { connectRedlock } from '../../../src/index.js'
import { ACQUIRE, GIVE_BACK } from '../../../src/patterns/lock/scripts.js'
import { calls, contract } from '../../support/contract.js'
import { SCRIPT, TIMED, failureOf, redlock } from './subjects.js'

/** Long enough for the votes of new nodes to count, with the default `maxTtl`. */
const SEASONED = '32s'

async function seasoned(world, options) {
  const subject = await redlock(world, options)
  await world.sleep(SEASONED)
  return { ...subject, nodes: subject.servers }
}

/** An app that can reach only the nodes with these numbers. */
async function reaching(subject, reachable, options) {
  const app = await subject.connect(options)
  app.on('outage', () => {})
  app.lines.forEach((line, index) => reachable.includes(index) || line.cut())
  return app
}

const keysOn = (world, nodes, name) =>
  Promise.all(nodes.map(({ redis }) => redis.exists(`${world.prefix}lock:${name}`)))

async function plant(world, nodes, name) {
  for (const { redis } of nodes) await redis.set(`${world.prefix}lock:${name}`, 'foreign', 'PX', 30_000)
}

for (const fault of ['cut', 'freeze']) {
  contract(`two nodes under ${fault}() cost no time, and three are UNAVAILABLE`, TIMED, async (world) => {
    const subject = await seasoned(world)
    const app = await reaching(subject, [0, 1, 2, 3, 4])
    for (const node of subject.nodes.slice(0, 2)) node.faults[fault]()
    for (const pause of [0, '3s']) {
      await world.sleep(pause)
      const startedAt = world.now()
      await app.withLock('job', () => {})
      expect(world.now()).toBe(startedAt)
    }
    subject.nodes[2].faults[fault]()
    expect(await failureOf(app.acquire('job', { wait: '2s' }))).toMatchObject({ code: 'UNAVAILABLE' })
  })
}

contract('a silent node whose vote would decide costs a short timeout', TIMED, async (world) => {
  const subject = await seasoned(world)
  const app = await reaching(subject, [0, 1, 2, 3, 4])
  await plant(world, subject.nodes.slice(0, 2), 'job')
  subject.nodes[4].faults.freeze()
  const startedAt = world.now()
  const waiting = app.withLock('job', () => {})
  await world.sleep(10)
  await subject.erase('job')
  await waiting
  expect(world.now() - startedAt).toBeLessThan(100)
})

contract('a slow node whose vote is needed is waited for in the end', TIMED, async (world) => {
  const subject = await seasoned(world)
  const app = await subject.connect()
  await plant(world, subject.nodes.slice(0, 2), 'job')
  subject.nodes[4].faults.delay(300)
  expect(await app.withLock('job', () => 'ran', { wait: '5s' })).toBe('ran')
})

contract('a tie on four nodes gives its partial grants back at once', TIMED, async (world) => {
  const subject = await seasoned(world, { count: 4 })
  const app = await subject.connect()
  await plant(world, subject.nodes.slice(0, 2), 'job')
  const waiting = failureOf(app.acquire('job', { wait: '1s' }))
  await world.sleep(1)
  expect(await keysOn(world, subject.nodes, 'job')).toEqual([1, 1, 0, 0])
  expect(await waiting).toMatchObject({ code: 'LOCK_TIMEOUT' })
})

contract('a partial grant that comes late goes back too', TIMED, async (world) => {
  const subject = await seasoned(world)
  const app = await subject.connect()
  await plant(world, subject.nodes.slice(0, 3), 'job')
  const late = app.lines[4].holdNext(SCRIPT)
  const waiting = failureOf(app.acquire('job', { wait: '1s' }))
  await world.sleep(20)
  late.release()
  await world.sleep(1)
  expect(await keysOn(world, subject.nodes, 'job')).toEqual([1, 1, 1, 0, 0])
  await waiting
})

contract('of rivals that split the vote without waiting, one wins', TIMED, async (world) => {
  const subject = await seasoned(world)
  const apps = [await subject.connect(), await subject.connect(), await subject.connect()]
  const nearest = [[0, 1], [2, 3], [4]]
  apps.forEach((app, rival) =>
    app.lines.forEach((line, node) => nearest[rival].includes(node) || line.delay(2, 'requests')),
  )
  const holds = (await Promise.all(apps.map((app) => app.tryAcquire('job')))).filter(Boolean)
  expect(holds).toHaveLength(1)
  await holds[0].release()
})

contract('eight workers with uneven delays all get their turns', TIMED, async (world) => {
  const subject = await seasoned(world)
  const apps = await Promise.all(Array.from({ length: 8 }, () => subject.connect()))
  for (const line of apps.flatMap((app) => app.lines))
    line.delay(1 + Math.floor(world.random.fraction() * 4), 'requests')
  let [inside, total] = [0, 0]
  const section = async () => {
    expect(++inside).toBe(1)
    await world.sleep(2)
    inside--
    total++
  }
  async function work(app) {
    let turns = 0
    for (; total < 80; turns++) await app.withLock('job', section, { wait: '1s' })
    return turns
  }
  const turns = await Promise.all(apps.map(work))
  expect(Math.min(...turns) / Math.max(...turns)).toBeGreaterThanOrEqual(0.8)
})

contract('a node that restarted empty does not let a second holder in', TIMED, async (world) => {
  const subject = await seasoned(world)
  const [a, b] = [await reaching(subject, [0, 1, 2]), await reaching(subject, [2, 3, 4])]
  const first = await a.acquire('job')
  await subject.nodes[2].restart()
  const error = await failureOf(b.acquire('job', { wait: '2s' }))
  expect(error).toMatchObject({ code: 'LOCK_TIMEOUT', message: expect.stringContaining('maxTtl') })
  expect(first.signal.aborted).toBe(false)
  const second = await b.acquire('job')
  expect(first.signal.aborted).toBe(true)
  expect(second.token).toBeGreaterThan(first.token)
  await Promise.all([first.release(), second.release()])
})

contract('new nodes grant only all together', TIMED, async (world) => {
  const subject = await redlock(world)
  const [whole, partial] = [await subject.connect(), await reaching(subject, [0, 1, 2, 3])]
  await whole.withLock('job', () => {})
  expect(await partial.tryAcquire('job')).toBeNull()
  await world.sleep(SEASONED)
  await partial.withLock('job', () => {}, { wait: 0 })
})

contract('a renewal needs a majority', TIMED, async (world) => {
  const subject = await seasoned(world)
  const app = await reaching(subject, [0, 1, 2, 3, 4])
  const hold = await app.acquire('job', { ttl: '3s' })
  app.lines[0].cut()
  app.lines[1].freeze()
  await world.sleep('10s')
  expect(hold.signal.aborted).toBe(false)
  app.lines[2].cut()
  await world.sleep('3s')
  expect(await hold.release()).toBe(false)
})

contract("tokens rise across majorities though the nodes' clocks differ", TIMED, async (world) => {
  const subject = await seasoned(world)
  subject.nodes[0].clock.step(50_000)
  const tokens = []
  for (const majority of [
    [0, 1, 2],
    [2, 3, 4],
    [1, 3, 4],
    [0, 3, 4],
    [1, 2, 3],
  ]) {
    const app = await reaching(subject, majority)
    tokens.push(await app.withLock('job', ({ token }) => token))
  }
  expect(tokens).toEqual([...new Set(tokens)].sort((one, other) => one - other))
})

contract("a re-entry gets its owner's token though the nearest nodes lack it", TIMED, async (world) => {
  const subject = await seasoned(world)
  const [a, b] = [await reaching(subject, [2, 3, 4]), await subject.connect()]
  await using first = await a.acquire('job', { owner: 'saga' })
  await world.sleep(5)
  b.lines[4].delay(10)
  expect(await b.withLock('job', ({ token }) => token, { owner: 'saga' })).toBe(first.token)
})

contract('a ttl above maxTtl is refused, and the default is capped by it', TIMED, async (world) => {
  const subject = await redlock(world)
  const app = await subject.connect({ maxTtl: '5s' })
  const error = await failureOf(app.acquire('job', { ttl: '6s' }))
  expect(error).toMatchObject({ code: 'BAD_ARGUMENT', message: expect.stringContaining('maxTtl') })
  expect(await app.withLock('job', () => subject.pttl('job'))).toBe(5000)
})

const TWINS = { code: 'MISCONFIGURED', message: expect.stringContaining('targets[0] and targets[2]') }

contract('the same server under two names is refused', { only: ['engine', 'redis'] }, async (world) => {
  const [one, other] = await world.nodes(2, { shared: true })
  const app = world.connectRedlock([one, other, one])
  // It shows once both names have answered.
  expect(await world.until(() => app.ready().catch((error) => error))).toMatchObject(TWINS)
  expect(await failureOf(app.withLock('job', () => expect.unreachable()))).toMatchObject(TWINS)
})

contract('the first lock is refused though the twins answer after a majority', TIMED, async (world) => {
  const [twin, ...others] = (await seasoned(world, { count: 4 })).nodes
  twin.faults.delay(2)
  const app = world.connectRedlock([twin, others[0], twin, ...others.slice(1)])
  expect(await failureOf(app.withLock('job', () => expect.unreachable()))).toMatchObject(TWINS)
})

test.each([
  [undefined],
  [[]],
  ['memory://'],
  [['memory://a', '']],
  [['memory://a', 'memory://b', 'memory://a']],
])('connectRedlock refuses the targets %j', (targets) =>
  expect(() => connectRedlock(targets)).toThrow(expect.objectContaining({ code: 'BAD_ARGUMENT' })),
)

test('each unnamed engine is a node of its own', async () => {
  await using engines = connectRedlock(['memory://', 'memory://', 'memory://'])
  expect(await engines.withLock('job', () => 'ran')).toBe('ran')
})

contract('a partial grant that goes back late does not undo a renewal', TIMED, async (world) => {
  const subject = await seasoned(world, { count: 3 })
  const [a, b] = [await reaching(subject, [0, 1, 2]), await reaching(subject, [0, 1, 2])]
  await plant(world, subject.nodes.slice(0, 2), 'job')
  const givingBack = a.lines[2].holdNext(calls(GIVE_BACK))
  const acquiring = a.acquire('job', { ttl: '9s' })
  await givingBack.reached
  // The attempt that wins never reaches the third node, which still has the first one's grant.
  a.lines[2].holdNext(calls(ACQUIRE))
  for (const { redis } of subject.nodes.slice(0, 2)) await redis.del(`${world.prefix}lock:job`)
  const hold = await acquiring
  a.lines[0].cut()
  await world.sleep('10s')
  givingBack.release()
  await world.sleep('3s')
  expect(await b.tryAcquire('job')).toBeNull()
  expect(hold.signal.aborted).toBe(false)
})

contract('a holder outlasts a rolling restart, with a rival waiting', TIMED, async (world) => {
  const subject = await seasoned(world, { count: 3, shared: false })
  const options = { maxTtl: '3s' }
  const [a, b] = [await reaching(subject, [0, 1, 2], options), await reaching(subject, [0, 1, 2], options)]
  const hold = await a.acquire('leader')
  const rival = b.withLock('leader', ({ token }) => token)
  for (const node of subject.nodes) {
    await node.restart()
    await world.sleep('4s')
  }
  expect(await hold.release()).toBe(true)
  expect(await rival).toBeGreaterThan(hold.token)
  await world.sleep(1)
  expect(await subject.leftovers()).toEqual([])
})

contract(
  'a holder takes a node that was down at its grant, and can then spare another',
  TIMED,
  async (world) => {
    const subject = await seasoned(world, { count: 3 })
    const app = await reaching(subject, [0, 1])
    await app.withLock('other', () => world.sleep('2s'))
    const hold = await app.acquire('job', { ttl: '3s' })
    app.lines[2].heal()
    await world.sleep('3s')
    app.lines[0].cut()
    await world.sleep('6s')
    expect(await hold.release()).toBe(true)
    expect(await keysOn(world, subject.nodes, 'job')).toEqual([0, 0, 0])
  },
)

contract('a renewal that finds the lock gone from most nodes takes none back', TIMED, async (world) => {
  const subject = await seasoned(world, { count: 3 })
  const hold = await (await subject.connect()).acquire('job', { ttl: '3s' })
  for (const { redis } of subject.nodes.slice(0, 2)) await redis.del(`${world.prefix}lock:job`)
  await world.sleep('1.5s')
  expect([hold.signal.aborted, await keysOn(world, subject.nodes, 'job')]).toEqual([true, [0, 0, 1]])
  await hold.release()
})
