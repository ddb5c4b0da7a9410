import type { Endpoint } from './member.js'
import type { Ranges } from './slot-map.js'

/** That node `id` serves `slots` as of config epoch `epoch`. */
export interface Claim {
  readonly id: string
  readonly epoch: number
  readonly slots: Ranges
}

export interface Contact extends Endpoint {
  readonly id: string
}

/** What every message says of its sender. An empty `host` stands for the address that the message came from. */
export interface Header extends Contact {
  readonly hostname: string
  readonly primaryId?: string
  readonly epoch: number
  readonly currentEpoch: number
  readonly offset: number
  readonly refusesFailover: boolean
  /** Its own, or a replica's primary's. */
  readonly claim: Claim
  /** All the nodes that it cannot reach, and some that it can. */
  readonly unreachable: readonly string[]
  readonly reachable: readonly Contact[]
}

/** An answer repeats the `at` of its question, which is a time on the asker's clock. */
export type Body =
  | { readonly type: 'meet'; readonly token: string }
  | { readonly type: 'welcome'; readonly token: string }
  | { readonly type: 'ping'; readonly at: number }
  | { readonly type: 'pong'; readonly at: number; readonly vouches: boolean }
  | { readonly type: 'update'; readonly claim: Claim }
  | { readonly type: 'fail'; readonly id: string }
  | { readonly type: 'ask-vote'; readonly epoch: number; readonly isManual: boolean }
  | { readonly type: 'vote'; readonly epoch: number }
  | { readonly type: 'ask-pause'; readonly at: number }
  | { readonly type: 'paused'; readonly at: number }

export interface Message {
  readonly from: Header
  readonly body: Body
}
