import { seededRandom } from '../../../src/base/random.js'
import { OK, status } from '../../../src/engine/resp/reply.js'
import { Sentinel } from '../../../src/server/sentinel/protocol/sentinel.js'
import { newGroupState, newSentinelState } from '../../../src/server/sentinel/protocol/state.js'
import { ModelNode } from './model-node.js'

const host = '127.0.0.1'
const pairOf = (a, b) => Math.min(a, b) * 65_536 + Math.max(a, b)

/** The real state machine, with a disk that survives its crashes. */
class ModelSentinel {
  isUp = false
  frozenUntil = 0
  isDiskFull = false

  constructor(world, port, state) {
    Object.assign(this, { world, port, disk: state })
  }

  get group() {
    return this.protocol.groups.get('main')
  }

  start() {
    const { world } = this
    const surroundings = {
      random: world.random,
      now: () => world.now,
      ipOf: (ip) => ip,
      open: (address, events) => new Connection(world, this, world.hosts.get(address.port), events),
      emit: (type, text) => world.events.push({ type, text, by: this, epoch: this.group?.failover?.epoch }),
      warn() {},
      save: (state) => !this.isDiskFull && Boolean((this.disk = state)),
    }
    this.protocol = { groups: new Map() }
    const protocol = (this.protocol = new Sentinel(surroundings, structuredClone(this.disk)))
    protocol.port = this.port
    world.tamper?.(this)
    this.isUp = true
    const tick = () => {
      if (this.protocol !== protocol || !this.isUp) return
      world.after(world.now < this.frozenUntil ? this.frozenUntil - world.now : protocol.tick(), tick)
    }
    tick()
  }

  serve([name, ...args]) {
    if (name === 'PUBLISH') this.protocol.hear(args[1])
    if (name !== 'SENTINEL') return name === 'PING' ? status('PONG') : OK
    const [, ip, port, epoch, candidate] = args
    return this.protocol.isPrimaryDown({ host: ip, port: Number(port) }, Number(epoch), candidate)
  }
}

/** Each direction keeps its order. Across a partition, or to a frozen process, things wait as they do in TCP. */
class Connection {
  localHost = host
  handlers = []
  lanes = [[], []]
  isClosed = false

  constructor(world, from, to, events) {
    Object.assign(this, { world, from, to, events })
    world.connections.add(this)
    if (!to.isUp) this.drop()
  }

  get unanswered() {
    return this.handlers.length
  }

  send(argv, onReply) {
    this.handlers.push(onReply)
    this.carry(0, () => this.isDropped || this.answer(this.to.serve(argv, this)))
  }

  answer(reply) {
    this.carry(1, () => {
      if (this.isClosed) return
      if (this.handlers.length === 0) this.events.message(reply)
      else this.handlers.shift()?.(reply)
    })
  }

  /** What is on its way still arrives, however late. */
  close() {
    this.isClosed = true
    this.to.subscribers?.delete(this)
    this.world.connections.delete(this)
  }

  drop() {
    this.isDropped = true
    this.carry(1, () => this.isClosed || (this.close(), this.events.closed()))
  }

  carry(direction, arrive) {
    const { world, from, to } = this
    const lane = this.lanes[direction]
    const deliver = () => {
      const isHeld = world.separates(from.port, to.port) || world.now < [to, from][direction].frozenUntil
      if (isHeld) return world.after(200, deliver)
      while (lane.length > 0) lane.shift()()
    }
    if (lane.push(arrive) === 1) world.after(world.random.fraction() * world.latency, deliver)
  }
}

/** Sentinels and nodes in a time of their own, with no promise, socket or real timer. */
export class World {
  now = 0
  latency = 4
  events = []
  cuts = new Set()
  connections = new Set()
  agenda = []

  constructor({ seed = 1, sentinels = 3, replicas = 2, quorum = 2, options = {}, tamper } = {}) {
    this.random = seededRandom(seed)
    this.tamper = tamper
    this.nodes = Array.from({ length: 1 + replicas }, (_, index) => new ModelNode(this, 7000 + index))
    for (const node of this.nodes.slice(1)) node.follow(7000)
    this.sentinels = Array.from({ length: sentinels }, (_, index) => {
      const group = newGroupState('main', { host, port: 7000 }, quorum)
      Object.assign(group.options, { downAfterMs: 2000, failoverTimeoutMs: 5000, ...options })
      return new ModelSentinel(this, 27_000 + index, {
        ...newSentinelState(this.random.hex(40)),
        groups: [group],
      })
    })
    this.hosts = new Map([...this.nodes, ...this.sentinels].map((each) => [each.port, each]))
    for (const sentinel of this.sentinels) sentinel.start()
    this.run(500)
  }

  after(ms, action) {
    const at = this.now + ms
    this.agenda.splice(this.agenda.findLastIndex((entry) => entry.at > at) + 1, 0, { at, action })
  }

  run(ms) {
    const end = this.now + ms
    while (this.agenda.at(-1)?.at <= end) {
      const { at, action } = this.agenda.pop()
      this.now = at
      action()
    }
    this.now = end
  }

  /** Whether the condition came true in time. */
  runUntil(condition, withinMs) {
    for (const end = this.now + withinMs; this.now < end && !condition();) this.run(100)
    return condition()
  }

  separates(a, b) {
    return this.cuts.has(pairOf(a, b))
  }

  split(side, otherSide = [...this.hosts.values()].filter((each) => !side.includes(each))) {
    for (const { port: a } of side) for (const { port: b } of otherSide) this.cuts.add(pairOf(a, b))
  }

  heal() {
    this.cuts.clear()
  }

  kill(victim) {
    victim.isUp = false
    victim.protocol?.hangUp()
    this.dropClients(victim)
  }

  dropClients(server, spared) {
    for (const each of this.connections) if (each.to === server && each !== spared) each.drop()
  }

  eventsOf(type) {
    return this.events.filter((event) => event.type === type)
  }

  /** The one primary, once every node that is up follows it and every sentinel that is up names it. */
  get agreedPrimary() {
    const nodes = this.nodes.filter(({ isUp }) => isUp)
    const primary = nodes.find((node) => node.primaryPort === undefined)
    const isAgreed =
      nodes.every((node) => node === primary || node.primaryPort === primary?.port) &&
      this.sentinels.every(
        ({ isUp, group }) => !isUp || (!group.failover && group.address.port === primary?.port),
      )
    return isAgreed ? primary : undefined
  }
}
