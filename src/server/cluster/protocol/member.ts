import type { Address } from '../../network/network.js'

/** Where clients and other nodes reach a node. An empty `host` is not known yet. */
export interface Endpoint {
  host: string
  port: number
  busPort: number
}

/** What one node knows of another, or of itself. Times are on the knower's monotonic clock. */
export class Member implements Endpoint {
  host = ''
  port = 0
  busPort = 0
  hostname = ''
  /** Set for a replica. */
  primaryId: string | undefined
  /** The config epoch. Of two claims to a slot, that with the higher one wins. */
  epoch = 0
  offset = 0
  refusesFailover = false

  /** `suspected` is this node's own opinion, and `failed` that of most primaries. */
  health: 'ok' | 'suspected' | 'failed' = 'ok'
  failedAt = -Infinity
  /** When each other node last said that it cannot reach this one. */
  readonly reports = new Map<Member, number>()

  pingedAt = -Infinity
  /** When the first ping that is still unanswered was sent. */
  awaitedSince: number | undefined
  redialledAt = -Infinity
  pongAt: number | undefined
  /** When the last ping was sent whose pong found nothing wrong with the knower. */
  vouchedAt = -Infinity

  constructor(public id: string) {}

  get isPrimary(): boolean {
    return this.primaryId === undefined
  }

  get bus(): Address {
    return { host: this.host, port: this.busPort }
  }
}
