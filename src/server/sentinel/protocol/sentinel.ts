import type { Address } from '../../network/network.js'
import type { Vote } from './election.js'
import { Group } from './group.js'
import { parseHello } from './hello.js'
import { DEFAULT_TIMINGS, type GroupState, type SentinelOptions, type SentinelState } from './state.js'
import type { Surroundings } from './surroundings.js'

const SHORTEST_TICK_MS = 25
const NO_VOTE: Vote = { leader: undefined, epoch: 0 }

/** Redis's Sentinel protocol as a state machine. Ticks, replies and other sentinels' requests drive it. */
export class Sentinel {
  readonly id: string
  readonly options: SentinelOptions
  readonly timings = { ...DEFAULT_TIMINGS }
  readonly groups = new Map<string, Group>()
  epoch: number
  /** Where it listens, and the `requirepass` there, which the other sentinels are taken to share. */
  port = 0
  ownPassword = ''
  /** After a long stall, what it knows is stale. For a while it then watches and votes, and does nothing else. */
  tiltedSince: number | undefined

  private nextTickAt: number | undefined

  constructor(
    readonly world: Surroundings,
    state: SentinelState,
  ) {
    this.id = state.id
    this.options = state.options
    const epochs = state.groups.flatMap(({ configEpoch, leaderEpoch }) => [configEpoch, leaderEpoch])
    this.epoch = Math.max(state.epoch, ...epochs)
    for (const group of state.groups) this.monitor(group)
  }

  get isTilted(): boolean {
    return this.tiltedSince !== undefined
  }

  get addresses(): Address[] {
    return [...this.groups.values()].flatMap(({ instances }) => instances.map(({ address }) => address))
  }

  get state(): SentinelState {
    const { id, epoch, options } = this
    return { id, epoch, options, groups: [...this.groups.values()].map(({ state }) => state) }
  }

  /** Gives the time until the next tick, which varies so that sentinels drift apart. */
  tick(): number {
    const now = this.world.now()
    const stalledMs = Math.max(0, now - (this.nextTickAt ?? now))
    this.checkTilt(now, stalledMs)
    let period = Math.max(SHORTEST_TICK_MS, this.timings['ping-period'] / 10)
    for (const group of this.groups.values()) {
      if (!this.isTilted) for (const instance of group.instances) instance.judge(stalledMs)
      group.step()
      period = Math.min(period, group.pingPeriod / 2)
    }
    const delay = Math.ceil(period * (1 - this.world.random.fraction() / 2))
    this.nextTickAt = now + delay
    return delay
  }

  monitor(state: GroupState): Group {
    const group = new Group(this, state)
    this.groups.set(group.name, group)
    group.primary.emit('+monitor', `quorum ${group.options.quorum}`)
    return group
  }

  remove(group: Group): void {
    group.primary.emit('-monitor')
    group.hangUp()
    this.groups.delete(group.name)
  }

  /** Takes in a hello, whether it came through a node or straight from its sender. */
  hear(text: string): void {
    const hello = parseHello(text)
    if (hello === undefined || hello.id === this.id) return
    if (this.knows(hello.from) && this.knows(hello.primary)) this.groups.get(hello.groupName)?.hear(hello)
  }

  /** Answers another sentinel. A `candidate` other than `*` also asks for the vote. */
  isPrimaryDown(
    address: Address,
    epoch: number,
    candidate: string,
  ): [isDown: number, leader: string, epoch: number] {
    const group = [...this.groups.values()].find(({ primary }) => this.isSame(primary.address, address))
    const vote = group && candidate !== '*' ? group.election.requestVote(candidate, epoch) : NO_VOTE
    return [Number(!this.isTilted && group?.primary.isDown === true), vote.leader ?? '*', vote.epoch]
  }

  /** Whether the epoch is new. The caller saves it. */
  enterEpoch(epoch: number): boolean {
    if (epoch <= this.epoch) return false
    this.epoch = epoch
    this.world.emit('+new-epoch', String(epoch))
    return true
  }

  save(): boolean {
    return this.world.save(this.state)
  }

  hangUp(): void {
    for (const group of this.groups.values()) group.hangUp()
  }

  /** An unresolved name could be a second spelling of a known server. It is left until it is mentioned again. */
  knows({ host }: Address): boolean {
    return this.world.ipOf(host) !== undefined
  }

  isSame(a: Address, b: Address): boolean {
    if (a.port !== b.port) return false
    const [first, second] = [a, b].map(({ host }) => (this.world.ipOf(host) ?? host).toLowerCase())
    return first === second
  }

  /** An address as others are told it. */
  shown({ host, port }: Address): Address {
    return { host: this.options.announceHostnames ? host : (this.world.ipOf(host) ?? host), port }
  }

  spell(address: Address): string {
    const { host, port } = this.shown(address)
    return `${host} ${port}`
  }

  private checkTilt(now: number, stalledMs: number): void {
    if (stalledMs > this.timings['tilt-trigger']) {
      this.tiltedSince = now
      this.world.emit('+tilt', '#tilt mode entered')
    } else if (now - (this.tiltedSince ?? now) > this.timings['tilt-period']) {
      this.tiltedSince = undefined
      this.world.emit('-tilt', '#tilt mode exited')
    }
  }
}
