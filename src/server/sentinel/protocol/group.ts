import type { Address } from '../../network/network.js'
import { DataNode } from './data-node.js'
import { Election } from './election.js'
import { Failover } from './failover.js'
import type { Hello } from './hello.js'
import type { Instance } from './instance.js'
import { Peer } from './peer.js'
import type { Report } from './report.js'
import type { Sentinel } from './sentinel.js'
import type { GroupOptions, GroupState, Timings } from './state.js'

/** A primary under its name, with its replicas and the other sentinels that watch it. */
export class Group {
  readonly name: string
  readonly options: GroupOptions
  readonly election: Election
  configEpoch: number
  primary: DataNode
  replicas: DataNode[] = []
  peers: Peer[] = []
  failover: Failover | undefined
  objectivelyDownSince: number | undefined

  constructor(
    readonly sentinel: Sentinel,
    state: GroupState,
  ) {
    this.name = state.name
    this.options = state.options
    this.configEpoch = state.configEpoch
    this.election = new Election(this, state.leaderEpoch)
    this.primary = new DataNode(this, state.primary, 'master')
    for (const address of state.replicas) this.addReplica(address)
    for (const { id, address } of state.peers) if (id !== sentinel.id) this.addPeer(address, id)
  }

  get now(): number {
    return this.sentinel.world.now()
  }

  get timings(): Timings {
    return this.sentinel.timings
  }

  get pingPeriod(): number {
    return Math.min(this.timings['ping-period'], this.options.downAfterMs)
  }

  get nodes(): DataNode[] {
    return [this.primary, ...this.replicas]
  }

  get instances(): Instance[] {
    return [this.primary, ...this.replicas, ...this.peers]
  }

  /** Where clients should go. It changes at the promotion, before the failover ends. */
  get address(): Address {
    return (this.failover?.promoted ?? this.primary).address
  }

  get state(): GroupState {
    const { name, address, options, configEpoch } = this
    const replicas = this.nodes.map((node) => node.address).filter((each) => each !== address)
    const peers = this.peers.map((peer) => ({ id: peer.runId, address: peer.address }))
    const leaderEpoch = this.election.vote.epoch
    return { name, primary: address, options, configEpoch, leaderEpoch, replicas, peers }
  }

  /** Does what is due. It runs at each tick and after each reply, so that no stage waits for a timer. */
  step(): void {
    if (!this.sentinel.isTilted) {
      this.countAgreement()
      if (this.failover === undefined && this.election.shouldStand())
        this.failover = new Failover(this, false)
      this.failover?.step()
      const { failover } = this
      const electionEpoch = failover?.stage === 'wait_start' ? failover.epoch : undefined
      if (this.primary.isDown) for (const peer of this.peers) peer.askIfDue(electionEpoch)
    }
    for (const instance of this.instances) instance.keepInTouch()
  }

  forceFailover(): void {
    this.failover = new Failover(this, true)
    this.step()
  }

  infoPeriodOf(node: DataNode): number {
    const { timings, failover, primary } = this
    if (failover?.awaits(node)) return timings['ping-period'] / 10
    const isUnsettled = primary.isDown || failover || !node.report?.isLinkUp || !node.follows(primary)
    return timings[node !== primary && isUnsettled ? 'ping-period' : 'info-period']
  }

  takeReport(node: DataNode, report: Report): void {
    if (node !== this.primary) return this.correct(node)
    if (report.role !== 'master') return
    const found = report.replicas.flatMap(
      (address) => (this.sentinel.knows(address) && this.addReplica(address)) || [],
    )
    for (const replica of found) replica.emit('+slave')
    if (found.length > 0) this.sentinel.save()
  }

  hello(localHost: string): Hello {
    const { sentinel, name, address, configEpoch } = this
    const { id, epoch, options } = sentinel
    const from = { host: options.announceIp || localHost, port: options.announcePort || sentinel.port }
    return { from, id, epoch, groupName: name, primary: sentinel.shown(address), configEpoch }
  }

  hear(hello: Hello): void {
    const { sentinel } = this
    const known = this.peers.find(
      (peer) => peer.runId === hello.id && sentinel.isSame(peer.address, hello.from),
    )
    const peer = known ?? this.meet(hello)
    peer.helloAt = this.now
    const isNewEpoch = sentinel.enterEpoch(Math.max(hello.epoch, hello.configEpoch))
    const isNewConfig = hello.configEpoch > this.configEpoch
    if (isNewConfig) this.adopt(hello, peer)
    if (known && !isNewEpoch && !isNewConfig) return
    sentinel.save()
    this.step()
  }

