import { LinkedList, type ListNode } from '../../base/linked-list.js'
import type { Request } from '../script.js'

export interface Call {
  readonly request: Request
  readonly asking: boolean
  readonly resolve: (reply: unknown) => void
  readonly reject: (error: unknown) => void
  /** About what it took to send. */
  bytes: number
  /** While it is in flight. */
  place: ListNode<Call> | undefined
}

// Enough to keep a distant server busy, and little enough that an urgent call is soon through.
const MOST_CALLS_IN_FLIGHT = 1024
const MOST_BYTES_IN_FLIGHT = 256 * 1024

/** The unsettled calls of one link. Those in flight are bounded, and the rest of a burst waits here. */
export class CallQueue {
  size = 0
  bytesInFlight = 0
  private callsInFlight = 0
  private readonly urgent = new LinkedList<Call>()
  private readonly normal = new LinkedList<Call>()
  private readonly inFlight = new LinkedList<Call>()

  /** Whether all that is in flight could be sent again on another connection. */
  get isRepeatable(): boolean {
    return [...this.inFlight].every(({ request }) => request.operation.isRepeatable)
  }

  add(call: Call): void {
    this.size++
    ;(call.request.operation.isUrgent ? this.urgent : this.normal).push(call)
  }

  /** Takes the call whose turn it is, if there is room for it. */
  next(onlyRepeatable: boolean): Call | undefined {
    const isUrgent = this.urgent.first !== undefined
    const load = Math.max(
      this.callsInFlight / MOST_CALLS_IN_FLIGHT,
      this.bytesInFlight / MOST_BYTES_IN_FLIGHT,
    )
    // Urgent calls have as much room again, so that they need not wait for a reply to the others.
    if (load >= (isUrgent ? 2 : 1)) return undefined
    const queue = isUrgent ? this.urgent : this.normal
    return onlyRepeatable && !queue.first?.request.operation.isRepeatable ? undefined : queue.shift()
  }

  sent(call: Call, bytes: number): void {
    call.place = this.inFlight.push(call)
    this.callsInFlight++
    this.bytesInFlight += call.bytes = bytes
  }

  /** Gives false for a call that was already rejected or queued again. */
  answered(call: Call): boolean {
    if (call.place === undefined) return false
    this.inFlight.remove(call.place)
    call.place = undefined
    this.callsInFlight--
    this.size--
    this.bytesInFlight -= call.bytes
    return true
  }

  /** The connection is gone. What it carried may or may not have run. */
  rejectInFlight(error: Error, { repeat = false } = {}): void {
    for (const call of [...this.inFlight]) {
      this.answered(call)
      if (repeat && call.request.operation.isRepeatable) {
        // A copy, so that the old connection's failure does not settle it.
        this.urgent.push({ ...call })
        this.size++
      } else call.reject(error)
    }
  }

  rejectAll(error: Error): void {
    this.rejectInFlight(error)
    for (const queue of [this.urgent, this.normal]) while (queue.first) queue.shift()!.reject(error)
    this.size = 0
  }
}
