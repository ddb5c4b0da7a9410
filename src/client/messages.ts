import { hasCode } from '../base/errors.js'
import type { Connection } from './connection/connection.js'
import { Link } from './connection/link.js'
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
  private probedAt = -Infinity

  constructor(
    private readonly settings: Settings,
    private readonly topology: Topology,
  ) {}

  /** A channel has one subscriber. */
  subscribe(channel: string, subscriber: Subscriber): void {
    this.subscribers.set(channel, subscriber)
    if (this.link?.connection) this.request(channel)
    else this.open()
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
    if (!this.link) return this.open()
    if (!this.link.connection) return
    this.link.send({ operation: 'ping', keys: [], args: [] }).catch(() => {})
    for (const channel of this.subscribers.keys()) if (!this.standing.has(channel)) this.request(channel)
  }

  private open(): void {
    if (this.link || this.isOpening) return
    this.isOpening = true
    this.topology.primaries().then(
      () => {
        if (this.isClosed) return
        this.link = new Link(this.settings, this.topology.dialAny, {
          opened: (connection) => this.onOpened(connection),
          dropped: () => this.standing.clear(),
        })
      },
      // The next probe tries again.
      () => (this.isOpening = false),
    )
  }

  private onOpened(connection: Connection): void {
    connection.redis.on('message', (channel: string, text: string) => {
      this.subscribers.get(channel)?.message(text)
    })
    for (const channel of this.subscribers.keys()) this.request(channel)
  }

  private request(channel: string): void {
    this.link!.send({ operation: 'subscribe', keys: [], args: [channel] }).then(
      () => {
        if (!this.link!.connection || this.standing.has(channel)) return
        this.standing.add(channel)
        this.subscribers.get(channel)!.subscribed()
      },
      (cause: unknown) => {
        const error = classify(cause)
        if (!hasCode(error, 'MISCONFIGURED')) return
        this.settings.events.warn('HOLDFAST_NO_MESSAGES', `Waiters fall back to polling. ${error.message}`)
      },
    )
  }
}
