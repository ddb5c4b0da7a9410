import type { Reply } from '../../../engine/resp/reply.js'
import { type Address, formatAddress } from '../../network/network.js'
import type { Group } from './group.js'
import { HELLO_CHANNEL } from './hello.js'
import { Instance } from './instance.js'
import { parseReport, type Report } from './report.js'
import type { Channel } from './surroundings.js'

/** A primary or a replica: what its INFO says, the hellos that pass through it, and the orders that it gets. */
export class DataNode extends Instance {
  info: string | undefined
  report: Report | undefined
  reportedAt: number | undefined
  /** The role that it last reported, and at first the one that it should have. */
  role: Report['role']
  roleSince: number
  /** Since when it has followed the same primary. */
  followsSince: number
  /** When it was seen to have restarted, for as long as it is still loading. */
  rebootedAt: number | undefined
  /** How many INFOs were asked for, and which of them was answered last. */
  infosAsked = 0
  infosAnswered = 0

  private infoAskedAt = -Infinity
  private subscription: Channel | undefined
  private isSubscribed = false
  private subscribedAt = -Infinity
  private heardAt = -Infinity

  constructor(
    group: Group,
    address: Address,
    readonly kind: Report['role'],
  ) {
    super(group, address)
    this.role = kind
    this.roleSince = this.followsSince = group.now
  }

  get name(): string {
    return this.kind === 'master' ? this.group.name : formatAddress(this.group.sentinel.shown(this.address))
  }

  get runId(): string {
    return this.report?.runId ?? ''
  }

  get reportAge(): number {
    return this.group.now - (this.reportedAt ?? -Infinity)
  }

  override get isDisconnected(): boolean {
    return !this.isReachable || this.subscription === undefined
  }

  follows({ address }: DataNode): boolean {
    const follows = this.report?.follows
    return follows !== undefined && this.group.sentinel.isSame(follows, address)
  }

  override keepInTouch(): void {
    super.keepInTouch()
    this.keepSubscribed()
    const isDue = this.group.now - this.infoAskedAt >= this.group.infoPeriodOf(this)
    if (isDue && this.infosAnswered === this.infosAsked) this.askForInfo()
  }

  askForInfo(): void {
    if (this.channel === undefined) return
    const number = ++this.infosAsked
    this.infoAskedAt = this.group.now
    this.request(['INFO'], (reply) => {
      this.infosAnswered = number
      if (typeof reply === 'string') this.takeInfo(reply)
    })
  }

  /** Makes it a replica of `primary`, or else a primary. Its clients are dropped, so that they ask a sentinel anew. */
  order(primary: DataNode | undefined): void {
    const target = primary && this.group.sentinel.shown(primary.address)
    this.request(['MULTI'])
    this.request(['SLAVEOF', ...(target ? [target.host, String(target.port)] : ['NO', 'ONE'])])
    this.request(['CONFIG', 'REWRITE'])
    this.request(['CLIENT', 'KILL', 'TYPE', 'normal'])
    this.request(['CLIENT', 'KILL', 'TYPE', 'pubsub'])
    this.request(['EXEC'])
  }

  override hangUp(): void {
    super.hangUp()
    this.unsubscribe()
  }

  protected login(): { user: string; password: string } {
    return this.group.options
  }

  protected override commandName(name: string): string {
    return this.group.options.renamed.get(name) ?? name
  }

  // Of two sentinels that start together, the later to subscribe is then sure to be heard by the other.
  protected override mayGreet(): boolean {
    return this.isReachable && this.isSubscribed
  }

  protected override seemsDown(): boolean {
    if (super.seemsDown()) return true
    if (this.kind !== 'master') return false
    const { now, options, timings } = this.group
    const hasStayedReplica =
      this.role === 'slave' && now - this.roleSince > options.downAfterMs + 2 * timings['info-period']
    return hasStayedReplica || now - (this.rebootedAt ?? now) > options.rebootDownAfterMs
  }

  protected override onPong(reply: string): void {
    if (reply === 'PONG') this.rebootedAt = undefined
    // A script that never ends would otherwise cost a failover.
    if (reply.startsWith('BUSY') && this.isDown) this.request(['SCRIPT', 'KILL'])
  }

  protected override dial(): void {
    super.dial()
    this.infoAskedAt = -Infinity
    this.infosAsked = this.infosAnswered
  }

  private keepSubscribed(): void {
    const { now, timings, pingPeriod } = this.group
    // Its own hellos come back on a link that works.
    const isStuck =
      now - this.subscribedAt > timings['min-link-reconnect-period'] &&
      now - this.heardAt > 3 * timings['publish-period']
    if (isStuck) this.unsubscribe()
    if (this.subscription !== undefined || now - this.subscribedAt < pingPeriod / 2) return
    this.subscribedAt = now
    this.subscription = this.open('pubsub', {
      message: (reply) => this.takeMessage(reply),
      closed: () => this.unsubscribe(),
    })
    this.subscription?.send([this.commandName('SUBSCRIBE'), HELLO_CHANNEL], () => {
      this.isSubscribed = true
      this.group.step()
    })
  }

  private unsubscribe(): void {
    this.subscription?.close()
    this.subscription = undefined
    this.isSubscribed = false
  }

  private takeMessage(reply: Reply): void {
    const [type, , text] = Array.isArray(reply) ? (reply as Reply[]) : []
    this.heardAt = this.group.now
    if (type === 'message' && typeof text === 'string') this.group.sentinel.hear(text)
  }

  private takeInfo(text: string): void {
    const { now, options } = this.group
    const [before, report] = [this.report, parseReport(text)]
    this.info = text
    this.report = report
    this.reportedAt = now
    if (before !== undefined && before.runId !== report.runId) {
      this.emit('+reboot')
      if (this.kind === 'master' && options.rebootDownAfterMs > 0) this.rebootedAt = now
    }
    const [was, is] = [before?.follows, report.follows]
    if (was?.host !== is?.host || was?.port !== is?.port) this.followsSince = now
    if (report.role !== this.role) {
      this.role = report.role
      this.roleSince = now
      this.emit(
        report.role === this.kind ? '+role-change' : '-role-change',
        `new reported role is ${report.role}`,
      )
    }
    this.group.takeReport(this, report)
  }
}
