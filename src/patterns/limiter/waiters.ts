import type { Timer } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import type { Decision } from './decision.js'
import type { Call, Ledger } from './ledger.js'
import { Order } from './order.js'

type Interrupt = (reason: unknown) => void

/** Holds callers until the slots that they reserved. */
export class Waiters {
  private readonly bySignal = new WeakMap<AbortSignal, { waiters: Set<Interrupt>; listener: () => void }>()

  constructor(
    private readonly client: Client,
    private readonly ledger: Ledger,
  ) {}

  wait(call: Call, signal: AbortSignal | undefined): Promise<Decision> {
    const { clock, lifecycle } = this.client
    return new Promise((resolve, reject) => {
      let timer: Timer | undefined
      let isOver = false
      const end = () => {
        isOver = true
        timer?.cancel()
        this.unwatch(lifecycle.closing, interrupt)
        if (signal) this.unwatch(signal, interrupt)
      }
      const interrupt: Interrupt = (reason) => {
        end()
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason passes through untouched
        reject(reason)
        if (timer) this.giveBack(call)
      }
      const onReply = (decision: Decision | undefined) => {
        if (!decision?.allowed) return interrupt(decision ? noSlot(call, decision) : call.outage)
        if (isOver) return this.giveBack(call)
        const proceed = () => {
          end()
          resolve(decision)
        }
        if (call.delayMs === 0) return proceed()
        // Counted from the reply, so that a slow one makes the caller late, never early.
        timer = clock.setTimer(call.delayMs!, proceed)
        if (lifecycle.closing.aborted) interrupt(lifecycle.closing.reason)
        else this.watch(lifecycle.closing, interrupt)
      }
      if (signal) this.watch(signal, interrupt)
      this.ledger.submit(call).then(onReply, interrupt)
    })
  }

  private giveBack({ limiter, key, order, ticket }: Call): void {
    if (ticket === undefined) return
    const cancellation = new Order('cancel', order.rules, order.cost, 0, ticket)
    // A slot that cannot be given back only goes unused.
    this.ledger.submit({ limiter, key, order: cancellation }).catch(() => {})
  }

  // One listener for each signal. It ends the newest waiter first, since only a key's last slot can be given back.
  private watch(signal: AbortSignal, interrupt: Interrupt): void {
    let watched = this.bySignal.get(signal)
    if (watched === undefined) {
      const waiters = new Set<Interrupt>()
      watched = { waiters, listener: () => [...waiters].reverse().forEach((each) => each(signal.reason)) }
      this.bySignal.set(signal, watched)
      signal.addEventListener('abort', watched.listener)
    }
    watched.waiters.add(interrupt)
  }

  private unwatch(signal: AbortSignal, interrupt: Interrupt): void {
    const watched = this.bySignal.get(signal)
    if (!watched?.waiters.delete(interrupt) || watched.waiters.size > 0) return
    this.bySignal.delete(signal)
    signal.removeEventListener('abort', watched.listener)
  }
}

function noSlot({ limiter, order }: Call, decision: Decision): HoldfastError {
  const when = `in ${decision.retryAfterMs} ms, and maxWait is ${order.maxWaitMs} ms`
  const message = `The next slot of the limiter ${JSON.stringify(limiter.name)} is ${when}`
  return new HoldfastError('RATE_LIMITED', message, { result: decision })
}