  /** Makes `address` the primary, and every other node a replica. */
  switchTo(address: Address): void {
    const { sentinel, name } = this
    const change = `${name} ${sentinel.spell(this.primary.address)} ${sentinel.spell(address)}`
    const others = [...this.replicas, this.primary].map((node) => node.address)
    this.startAfresh(address)
    const replicas = others.flatMap((each) => this.addReplica(each) ?? [])
    sentinel.save()
    sentinel.world.emit('+switch-master', change)
    for (const replica of replicas) replica.emit('+slave')
  }

  /** Forgets the replicas and the other sentinels. Those that are still there are found again. */
  reset(): void {
    this.hangUp()
    this.peers = []
    this.startAfresh(this.address)
    this.primary.emit('+reset-master')
  }

  hangUp(): void {
    for (const instance of this.instances) instance.hangUp()
  }

  private startAfresh(address: Address): void {
    for (const node of this.nodes) node.hangUp()
    for (const peer of this.peers) peer.forgetAnswer()
    this.primary = new DataNode(this, address, 'master')
    this.replicas = []
    this.failover = this.objectivelyDownSince = undefined
    this.election.startAfresh()
  }

  private addReplica(address: Address): DataNode | undefined {
    if (this.nodes.some((node) => this.sentinel.isSame(node.address, address))) return undefined
    const replica = new DataNode(this, address, 'slave')
    this.replicas.push(replica)
    return replica
  }

  /** It replaces any of the same id or address, as one sentinel must never count twice. */
  private addPeer(address: Address, id: string): Peer {
    const isReplaced = (peer: Peer) => peer.runId === id || this.sentinel.isSame(peer.address, address)
    for (const peer of this.peers.filter(isReplaced)) peer.hangUp()
    const added = new Peer(this, address, id)
    this.peers = [...this.peers.filter((peer) => !isReplaced(peer)), added]
    return added
  }

  private meet({ from, id }: Hello): Peer {
    const hasMoved = this.peers.some((peer) => peer.runId === id)
    this.peers.find((peer) => this.sentinel.isSame(peer.address, from))?.emit('+sentinel-invalid-addr')
    const peer = this.addPeer(from, id)
    if (hasMoved) this.primary.emit('+sentinel-address-switch', `ip ${from.host} port ${from.port} for ${id}`)
    else peer.emit('+sentinel')
    return peer
  }

  private adopt({ configEpoch, primary }: Hello, from: Peer): void {
    this.configEpoch = configEpoch
    if (this.sentinel.isSame(primary, this.primary.address)) {
      // An overtaken attempt would, on finishing, put an older epoch in place of this one.
      if (this.failover && this.failover.epoch <= configEpoch) this.failover = undefined
      return
    }
    from.emit('+config-update-from')
    this.switchTo(primary)
  }

  private countAgreement(): void {
    const { primary, options, peers } = this
    const agreeing = primary.isDown ? 1 + peers.filter((peer) => peer.saysPrimaryIsDown).length : 0
    const isDown = agreeing >= options.quorum
    if (isDown === (this.objectivelyDownSince !== undefined)) return
    this.objectivelyDownSince = isDown ? this.now : undefined
    if (isDown) return primary.emit('+odown', `#quorum ${agreeing}/${options.quorum}`)
    primary.emit('-odown')
    if (!primary.isDown) for (const peer of peers) peer.forgetAnswer()
  }

  /**
   * Points a replica that has gone astray, such as a returning primary, at the primary. It may be this sentinel that
   * is behind, so it first leaves time for news of a later failover to come, and acts only for a healthy primary.
   */
  private correct(replica: DataNode): void {
    const { now, primary, timings, options } = this
    if (this.sentinel.isTilted || this.failover || replica.isDown || replica.follows(primary)) return
    if (primary.isDown || primary.role !== 'master' || primary.reportAge > 2 * timings['info-period']) return
    const [event, since, patience] =
      replica.role === 'master'
        ? ['+convert-to-slave', replica.roleSince, 4 * timings['publish-period']]
        : ['+fix-slave-config', replica.followsSince, options.failoverTimeoutMs]
    if (now - Math.max(since, replica.returnedAt) <= patience) return
    replica.order(primary)
    replica.emit(event)
  }
}
