import { expect, test } from 'vitest'
import { randomBelow } from '../../../src/base/random.js'
import { World } from './world.js'

const SEEDS = Number(process.env.HOLDFAST_SENTINEL_SEEDS ?? 20)
const ROUNDS = 8

function strike(world) {
  const { random, nodes, sentinels } = world
  const everyone = [...nodes, ...sentinels]
  const any = (list) => list[randomBelow(random, list.length)]
  const some = () => everyone.filter(() => random.fraction() < 0.4)
  const crash = (victim) => {
    if (!victim.isUp) return
    world.kill(victim)
    world.after(random.fraction() ** 2 * 8000, () => victim.start())
  }
  const primaries = nodes.filter((node) => node.primaryPort === undefined)
  any([
    () => world.split(some()),
    () => world.split(primaries),
    () => world.split([...primaries, any(sentinels)]),
    () => world.split([any(sentinels)], [any(sentinels)]),
    () => primaries.forEach(crash),
    () => crash(any(everyone)),
    () => (any(sentinels).frozenUntil = world.now + random.fraction() * 3000),
    () => (world.latency = any([4, 100, 600])),
    () => world.heal(),
    // The worst moments: just after a vote, and just after a win.
    () => world.runUntil(isNext(world, '+vote-for-leader'), 5000) && crash(world.events.at(-1).by),
    () => world.runUntil(isNext(world, '+elected-leader'), 5000) && world.split([world.events.at(-1).by]),
  ])()
}

function isNext(world, type) {
  const before = world.eventsOf(type).length
  return () => world.eventsOf(type).length > before
}

/** Throws if an epoch had two leaders, or the healed group does not come to rest with one primary. */
function runSeed(seed, tamper?) {
  const sentinels = 3 + (seed % 3)
  const world = new World({ seed, sentinels, quorum: 1 + (seed % 2), tamper })
  for (let round = 0; round < ROUNDS; round++) {
    strike(world)
    strike(world)
    world.run(world.random.fraction() * 6000)
  }
  world.heal()
  world.latency = 4

  // Orders that a partition held up arrive now, and may undo an agreement.
  let agreedSince
  function isAtRest() {
    const isAgreed = world.agreedPrimary && [...world.hosts.values()].every(({ isUp }) => isUp)
    agreedSince = isAgreed ? (agreedSince ?? world.now) : undefined
    return world.now - agreedSince > 10_000
  }
  const cameToRest = world.runUntil(isAtRest, 180_000)
  const epochs = world.eventsOf('+elected-leader').map(({ epoch }) => epoch)
  if (new Set(epochs).size < epochs.length)
    throw new Error(`Seed ${seed}: two leaders in one epoch (${epochs})`)
  if (!cameToRest) throw new Error(`Seed ${seed}: no single primary after healing`)
  return world
}

const seeds = (count) => Array.from({ length: count }, (_, index) => index + 1)

test('no epoch has two leaders, and a healed group has one primary', { timeout: 600_000 }, () => {
  const promotions = seeds(SEEDS).map((seed) => runSeed(seed).eventsOf('+promoted-slave').length)
  expect(promotions.filter((count) => count > 0).length).toBeGreaterThan(SEEDS / 2)
})

test('a seed gives the same history each time', () => {
  const history = () => runSeed(7).events.map(({ type, text, by }) => `${by.port} ${type} ${text}`)
  expect(history()).toEqual(history())
})

test('the checker catches sentinels that vote twice in an epoch', () => {
  function voteTwice({ group: { election } }) {
    const requestVote = election.requestVote.bind(election)
    election.requestVote = (leader, epoch) => (requestVote(leader, epoch), { leader, epoch })
  }
  expect(() => seeds(40).forEach((seed) => runSeed(seed, voteTwice))).toThrow('two leaders in one epoch')
})

test('the checker catches sentinels that leave a returning primary alone', () => {
  const neverCorrect = ({ group }) => (group.correct = () => {})
  expect(() => seeds(40).forEach((seed) => runSeed(seed, neverCorrect))).toThrow('no single primary')
})
