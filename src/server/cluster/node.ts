import type { Timer } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import { SLOT_COUNT, slotOfBytes } from '../../base/key-slot.js'
import { messageOf } from '../config/directive.js'
import type { Endpoints } from '../listeners.js'
import type { Replication } from '../replication/index.js'
import { pingSeconds } from '../replication/settings.js'
import type { RunningService, ServiceHost } from '../service.js'
import { tlsCluster } from '../tls/settings.js'
import { Bus } from './bus/bus.js'
import { formatView } from './nodes-text.js'
import type { Host } from './protocol/host.js'
import { Machine } from './protocol/machine.js'
import { countSlots } from './protocol/slot-map.js'
import type { View } from './protocol/view.js'
import { ReplyFence } from './reply-fence.js'
import { Router } from './router.js'
import * as setting from './settings.js'
import { keysInSlot } from './slot-keys.js'
import type { StateStore } from './state-store.js'

export const BUS_PORT_OFFSET = 10_000
const SHORTEST_TIMEOUT_MS = 50
const LONGEST_TICK_MS = 250
const WILDCARDS = ['0.0.0.0', '::']

/** A server in cluster mode: runs the protocol on the bus and a timer, and makes the server follow its view. */
export class ClusterNode implements RunningService {
  readonly machine: Machine
  readonly bus: Bus
  readonly router: Router
  private readonly fence: ReplyFence
  private bound = { host: '', busPort: 0 }
  private servesUntil = -Infinity
  private followed = { version: -1, isUp: false }
  private timer: Timer | undefined
  private isReady = false
  private isClosed = false
  private saveFault = ''

  constructor(
    readonly server: ServiceHost,
    readonly replication: Replication,
    readonly view: View,
    private readonly store: StateStore,
  ) {
    const { engine } = server
    this.machine = new Machine(view, this.createHost())
    this.bus = new Bus(server, (message, route) => this.run(() => this.machine.receive(message, route)))
    this.fence = new ReplyFence(engine)
    this.router = new Router(engine, view, () => this.isUp, this.fence)
    server.guardOutput((session) => this.fence.allows(session))
    engine.mode = 'cluster'
    engine.admission.add('routing', (request) => this.router.check(request))
    engine.pubsub.onPublish = (channel, message, isSharded) => {
      const leader = view.leaderOf(view.myself)
      const audience = view.others.filter((member) => !isSharded || view.leaderOf(member) === leader)
      this.bus.publish(
        audience.map(({ bus }) => bus),
        channel,
        message,
        isSharded,
      )
    }
    engine.atomically(() => this.followRole())
  }

  /** `cluster_state`. It is read off the clock, so that a process which was stopped serves nothing when it wakes. */
  get isUp(): boolean {
    return this.server.clock.monotonic() < this.servesUntil
  }

  /** Makes an operator's change to the view, saves it and tells the other nodes. */
  change<T>(edit: () => T): T {
    const result = this.machine.step(edit)
    this.followView()
    return result
  }

  /** Runs after the data has loaded, when the folder is known to be this server's alone. */
  load(): Promise<void> {
    const { view } = this
    const [db, ...others] = this.server.engine.keyspace.databases
    const stray = others.find(({ size }) => size > 0)
    if (stray)
      throw new HoldfastError(
        'MISCONFIGURED',
        `A cluster has only database 0, and there are keys in ${stray.index}`,
      )
    for (const key of view.myself.isPrimary ? db!.keys() : []) {
      // Keys in another node's slot are left for `redis-cli --cluster fix` to move.
      const slot = slotOfBytes(key)
      const owner = view.slots.ownerOf(slot)
      if (owner === undefined) view.slots.assign(slot, view.myself)
      else if (owner !== view.myself && !view.importing.has(slot)) view.importing.set(slot, owner)
    }
    if (!this.save())
      throw new HoldfastError('MISCONFIGURED', `Cannot write ${this.store.name}: ${this.saveFault}`)
    return Promise.resolve()
  }

  ready(): void {
    this.isReady = true
    this.tick()
  }

  async listening({ hosts, port }: Endpoints): Promise<void> {
    // A server that was given any free port takes any free one for its bus.
    const wanted = this.server.settings.get(setting.busPort) || (port && port + BUS_PORT_OFFSET)
    if (wanted > 65_535) {
      throw new HoldfastError(
        'MISCONFIGURED',
        `The cluster bus needs port ${wanted}, which does not exist: set cluster-port`,
      )
    }
    const [first, ...more] = await this.bus.listen({ hosts, port: wanted })
    const hasOneAddress = more.length === 0 && !WILDCARDS.includes(first!.host)
    this.bound = { host: hasOneAddress ? first!.host : '', busPort: first!.port }
    this.tick()
  }

