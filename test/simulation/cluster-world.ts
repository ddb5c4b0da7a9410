import { SLOT_COUNT } from '../../src/base/key-slot.js'
import { randomBelow, seededRandom } from '../../src/base/random.js'
import { formatView, parseView } from '../../src/server/cluster/nodes-text.js'
import { Machine } from '../../src/server/cluster/protocol/machine.js'
import { View } from '../../src/server/cluster/protocol/view.js'

export const TIMEOUT_MS = 1000
const STEP_MS = 25
const TICK_MS = 100
const ROUTE = { remoteHost: 'host', localHost: 'host' }

/**
 * Nodes that are nothing but the protocol's state machine, on a network that delays, loses and partitions.
 * `sabotage(machine)` may break each machine as it starts.
 */
export class World {
  now = 0
  /** `{ epoch, node }` for each election won. */
  wins = []
  lossRate = 0
  longestDelayMs = 0
  /** Directed, as `from>to`. */
  blocked = new Set()
  inFlight = []
  lastArrival = new Map()

  constructor(seed, { shards, replicas, sabotage = () => {} }) {
    this.random = seededRandom(seed)
    this.sabotage = sabotage
    this.nodes = Array.from({ length: shards * (1 + replicas) }, (_, port) => ({
      port,
      id: this.random.hex(40),
      offset: this.below(3),
    }))
    for (const node of this.nodes) this.start(node)
    for (const { machine, port } of this.nodes) {
      const { view } = machine
      machine.step(() => {
        // All epochs begin at 0, and the nodes must tell them apart themselves.
        const firstSlot = (shard) => Math.round((shard * SLOT_COUNT) / shards)
        if (port < shards)
          for (let slot = firstSlot(port); slot < firstSlot(port + 1); slot++)
            view.slots.assign(slot, view.myself)
        if (port > 0) machine.meet({ host: 'host', port: this.below(port) })
      })
    }
    this.run(TIMEOUT_MS)
    for (const { machine, port } of this.nodes.slice(shards)) {
      machine.step(() => machine.view.follow(machine.view.members.get(this.nodes[port % shards].id)))
    }
    this.run(TIMEOUT_MS / 2)
  }

  get running() {
    return this.nodes.filter(({ machine }) => machine)
  }

  below(bound) {
    return randomBelow(this.random, bound)
  }

  pick(list) {
    return list[this.below(list.length)]
  }

  /** From what the node last saved, on a clock with a new origin. */
  start(node) {
    const view = node.saved ? parseView(node.saved) : new View(node.id)
    Object.assign(view.myself, { port: node.port, busPort: node.port })
    const origin = this.below(1e6)
    node.machine = new Machine(view, {
      random: this.random,
      now: () => origin + this.now,
      timeoutMs: () => TIMEOUT_MS,
      fixedHost: () => 'host',
      offset: () => node.offset,
      isLinkUp: () => true,
      hasFreshData: () => true,
      send: (to, message) => this.send(node.port, to.port, message),
      redial: () => {},
      save: () => Boolean((node.saved = formatView(view))),
      holdWrites: () => () => {},
      dropKeys: () => {},
      log: (text) => {
        const epoch = /^Won the election in epoch (\d+)/.exec(text)?.[1]
        if (epoch) this.wins.push({ epoch: Number(epoch), node: node.port })
      },
    })
    this.sabotage(node.machine)
  }

  send(from, to, message) {
    const way = `${from}>${to}`
    if (this.blocked.has(way) || this.random.fraction() < this.lossRate) return
    const at = Math.max(this.now + this.below(this.longestDelayMs), this.lastArrival.get(way) ?? 0)
    this.lastArrival.set(way, at)
    this.inFlight.push({ at, to, message })
  }

  run(durationMs) {
    for (const end = this.now + durationMs; this.now < end; this.now += STEP_MS) {
      const due = this.inFlight.filter(({ at }) => at <= this.now)
      this.inFlight = this.inFlight.filter(({ at }) => at > this.now)
      for (const { to, message } of due) this.nodes[to].machine?.receive(message, ROUTE)
      for (const { machine, port } of this.running)
        if ((this.now + port * STEP_MS) % TICK_MS === 0) machine.tick()
    }
  }

