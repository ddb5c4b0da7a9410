import { ReplyError } from '../resp/reply.js'
import { stringBytes } from './value.js'

/** What V8 takes, beside the name, to find a client by a key or a channel and the other way round. */
const REGISTRATION_BYTES = 320
const BYTES_BETWEEN_HEAP_CHECKS = 256 * 1024

/** The cost of watching a key, waiting for one or subscribing to a channel. */
export const registrationBytes = (name: string) => REGISTRATION_BYTES + stringBytes(name)

export const sumOf = (names: readonly string[], bytesOf: (name: string) => number) =>
  names.reduce((sum, name) => sum + bytesOf(name), 0)

/**
 * Counts what clients make the engine keep without writing a key: watches, subscriptions, blocked keys, scripts and
 * names. It has a share of the heap apart from the data's, so that a full engine can still be told to delete.
 */
export class ClientState {
  bytes = 0
  /** Granted without a look at the heap, whose figure includes garbage and so runs high when the data is large. */
  private provenBytes: number

  constructor(
    private readonly limit: number,
    private readonly isHeapCrowded: () => boolean,
  ) {
    this.provenBytes = limit / 2
  }

  /** Throws `OOM` if there is no room for this much more. */
  require(bytes: number): void {
    const total = this.bytes + bytes
    if (total <= this.provenBytes) return
    if (total > this.limit || this.isHeapCrowded()) {
      throw new ReplyError(
        'OOM no room in the heap for more watched or blocked keys, subscriptions, scripts or client names',
      )
    }
    this.provenBytes = Math.min(total + BYTES_BETWEEN_HEAP_CHECKS, this.limit)
  }

  /** Counts the bytes, or throws as `require` does. */
  take(bytes: number): void {
    this.require(bytes)
    this.bytes += bytes
  }

  release(bytes: number): void {
    this.bytes -= bytes
  }
}
