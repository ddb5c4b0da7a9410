import { describe, expect, test } from 'vitest'
import { handOver } from '../../src/server/cluster/protocol/claims.js'
import { checkOneOwnerPerSlot, simulateCluster, TIMEOUT_MS, World } from './cluster-world.js'

const SEEDS = Number(process.env.HOLDFAST_CLUSTER_SEEDS ?? 18)
const seeds = (count) => Array.from({ length: count }, (_, seed) => seed + 1)

describe('the cluster protocol under seeded faults', { timeout: 60_000 + 1000 * SEEDS }, () => {
  test('never has two leaders in one epoch, nor two owners of a slot after healing', () => {
    const elections = seeds(SEEDS).reduce((sum, seed) => sum + simulateCluster(seed), 0)
    expect(elections).toBeGreaterThan(SEEDS)
  })

  test('the checker catches primaries that vote for everyone who asks', () => {
    const sabotage = (machine) => {
      machine.voter.consider = (candidate, _, { epoch }) => machine.tell(candidate, { type: 'vote', epoch })
    }
    expect(() => seeds(50).forEach((seed) => simulateCluster(seed, sabotage))).toThrow(/Two leaders in epoch/)
  })

  test('the checker catches a primary that never gives up a slot', () => {
    const sabotage = ({ view }) => {
      const claimantOf = view.slots.claimantOf.bind(view.slots)
      view.slots.claimantOf = (slot) =>
        claimantOf(slot) === view.myself ? { epoch: Infinity } : claimantOf(slot)
    }
    expect(() => seeds(50).forEach((seed) => simulateCluster(seed, sabotage))).toThrow(/has [2-9] owners/)
  })

  test('promotes the replica with the most data', () => {
    const world = new World(1, { shards: 3, replicas: 2 })
    Object.assign(world.nodes[3], { offset: 10 })
    Object.assign(world.nodes[6], { offset: 11 })
    world.nodes[0].machine = undefined
    world.run(4 * TIMEOUT_MS)
    expect(world.wins.map(({ node }) => node)).toEqual([6])
  })

  test('a primary remembers its vote through a restart', () => {
    const world = new World(1, { shards: 3, replicas: 2 })
    const stand = ({ machine }) =>
      machine.step(() => machine.candidacy.beginManual(machine.view.primaryOf(machine.view.myself), true))
    const isolate = (port) =>
      world.nodes.forEach((other) => world.blocked.add(`${other.port}>${port}`).add(`${port}>${other.port}`))
    isolate(6)
    stand(world.nodes[3])
    // The votes are out; the winner is cut off before it can say that it has won.
    world.run(1)
    isolate(3)
    world.run(1)
    for (const port of [0, 1, 2]) world.start(world.nodes[port])
    for (const port of [0, 1, 2]) for (const way of [`6>${port}`, `${port}>6`]) world.blocked.delete(way)
    stand(world.nodes[6])
    world.run(100)
    expect(world.wins.map(({ node }) => node)).toEqual([3])
  })

  test('a manual failover waits for a replica that has not synced, whatever its offset', () => {
    const world = new World(1, { shards: 3, replicas: 1 })
    const { machine } = Object.assign(world.nodes[3], { offset: 100 })
    machine.host.isLinkUp = () => false
    machine.step(() => machine.candidacy.beginManual(machine.view.primaryOf(machine.view.myself), false))
    world.run(TIMEOUT_MS)
    expect(world.wins).toEqual([])
    machine.host.isLinkUp = () => true
    world.run(TIMEOUT_MS)
    expect(world.wins.map(({ node }) => node)).toEqual([3])
  })

  test('a slot stays at its new owner when the old one raises its epoch in the same moment', () => {
    const world = new World(1, { shards: 3, replicas: 0 })
    const [source, target] = world.nodes.map(({ machine }) => machine)
    const dropped = []
    target.host.dropKeys = (slots) => dropped.push(...slots)
    source.view.migrating.set(7, source.view.members.get(world.nodes[1].id))
    target.view.importing.set(7, target.view.members.get(world.nodes[0].id))
    target.step(() => handOver(target, 7, target.view.myself))
    for (let bumps = 0; bumps < 2; bumps++) source.step(() => source.view.bumpEpoch())
    world.run(3 * TIMEOUT_MS)
    checkOneOwnerPerSlot(world)
    expect(dropped).toEqual([])
    expect(source.view.slots.ownerOf(7).id).toBe(world.nodes[1].id)
  })

  test('a slot that two primaries were given ends up with one', () => {
    const world = new World(1, { shards: 3, replicas: 0 })
    const { machine } = world.nodes[0]
    const rival = world.nodes[2].machine.view.myself
    machine.step(() => {
      machine.view.slots.assign(16_383, machine.view.myself)
      machine.view.myself.epoch = Math.max(rival.epoch, machine.view.myself.epoch)
    })
    world.run(2 * TIMEOUT_MS)
    expect(() => checkOneOwnerPerSlot(world)).not.toThrow()
  })
})