  close(): void {
    this.isClosed = true
    this.timer?.cancel()
    this.bus.close()
  }

  /** Gives `false`, and logs why, if the view could not be saved. */
  save(): boolean {
    try {
      this.store.write(formatView(this.view))
      this.saveFault = ''
    } catch (error) {
      const fault = messageOf(error)
      if (fault !== this.saveFault) this.server.log('warning', `Cannot write ${this.store.name}: ${fault}`)
      this.saveFault = fault
    }
    return this.saveFault === ''
  }

  private get isRunning(): boolean {
    return this.isReady && this.bound.busPort !== 0 && !this.isClosed
  }

  private run(input: () => void): void {
    if (!this.isRunning) return
    this.server.engine.atomically(() => {
      input()
      this.followView()
    })
  }

  private tick(): void {
    if (!this.isRunning) return
    const { view, machine } = this
    const { clock, settings, address } = this.server
    const announcedPort =
      (settings.get(tlsCluster) && settings.get(setting.announceTlsPort)) ||
      settings.get(setting.announcePort)
    this.run(() => {
      view.edit(view.myself, {
        host: machine.host.fixedHost() || view.myself.host,
        port: announcedPort || address!.port,
        busPort: settings.get(setting.announceBusPort) || this.bound.busPort,
        hostname: settings.get(setting.announceHostname),
        refusesFailover: settings.get(setting.refusesFailover),
      })
      this.bus.tick()
      machine.tick()
    })
    const tickMs = Math.min(machine.host.timeoutMs() / 10, LONGEST_TICK_MS)
    this.timer = clock.setTimer(tickMs, () => this.tick(), { keepAlive: false })
  }

  private followView(): void {
    const { slots, version } = this.view
    const served = slots.holders.filter(({ health }) => health !== 'failed')
    const isCovered = countSlots(served.flatMap((holder) => slots.ownedBy(holder))) === SLOT_COUNT
    const mayServe = isCovered || !this.server.settings.get(setting.requiresFullCoverage)
    const { leaseEndsAt } = this.machine.detector
    this.fence.renew(leaseEndsAt)
    this.servesUntil = mayServe ? leaseEndsAt : -Infinity

    const { isUp, followed } = this
    if (version === followed.version && isUp === followed.isUp) return
    if (isUp !== followed.isUp) this.server.log('notice', `Cluster state changed: ${isUp ? 'ok' : 'fail'}`)
    this.followed = { version, isUp }
    this.followRole()
    this.router.dismissWaiters()
  }

  private followRole(): void {
    const { replication, view } = this
    const primary = view.primaryOf(view.myself)
    if (view.myself.isPrimary) return replication.promote()
    if (
      primary &&
      (primary.host !== replication.primary?.host || primary.port !== replication.primary.port)
    ) {
      replication.follow({ host: primary.host, port: primary.port })
    }
  }

  private createHost(): Host {
    const { server, replication } = this
    const { clock, engine, settings } = server
    const timeoutMs = () => Math.max(settings.get(setting.nodeTimeout), SHORTEST_TIMEOUT_MS)
    const db = engine.keyspace.databases[0]!
    return {
      random: server.random,
      now: () => clock.monotonic(),
      timeoutMs,
      fixedHost: () => settings.get(setting.announceIp) || this.bound.host,
      offset: () => replication.offset,
      isLinkUp: () => replication.isLinkUp,
      hasFreshData() {
        const factor = settings.get(setting.validityFactor)
        // One timeout more, which is how long it takes to notice a failure.
        return (
          factor === 0 ||
          replication.linkDownForMs <= settings.get(pingSeconds) * 1000 + (factor + 1) * timeoutMs()
        )
      },
      send: (to, message) => this.bus.send(to, message),
      redial: (to) => this.bus.channelTo(to)?.close(),
      save: () => this.save(),
      holdWrites: () => engine.pause.holdWrites(),
      dropKeys(slots) {
        for (const key of slots.flatMap((slot) => [...keysInSlot(db, slot)])) {
          if (db.delete(key)) engine.effects.emit(db.index, ['DEL', key])
          // One at a time, or they would make one transaction as large as the slots.
          engine.effects.flush()
        }
      },
      log: (text) => server.log('notice', text),
    }
  }
}
