import { describe, expect, test } from 'vitest'
import { World } from './world.js'

const PRIMARY = { host: '127.0.0.1', port: 7000 }

function failOver(world) {
  world.kill(world.nodes[0])
  world.runUntil(() => world.agreedPrimary, 30_000)
  return world.agreedPrimary?.port
}

test('sentinels find the replicas and each other', () => {
  const counts = new World({ sentinels: 5 }).sentinels.map(({ group }) => [
    group.replicas.length,
    group.peers.length,
  ])
  expect(counts).toEqual(Array(5).fill([2, 4]))
})

test("the leader's events tell a failover in Redis's order", () => {
  const world = new World()
  failOver(world)
  const [{ by: leader }] = world.eventsOf('+elected-leader')
  const types = world.events.filter(({ by }) => by === leader).map(({ type }) => type)
  expect(types.slice(types.indexOf('+sdown'), types.indexOf('+switch-master') + 1).join(' ')).toBe(
    '+sdown +odown +new-epoch +try-failover +vote-for-leader +elected-leader +failover-state-select-slave ' +
      '+selected-slave +failover-state-send-slaveof-noone +failover-state-wait-promotion -role-change +promoted-slave ' +
      '+failover-state-reconf-slaves +slave-reconf-sent +slave-reconf-inprog +slave-reconf-done +failover-end +switch-master',
  )
  expect(world.eventsOf('+switch-master').map(({ text }) => text)).toEqual(
    Array(3).fill('main 127.0.0.1 7000 127.0.0.1 7001'),
  )
})

describe('the replica that is promoted', () => {
  test.each([
    ['has the lowest priority', { offset: 9 }, { priority: 10 }, 7002],
    ['has the most data at the time of the failure', { offset: 5 }, { offset: 6 }, 7002],
    ['never has priority 0', { priority: 0, offset: 9 }, {}, 7002],
    ['has synced, if any has', { priority: 1, hasSynced: false }, {}, 7002],
    ['may be none', { priority: 0 }, { priority: 0 }, undefined],
  ])('%s', (_, first, second, port) => {
    const world = new World()
    Object.assign(world.nodes[1], first)
    Object.assign(world.nodes[2], second)
    expect(failOver(world)).toBe(port)
  })

  test('is chosen by offsets that were read after the election', () => {
    const world = new World()
    world.nodes[2].offset = 1
    world.sentinels[0].group.forceFailover()
    world.run(1000)
    expect(world.sentinels.map(({ group }) => group.address.port)).toEqual([7002, 7002, 7002])
  })

  test('has not been without its primary for long', () => {
    const world = new World()
    world.nodes[1].priority = 1
    world.split([world.nodes[0]], [world.nodes[1]])
    world.run(40_000)
    expect(failOver(world)).toBe(7002)
  })
})

test('replicas are repointed parallel-syncs at a time', () => {
  const world = new World({ replicas: 5, options: { parallelSyncs: 2 } })
  failOver(world)
  let syncing = 0
  const counts = world.events.map(
    ({ type }) => (syncing += { '+slave-reconf-sent': 1, '+slave-reconf-done': -1 }[type] ?? 0),
  )
  expect([Math.max(...counts), world.eventsOf('+slave-reconf-done').length]).toEqual([2, 4])
})

test('a primary that returns becomes a replica', () => {
  const world = new World()
  const port = failOver(world)
  world.nodes[0].start()
  world.run(12_000)
  expect([world.nodes[0].primaryPort, world.agreedPrimary.port]).toEqual([port, port])
})

test('a primary that stays a replica is replaced', () => {
  const world = new World()
  world.nodes[0].follow(7001)
  world.run(45_000)
  expect(world.agreedPrimary.port).toBe(7001)
})

test('too few sentinels that see it down start nothing', () => {
  const world = new World()
  world.split([world.nodes[0]], [world.sentinels[0]])
  world.run(20_000)
  expect([world.eventsOf('+sdown').length, world.eventsOf('+odown').length]).toEqual([1, 0])
})

test('a minority with a quorum elects nobody', () => {
  const world = new World({ sentinels: 4 })
  world.split([...world.sentinels.slice(0, 2), world.nodes[1]])
  world.run(30_000)
  expect(world.eventsOf('-failover-abort-not-elected')).not.toEqual([])
  expect(world.eventsOf('+elected-leader')).toEqual([])
})

