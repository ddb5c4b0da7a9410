import { hasCode } from '../base/errors.js'
import type { Connection } from './connection/connection.js'
import { Link, PING, SUBSCRIBE } from './connection/link.js'
import { classify, closed } from './failures.js'
import type { Settings } from './settings.js'
import type { Topology } from './topology/topology.js'

export interface Subscriber {
  message(text: string): void
  /** The subscription stands, for the first time or again. Whatever was published before is lost. */
  subscribed(): void
}

const PROOF_OF_LIFE_INTERVAL_MS = 1000

/** Pub/Sub, on a connection that is opened at the first subscription and kept until `close`. */
export class Messages {
  private readonly subscribers = new Map<string, Subscriber>()
  private readonly standing = new Set<string>()
  private link: Link | undefined
  private isOpening = false
  private isClosed = false
  private canPublish = true
  private canSubscribe = true
  private probedAt = -Infinity

  constructor(
    private readonly settings: Settings,
    private readonly topology: Topology,
  ) {}

  /** The server refuses to publish from scripts, or to subscribe. */
  get isRefused(): boolean {
    return !this.canPublish || !this.canSubscribe
  }

  /** Takes what a handshake found. A subscription that no writer reaches would pass for a quiet one. */
  notePublishing(canPublish: boolean): void {
    this.canPublish = canPublish
    if (!canPublish) this.standing.clear()
  }

  /** A channel has one subscriber. */
  subscribe(channel: string, subscriber: Subscriber): void {
    this.subscribers.set(channel, subscriber)
    if (this.link?.connection) this.request(channel)
    else this.probe()
  }

  /**
   * Whether the channel's messages arrive, as far as is known. A silent connection looks like a quiet one, so asking
   * also probes it, once a second at most. An instance that relies on no message thus runs no timer.
   */
  isListening(channel: string): boolean {
    const now = this.settings.clock.monotonic()
    if (now - this.probedAt >= PROOF_OF_LIFE_INTERVAL_MS) {
      this.probedAt = now
      this.probe()
    }
    return this.standing.has(channel)
  }

  close(): void {
    this.isClosed = true
    this.standing.clear()
    this.link?.close(closed())
  }

  private probe(): void {
    if (!this.canPublish) return this.warn('Scripts may not call PUBLISH')
    if (!this.link) return this.open()
    if (!this.link.connection) return
    this.link.send({ operation: PING, keys: [], args: [] }).catch(() => {})
    for (const channel of this.subscribers.keys()) if (!this.standing.has(channel)) this.request(channel)
  }

  private open(): void {
    if (this.link || this.isOpening) return
    this.isOpening = true
    this.topology.primaries().then(
      () => {
        if (this.isClosed) return
        this.link = new Link(this.settings, {
          dial: this.topology.dialAny,
          opened: (connection) => this.onOpened(connection),
          dropped: () => this.standing.clear(),
        })
      },
      // The next probe tries again.
      () => (this.isOpening = false),
    )
  }

  private onOpened(connection: Connection): void {
    connection.onMessage((channel, text) => {
      this.subscribers.get(channel)?.message(text)
    })
    for (const channel of this.subscribers.keys()) this.request(channel)
  }

  private request(channel: string): void {
    this.link!.send({ operation: SUBSCRIBE, keys: [], args: [channel] }).then(
      () => {
        this.canSubscribe = true
        if (!this.link!.connection || !this.canPublish || this.standing.has(channel)) return
        this.standing.add(channel)
        this.subscribers.get(channel)!.subscribed()
      },
      (cause: unknown) => {
        const error = classify(cause)
        if (!hasCode(error, 'MISCONFIGURED')) return
        this.canSubscribe = false
        this.warn(error.message)
      },
    )
  }

  private warn(reason: string): void {
    this.settings.events.warn('HOLDFAST_NO_MESSAGES', `Waiters poll, and \`local\` is off. ${reason}`)
  }
}
