import type { Random } from '../../../base/random.js'
import type { Address } from '../../network/network.js'
import type { Member } from './member.js'
import type { Body, Message } from './messages.js'
import type { View } from './view.js'

/** All that the protocol needs from the world: a server gives it sockets and files, a simulation queues. */
export interface Host {
  readonly random: Random
  /** Monotonic milliseconds. */
  now(): number
  /** `cluster-node-timeout`. */
  timeoutMs(): number
  /** The address to announce, or empty if each peer is to take the one that it sees. */
  fixedHost(): string
  /** How much of its shard's replication stream this node has. */
  offset(): number
  /** Whether this replica is following that stream now. Otherwise its offset may be in another. */
  isLinkUp(): boolean
  /** Whether this replica's data is recent enough for it to stand for election. */
  hasFreshData(): boolean

  /** May lose the message, but never delivers it after a later one. */
  send(to: Address, message: Message): void
  /** Gives up the link to a node that has gone silent on it. */
  redial(to: Address): void
  /** Makes the view durable. Gives `false` if it could not. */
  save(): boolean
  /** Makes clients' writes wait until the returned function is called. */
  holdWrites(): () => void
  /** Another primary has taken these slots from this one, which has others left. */
  dropKeys(slots: readonly number[]): void
  log(text: string): void
}

/** What the parts of one node's protocol share. */
export interface Shared {
  readonly view: View
  readonly host: Host
  /** Sends at the end of the step, once the view is saved. */
  tell(member: Member, body: Body): void
}
