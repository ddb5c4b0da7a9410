import type { Timer } from '../../base/clock.js'
import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import type { Decision } from './decision.js'
import type { Call, Ledger } from './ledger.js'
import { Order } from './order.js'

interface Waiter {
  readonly call: Call
  readonly signals: readonly AbortSignal[]
  readonly resolve: (decision: Decision) => void
  readonly reject: (reason: unknown) => void
  readonly reply: Promise<Decision | undefined>
  /** Set while it sleeps until its slot. */
  timer?: Timer
  isOver?: boolean
}

/** Holds callers until the slots that they reserved. */
export class Waiters {
  /** A signal gets one listener, however many wait on it. */
  private readonly watches = new WeakMap<AbortSignal, { waiters: Set<Waiter>; listener: () => void }>()

  constructor(
    private readonly client: Client,
    private readonly ledger: Ledger,
  ) {}

  wait(call: Call, signal: AbortSignal | undefined): Promise<Decision> {
    const { closing } = this.client.lifecycle
    const signals = signal ? [closing, signal] : [closing]
    return new Promise((resolve, reject) => {
      const waiter: Waiter = { call, signals, resolve, reject, reply: this.ledger.submit(call) }
      for (const each of signals) this.watch(each, waiter)
      waiter.reply.then(
        (decision) => this.onReply(waiter, decision),
        (error: unknown) => this.end(waiter).reject(error),
      )
    })
  }

  private onReply(waiter: Waiter, decision: Decision | undefined): void {
    const { clock, lifecycle } = this.client
    const { call } = waiter
    if (waiter.isOver) return
    if (!decision?.allowed) return this.end(waiter).reject(decision ? noSlot(call, decision) : call.outage)
    if (call.delayMs === 0) return this.end(waiter).resolve(decision)
    if (lifecycle.closing.aborted) return this.interrupt([waiter], lifecycle.closing.reason)
    // Counted from the reply, so that a slow one makes the caller late, never early.
    waiter.timer = clock.setTimer(call.delayMs!, () => this.end(waiter).resolve(decision))
  }

  private interrupt(waiters: Waiter[], reason: unknown): void {
    for (const waiter of waiters) this.end(waiter).reject(reason)
    // Newest first, since only a key's last slot can be given back.
    const giveBack = () => waiters.reverse().forEach(({ call }) => this.giveBack(call))
    if (waiters.every(({ timer }) => timer)) giveBack()
    else void Promise.allSettled(waiters.map(({ reply }) => reply)).then(giveBack)
  }

  private giveBack({ limiter, key, order, ticket, delayMs }: Call): void {
    if (ticket === undefined || delayMs! > order.maxWaitMs) return
    const cancellation = new Order('cancel', order.rules, order.cost, 0, ticket)
    // A slot that cannot be given back only goes unused.
    this.ledger.submit({ limiter, key, order: cancellation }).catch(() => {})
  }

  private watch(signal: AbortSignal, waiter: Waiter): void {
    let watch = this.watches.get(signal)
    if (watch === undefined) {
      const waiters = new Set<Waiter>()
      watch = { waiters, listener: () => this.interrupt([...waiters], signal.reason) }
      this.watches.set(signal, watch)
      signal.addEventListener('abort', watch.listener)
    }
    watch.waiters.add(waiter)
  }

  private end(waiter: Waiter): Waiter {
    waiter.isOver = true
    waiter.timer?.cancel()
    for (const signal of waiter.signals) {
      const watch = this.watches.get(signal)
      if (!watch?.waiters.delete(waiter) || watch.waiters.size > 0) continue
      this.watches.delete(signal)
      signal.removeEventListener('abort', watch.listener)
    }
    return waiter
  }
}

function noSlot({ limiter, order }: Call, decision: Decision): HoldfastError {
  const when = `in ${decision.retryAfterMs} ms, and maxWait is ${order.maxWaitMs} ms`
  const message = `The next slot of the limiter ${JSON.stringify(limiter.name)} is ${when}`
  return new HoldfastError('RATE_LIMITED', message, { result: decision })
}
