import { offAbort, onAbort } from '../../base/abort.js'
import type { Timer } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import type { Decision } from './decision.js'
import type { Call, Ledger } from './ledger.js'
import { Order } from './order.js'

interface Reservation {
  readonly call: Call
  readonly reply: Promise<Decision | undefined>
  isAnswered: boolean
}

/** Holds callers until the slots that they reserved. */
export class Waiters {
  /** Those that one abort has ended, oldest first. */
  private abandoned: Reservation[] = []

  constructor(
    private readonly client: Client,
    private readonly ledger: Ledger,
  ) {}

  wait(call: Call, signal: AbortSignal | undefined): Promise<Decision> {
    const { clock, lifecycle } = this.client
    const reservation: Reservation = { call, reply: this.ledger.submit(call), isAnswered: false }
    const signals = [signal, lifecycle.closing]
    let timer: Timer | undefined
    let isOver = false

    return new Promise((resolve, reject: (reason: unknown) => void) => {
      const end = <T>(settle: (outcome: T) => void, outcome: T) => {
        isOver = true
        timer?.cancel()
        for (const each of signals) offAbort(each, abort)
        settle(outcome)
      }
      const abort = () => {
        this.abandon(reservation)
        end(reject, signals.find((each) => each?.aborted)!.reason)
      }
      const onReply = (decision: Decision | undefined) => {
        reservation.isAnswered = true
        if (isOver) return
        if (!decision?.allowed) end(reject, decision ? noSlot(call, decision) : call.outage)
        else if (call.delayMs === 0) end(resolve, decision)
        // Work that outlives `close` may still ask, but not wait.
        else if (lifecycle.closing.aborted) abort()
        // Counted from the reply, so that a slow one makes the caller late, never early.
        else timer = clock.setTimer(call.delayMs!, () => end(resolve, decision))
      }
      for (const each of signals) onAbort(each, abort)
      reservation.reply.then(onReply, (error: unknown) => end(reject, error))
    })
  }

  private abandon(reservation: Reservation): void {
    if (this.abandoned.push(reservation) === 1) void Promise.resolve().then(() => this.giveBack())
  }

  // Newest first, since only a key's last slot can be given back.
  private async giveBack(): Promise<void> {
    const reservations = this.abandoned.reverse()
    this.abandoned = []
    const unanswered = reservations.filter(({ isAnswered }) => !isAnswered)
    if (unanswered.length > 0) await Promise.allSettled(unanswered.map(({ reply }) => reply))

    for (const { call } of reservations) {
      const { limiter, key, order, ticket, delayMs } = call
      if (ticket === undefined || delayMs! > order.maxWaitMs) continue
      const cancellation = new Order('cancel', order.rules, order.cost, 0, ticket)
      // A slot that cannot be given back only goes unused.
      this.ledger.submit({ limiter, key, order: cancellation }).catch(() => {})
    }
  }
}

function noSlot({ limiter, order }: Call, decision: Decision): HoldfastError {
  const when = `in ${decision.retryAfterMs} ms, and maxWait is ${order.maxWaitMs} ms`
  const message = `The next slot of the limiter ${JSON.stringify(limiter.name)} is ${when}`
  return new HoldfastError('RATE_LIMITED', message, { result: decision })
}
