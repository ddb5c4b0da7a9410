import type { Random } from '../../../base/random.js'
import type { Reply } from '../../../engine/resp/reply.js'
import type { Address } from '../../network/network.js'
import type { SentinelState } from './state.js'

/** No call is made from inside one of the channel's own methods, nor after its `close`. */
export interface ChannelEvents {
  /** What no request asked for: a message of a subscription. */
  message(reply: Reply): void
  closed(): void
}

/** Requests to one server, and its replies in their order. */
export interface Channel {
  /** This end's address, known once a reply has come. */
  readonly localHost: string
  readonly unanswered: number
  send(argv: readonly string[], onReply?: (reply: Reply) => void): void
  close(): void
}

/** All that the protocol touches. It has no socket, file or timer of its own, so a simulation can run it. */
export interface Surroundings {
  readonly random: Random
  /** Monotonic milliseconds. */
  now(): number
  open(address: Address, events: ChannelEvents): Channel
  /** `undefined` while a name is not resolved. */
  ipOf(host: string): string | undefined
  /** Tells subscribers and the log of an event such as `+switch-master`. */
  emit(type: string, text: string): void
  warn(text: string): void
  /** Whether the state will outlive a crash. */
  save(state: SentinelState): boolean
}
