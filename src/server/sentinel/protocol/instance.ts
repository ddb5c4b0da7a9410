import { type Reply, ReplyError } from '../../../engine/resp/reply.js'
import { type Address, formatAddress } from '../../network/network.js'
import type { Group } from './group.js'
import { formatHello, HELLO_CHANNEL } from './hello.js'
import type { Channel, ChannelEvents } from './surroundings.js'

const MOST_UNANSWERED = 100
/** A sentinel that is late at every tick still finds an instance down, after this many of them. */
const LATE_TICKS = 8

/** A server that a sentinel watches: the link to it, its pings, and whether it is subjectively down. */
export abstract class Instance {
  abstract readonly kind: 'master' | 'slave' | 'sentinel'
  abstract readonly name: string
  abstract readonly runId: string

  downSince: number | undefined
  /** When it was last back from being down. */
  returnedAt = -Infinity
  /** Since when a good reply to a ping has been owed. */
  awaitedSince: number | undefined
  repliedAt: number
  availableAt: number
  /** The channel is open, and something has come back on it. */
  isReachable = false

  protected channel: Channel | undefined
  private dialledAt = -Infinity
  private pingedAt = -Infinity
  private greetedAt = -Infinity
  private hasWarnedOfLogin = false

  constructor(
    protected readonly group: Group,
    readonly address: Address,
  ) {
    this.awaitedSince = this.repliedAt = this.availableAt = group.now
  }

  get isDown(): boolean {
    return this.downSince !== undefined
  }

  get isDisconnected(): boolean {
    return !this.isReachable
  }

  get unanswered(): number {
    return this.channel?.unanswered ?? 0
  }

  /** How events name it. */
  get label(): string {
    const { group } = this
    const own = `${this.kind} ${this.name} ${group.sentinel.spell(this.address)}`
    return this.kind === 'master'
      ? own
      : `${own} @ ${group.name} ${group.sentinel.spell(group.primary.address)}`
  }

  emit(type: string, detail?: string): void {
    this.group.sentinel.world.emit(type, detail === undefined ? this.label : `${this.label} ${detail}`)
  }

  /** Dials, pings and greets, where that is due. */
  keepInTouch(): void {
    const { now, pingPeriod, timings } = this.group
    if (this.isStuck()) this.hangUp()
    if (this.channel === undefined && now - this.dialledAt >= pingPeriod / 2) this.dial()
    if (this.channel === undefined || this.unanswered >= MOST_UNANSWERED) return
    if (now - this.pingedAt >= pingPeriod) this.ping()
    if (this.mayGreet() && now - this.greetedAt >= timings['publish-period']) this.greet(this.channel)
  }

  /** `stalledMs` is how long this sentinel did not run, which says nothing of the other end. */
  judge(stalledMs: number): void {
    const { now, options } = this.group
    if (this.awaitedSince !== undefined && !this.isDown) {
      const excusedMs = Math.max(0, stalledMs - options.downAfterMs / LATE_TICKS)
      this.awaitedSince = Math.min(now, this.awaitedSince + excusedMs)
    }
    if (this.isDown || !this.seemsDown()) return
    this.downSince = now
    this.emit('+sdown')
  }

  greetSoon(): void {
    this.greetedAt = -Infinity
  }

  /** Closes its links. The next step dials again. */
  hangUp(): void {
    this.channel?.close()
    this.lose()
  }

  protected abstract login(): { user: string; password: string }

  protected commandName(name: string): string {
    return name
  }

  protected mayGreet(): boolean {
    return this.isReachable
  }

  protected seemsDown(): boolean {
    return this.group.now - (this.awaitedSince ?? Infinity) > this.group.options.downAfterMs
  }

  protected onPong?(reply: string): void

  protected request([name, ...args]: readonly string[], onReply?: (reply: Reply) => void): void {
    const handle = (reply: Reply) => {
      this.isReachable = true
      onReply?.(reply)
      if (this.isDown && !this.seemsDown()) {
        this.downSince = undefined
        this.returnedAt = this.group.now
        this.emit('-sdown')
      }
      this.group.step()
    }
    this.channel?.send([this.commandName(name!), ...args], onReply && handle)
  }

  protected open(purpose: 'cmd' | 'pubsub', events: ChannelEvents): Channel | undefined {
    const { world, id } = this.group.sentinel
    const host = world.ipOf(this.address.host)
    if (host === undefined) return undefined
    const channel = world.open({ host, port: this.address.port }, events)
    const { user, password } = this.login()
    if (password !== '') channel.send([this.commandName('AUTH'), ...(user ? [user] : []), password])
    channel.send([this.commandName('CLIENT'), 'SETNAME', `sentinel-${id.slice(0, 8)}-${purpose}`])
    return channel
  }

  protected dial(): void {
    this.dialledAt = this.group.now
    this.pingedAt = this.greetedAt = -Infinity
    this.channel = this.open('cmd', { message() {}, closed: () => this.lose() })
  }

  private lose(): void {
    this.channel = undefined
    this.isReachable = false
    this.awaitedSince ??= this.group.now
  }

  /** A link can die without a word, while a new one would get through. */
  private isStuck(): boolean {
    const { now, options, timings } = this.group
    const silentSince = Math.max(this.awaitedSince ?? now, this.repliedAt)
    return (
      this.channel !== undefined &&
      now - this.dialledAt > timings['min-link-reconnect-period'] &&
      now - silentSince > options.downAfterMs / 2
    )
  }

  private ping(): void {
    this.pingedAt = this.group.now
    this.awaitedSince ??= this.pingedAt
    this.request(['PING'], (reply) => {
      const text = textOf(reply)
      this.repliedAt = this.group.now
      if (/^(PONG|LOADING|MASTERDOWN)/.test(text)) {
        this.availableAt = this.repliedAt
        this.awaitedSince = undefined
      } else if (text.startsWith('NOAUTH')) this.warnOfLogin()
      this.onPong?.(text)
    })
  }

  private warnOfLogin(): void {
    if (this.hasWarnedOfLogin) return
    this.hasWarnedOfLogin = true
    const option = this.kind === 'sentinel' ? 'sentinel-pass' : `auth-pass ${this.group.name}`
    const place = formatAddress(this.address)
    this.group.sentinel.world.warn(
      `${place} refuses the login, so it counts as down: check sentinel ${option}`,
    )
  }

  private greet({ localHost }: Channel): void {
    this.greetedAt = this.group.now
    this.request(['PUBLISH', HELLO_CHANNEL, formatHello(this.group.hello(localHost))])
  }
}

function textOf(reply: Reply): string {
  if (reply instanceof ReplyError) return reply.message
  return typeof reply === 'object' && reply !== null && 'text' in reply ? reply.text : ''
}