test('a vote that nobody can win is repeated at once', () => {
  const world = new World({ options: { failoverTimeoutMs: 180_000 } })
  let isTime = false
  for (const { group } of world.sentinels) {
    const shouldStand = group.election.shouldStand.bind(group.election)
    group.election.shouldStand = () => (group.sentinel.epoch === 0 ? isTime : shouldStand())
  }
  world.kill(world.nodes[0])
  world.run(5000)
  isTime = true
  for (const { group } of world.sentinels) group.step()
  world.run(2000)
  expect(world.eventsOf('+try-failover').length).toBeGreaterThan(3)
  expect(world.eventsOf('+promoted-slave')).toHaveLength(1)
})

test('the random wait before an election doubles with each split vote, five times at most', () => {
  const world = new World()
  const [{ group }] = world.sentinels
  world.random.fraction = () => 0.5
  group.objectivelyDownSince = world.now
  const waits = Array.from({ length: 7 }, () => {
    const start = world.now
    while (!group.election.shouldStand()) world.now += 50
    group.election.stand()
    group.election.retryAfterSplit()
    return world.now - start
  })
  expect(waits).toEqual([250, 500, 1000, 2000, 4000, 8000, 8000])
})

test('a vote outlives a restart, and one that cannot be saved is not given', () => {
  const world = new World()
  const [sentinel] = world.sentinels
  const ask = (epoch, candidate) => sentinel.protocol.isPrimaryDown(PRIMARY, epoch, candidate).slice(1)
  expect([ask(5, 'a'), ask(5, 'b'), ask(4, 'b')]).toEqual(Array(3).fill(['a', 5]))
  world.kill(sentinel)
  sentinel.start()
  expect(ask(5, 'b')).toEqual(['*', 5])
  sentinel.isDiskFull = true
  expect(ask(6, 'b')).toEqual(['*', 6])
})

test('a short stall of its own makes a sentinel suspect nobody', () => {
  const world = new World({ sentinels: 1, quorum: 1, options: { downAfterMs: 500 } })
  const [sentinel] = world.sentinels
  world.latency = 200
  world.runUntil(() => sentinel.group.primary.awaitedSince !== undefined, 5000)
  sentinel.frozenUntil = world.now + 1500
  world.run(3000)
  expect(world.eventsOf('+sdown')).toEqual([])
})

test('a sentinel that is late at every tick still finds a dead primary', () => {
  const world = new World({ sentinels: 1, quorum: 1 })
  const [{ protocol, group }] = world.sentinels
  const tick = protocol.tick.bind(protocol)
  protocol.tick = () => tick() + 1000
  world.kill(world.nodes[0])
  expect(world.runUntil(() => group.configEpoch > 0, 12_000)).toBe(true)
})

test('after a long stall it starts nothing for 30 seconds', () => {
  const world = new World({ sentinels: 1, quorum: 1 })
  world.sentinels[0].frozenUntil = world.now + 3000
  world.kill(world.nodes[0])
  world.run(32_000)
  expect(world.events.at(-1).type).toBe('+tilt')
  world.run(3000)
  expect(world.eventsOf('+switch-master')).toHaveLength(1)
})

test.each([
  [0, 0],
  [1000, 1],
])(
  'with master-reboot-down-after-period %i, a primary that keeps loading causes %i failovers',
  (ms, count) => {
    const world = new World({ options: { rebootDownAfterMs: ms } })
    world.kill(world.nodes[0])
    world.nodes[0].start()
    world.nodes[0].isLoading = true
    world.run(8000)
    expect(world.eventsOf('+promoted-slave')).toHaveLength(count)
  },
)

test('a sentinel that comes back under a new id is counted once', () => {
  const world = new World()
  const [first, second] = world.sentinels
  world.kill(second)
  second.disk = { ...second.disk, id: 'f'.repeat(40) }
  second.start()
  world.run(3000)
  expect(first.group.peers.map(({ runId }) => runId)).toEqual([
    world.sentinels[2].protocol.id,
    'f'.repeat(40),
  ])
})