  heal() {
    this.blocked.clear()
    this.lossRate = this.longestDelayMs = 0
    for (const node of this.nodes) if (!node.machine) this.start(node)
  }
}

function block(world, isCut) {
  for (const { port: from } of world.nodes) {
    for (const { port: to } of world.nodes) if (isCut(from, to)) world.blocked.add(`${from}>${to}`)
  }
}

const withRole = (world, isPrimary) =>
  world.running.filter(({ machine }) => machine.view.myself.isPrimary === isPrimary)

export const FAULTS = [
  function split(world) {
    world.blocked.clear()
    const sides = world.nodes.map(() => world.below(3) === 0)
    block(world, (from, to) => sides[from] !== sides[to])
  },
  function isolatePrimary(world) {
    const port = world.pick(withRole(world, true))?.port
    block(world, (from, to) => from === port || to === port)
  },
  function cutSomeWays(world) {
    block(world, () => world.below(6) === 0)
  },
  function slowDown(world) {
    world.longestDelayMs = world.below(TIMEOUT_MS)
    world.lossRate = world.below(20) / 100
  },
  function crash(world) {
    world.pick(world.nodes).machine = undefined
  },
  function restart(world) {
    world.start(world.pick(world.nodes))
  },
  function forceFailovers(world) {
    for (const { machine } of withRole(world, false).filter(() => world.below(2) === 0)) {
      machine.step(() => machine.candidacy.beginManual(machine.view.primaryOf(machine.view.myself), true))
    }
  },
  (world) => world.heal(),
]

export function checkOneLeaderPerEpoch({ wins }) {
  const twice = wins.find(({ epoch }, at) => wins.findIndex((win) => win.epoch === epoch) !== at)
  if (twice) throw new Error(`Two leaders in epoch ${twice.epoch}`)
}

/** Every slot has one node that takes it for its own, all name that node, and all serve. */
export function checkOneOwnerPerSlot({ nodes }) {
  const views = nodes.map(({ machine }) => machine.view)
  const edges = views.flatMap(({ slots }) => slots.holders.flatMap((holder) => slots.ownedBy(holder).flat()))
  for (const slot of new Set([0, ...edges, ...edges.map((edge) => (edge + 1) % SLOT_COUNT)])) {
    const owners = views.filter((view) => view.slots.ownerOf(slot) === view.myself && view.myself.isPrimary)
    if (owners.length !== 1) throw new Error(`Slot ${slot} has ${owners.length} owners`)
    if (views.some((view) => view.slots.ownerOf(slot)?.id !== owners[0].myself.id)) {
      throw new Error(`The nodes disagree on slot ${slot}`)
    }
  }
  for (const { machine, port } of nodes) {
    const { view, detector, host } = machine
    const isWell = view.others.every(({ health }) => health === 'ok') && detector.leaseEndsAt > host.now()
    if (!isWell || !view.slots.isHolder(view.leaderOf(view.myself)))
      throw new Error(`Node ${port} does not serve`)
  }
}

/** One seed's faults, then calm, then the checks. Gives the number of elections won. */
export function simulateCluster(seed, sabotage?) {
  const shape = seed % 3 === 0 ? { shards: 5, replicas: 1 } : { shards: 3, replicas: seed % 3 }
  const world = new World(seed, { ...shape, sabotage })
  for (let round = 0; round < 10; round++) {
    world.pick(FAULTS)(world)
    world.run(world.below(2.5 * TIMEOUT_MS))
  }
  world.heal()
  world.run(8 * TIMEOUT_MS)
  try {
    checkOneLeaderPerEpoch(world)
    checkOneOwnerPerSlot(world)
  } catch (error) {
    throw new Error(`Seed ${seed}: ${error.message}`, { cause: error })
  }
  return world.wins.length
}
