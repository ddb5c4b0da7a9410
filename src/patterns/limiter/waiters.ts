import { isDeepStrictEqual } from 'node:util'
import { offAbort, onAbort } from '../../base/abort.js'
import { HoldfastError } from '../../base/errors.js'
import { LinkedList } from '../../base/linked-list.js'
import { wait } from '../../base/wait.js'
import type { Client } from '../../client/client.js'
import type { Decision } from './decision.js'
import { ASK_INTERVAL_MS, SLACK_MS } from './local-store.js'
import { Operation } from './operation.js'
import { Pacer } from './pacer.js'
import { isCounted, type ResolvedRule } from './rule.js'
import { NO_TICKET } from './script.js'
import type { Call, LimiterStore } from './store.js'

const ID_DIGITS = 12
const MOST_ASKING = 256

interface Waiter {
  readonly id: number
  /** As the caller made it. Each request is a copy with the waiter's terms of that moment. */
  readonly call: Call
  readonly since: number
  readonly maxWaitMs: number
  /** Settles the caller's promise, with a decision or an error. Only the first time counts. */
  readonly end: (outcome: { decision: Decision } | { error: unknown }) => void
  isOver: boolean
  /** A waiter is `granted` while the pacer holds it. */
  phase: 'idle' | 'asking' | 'granted'
  /** Its last request that was answered, while that holds a charge or the claim. */
  holding?: Call | undefined
  /** Takes it out of its queue. */
  leave?: () => void
}

interface Refusal {
  readonly rules: readonly ResolvedRule[]
  readonly decision: Decision
  readonly askedAt: number
}

/** The callers of this process that wait for one key, in order. */
interface Queue {
  readonly waiters: LinkedList<Waiter>
  /** The sum of their costs. */
  backlog: number
  /** The latest refusal of the first of them. */
  refusal: Refusal
  /** Called when one of them has ended. */
  wake?: () => void
}

/**
 * Holds callers until their slots. Nothing is charged ahead of time: the first caller in a queue asks when its slot is due,
 * and until then has a short claim in Redis that keeps later callers from taking it.
 */
export class Waiters {
  readonly pacer: Pacer
  private readonly queues = new Map<string, Queue>()
  /** The charges and claims of those that gave up, oldest first. */
  private readonly leaving: Call[] = []
  /** Those that gave up while their request was out. */
  private readonly unanswered = new Set<Waiter>()
  /** By key: settles when the last waiter that has a slot has resumed. */
  private readonly resuming = new Map<string, Promise<void>>()
  private lastId: number | undefined

  constructor(
    private readonly client: Client,
    private readonly store: LimiterStore,
  ) {
    this.pacer = new Pacer(client.clock)
  }

  wait(call: Call, maxWaitMs: number, signal: AbortSignal | undefined): Promise<Decision> {
    const { clock, lifecycle, random } = this.client
    const signals = [signal, lifecycle.closing]
    const id = (this.lastId = (this.lastId ?? parseInt(random.hex(ID_DIGITS), 16)) + 1)

    return new Promise((resolve, reject) => {
      const abort = () => end({ error: signals.find((each) => each?.aborted)!.reason })
      const end: Waiter['end'] = (outcome) => {
        if (waiter.isOver) return
        waiter.isOver = true
        for (const each of signals) offAbort(each, abort)
        waiter.leave?.()
        if ('decision' in outcome) return resolve(outcome.decision)
        if (waiter.phase === 'asking') this.unanswered.add(waiter)
        else this.release(waiter)
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason may be anything
        reject(outcome.error)
      }
      const waiter: Waiter = {
        id,
        call,
        since: clock.monotonic(),
        maxWaitMs,
        end,
        isOver: false,
        phase: 'idle',
      }
      for (const each of signals) onAbort(each, abort)

      const queue = this.queues.get(call.key)
      if (queue && !call.operation.isHopeless && call.operation.counted.length > 0)
        this.enqueue(waiter, queue.refusal)
      else void this.ask(waiter, (refusal) => this.enqueue(waiter, refusal))
    })
  }

  /** Resolves once the waiter has ended, or been handed to `onRefused`. */
  private async ask(waiter: Waiter, onRefused: (refusal: Refusal) => void): Promise<void> {
    const { limiter, key, operation } = waiter.call
    const askedAt = this.client.clock.monotonic()
    const waitedMs = Math.floor(askedAt - waiter.since)
    const terms = {
      id: waiter.id,
      waitedMs,
      maxWaitMs: Math.max(0, waiter.maxWaitMs - waitedMs),
      ticket: NO_TICKET,
    }
    const call: Call = {
      limiter,
      key,
      operation: new Operation('wait', operation.rules, operation.cost, terms),
    }
    waiter.phase = 'asking'
    try {
      const decision = await this.store.submit(call)
      if (decision === undefined) throw call.outage!
      waiter.holding = call.ticket ? call : undefined
      waiter.phase = decision.allowed ? 'granted' : 'idle'
      const isOverdue = this.client.clock.monotonic() - waiter.since > waiter.maxWaitMs
      if (waiter.isOver) this.release(waiter)
      else if (decision.allowed) await this.inTurn(key, () => this.resume(waiter, call, decision, askedAt))
      else if (decision.retryAfterMs > terms.maxWaitMs || isOverdue) this.refuse(waiter, decision)
      else onRefused({ rules: operation.rules, decision, askedAt })
    } catch (error) {
      waiter.phase = 'idle'
      if (waiter.isOver) this.release(waiter)
      else waiter.end({ error })
    }
  }

  /** One at a time, so that callers keep their order, and the pacer sees the time that each one's own code took. */
  private async inTurn(key: string, resume: () => Promise<void>): Promise<void> {
    const turn = (this.resuming.get(key) ?? Promise.resolve()).then(resume)
    this.resuming.set(key, turn)
    await turn
    if (this.resuming.get(key) === turn) this.resuming.delete(key)
  }

  private async resume(waiter: Waiter, call: Call, decision: Decision, askedAt: number): Promise<void> {
    const isPaced = !decision.degraded || call.limiter.whenUnavailable === 'local'
    while (isPaced && !waiter.isOver) {
      const holdMs = this.pacer.admit(call, askedAt)
      if (holdMs === 0) break
      await wait(this.client.clock, holdMs, [this.client.lifecycle.closing])
      if (this.client.lifecycle.closing.aborted) waiter.end({ error: this.client.lifecycle.closing.reason })
    }
    if (waiter.isOver) return
    this.store.report(call, decision)
    waiter.end({ decision })
  }

  private refuse(waiter: Waiter, decision: Decision): void {
    const { call, maxWaitMs } = waiter
    const name = JSON.stringify(call.limiter.name)
    const message = call.operation.isHopeless
      ? `The limiter ${name} never lets a cost of ${call.operation.cost} through`
      : `The next slot of the limiter ${name} is in ${decision.retryAfterMs} ms, and maxWait is ${maxWaitMs} ms`
    this.store.report(call, decision)
    waiter.end({ error: new HoldfastError('RATE_LIMITED', message, { result: decision }) })
  }

  private enqueue(waiter: Waiter, refusal: Refusal): void {
    const { clock, lifecycle } = this.client
    const { key, operation } = waiter.call
    // Work that outlives `close` may still ask, but not wait.
    if (lifecycle.closing.aborted) return waiter.end({ error: lifecycle.closing.reason })
    const queue = this.queues.get(key) ?? { waiters: new LinkedList(), backlog: 0, refusal }
    const leftMs = waiter.since + waiter.maxWaitMs - clock.monotonic()
    const forecast = () => this.forecast(queue, operation.cost)
    const isTooLate = queue.backlog > 0 && forecast().retryAfterMs > Math.max(0, Math.ceil(leftMs))
    // The forecast is by the rules of the first waiter, and says nothing of a caller with others.
    if (isTooLate && isDeepStrictEqual(operation.rules, queue.refusal.rules))
      return this.refuse(waiter, forecast())

    // Other processes can make the forecast wrong. A waiter that is asking is left to its answer.
    const overdue = () => waiter.phase !== 'idle' || this.refuse(waiter, this.forecast(queue, 0))
    const timer = clock.setTimer(leftMs + SLACK_MS, overdue)
    queue.backlog += operation.cost
    waiter.leave = () => {
      timer.cancel()
      queue.backlog -= operation.cost
      queue.wake?.()
    }
    queue.waiters.push(waiter)
    if (!this.queues.has(key)) void this.serve(key, queue)
  }

  /** The refusal of a cost behind all that is queued, if no other process takes anything. */
  private forecast({ backlog, refusal }: Queue, cost: number): Decision {
    const { decision, askedAt } = refusal
    const elapsedMs = this.client.clock.monotonic() - askedAt
    const rules = decision.rules.map((status, index) => {
      const { algorithm, capacity } = refusal.rules[index]!
      const { limit, perMs, remaining, refillAfterMs, resetAfterMs } = status
      const needed = backlog + (algorithm === 'leaky-bucket' ? 1 : cost)
      if (needed <= remaining || !isCounted(status)) return { ...status, retryAfterMs: 0 }
      // A bucket is reckoned from when it is full, since it refills during a block too.
      const slotMs = algorithm.endsWith('window')
        ? refillAfterMs + Math.floor((needed - remaining - 1) / limit) * perMs
        : Math.max(refillAfterMs, resetAfterMs + ((needed - capacity) * perMs) / limit)
      return { ...status, retryAfterMs: Math.max(1, Math.floor(slotMs - elapsedMs)) }
    })
    return { ...decision, retryAfterMs: Math.max(1, ...rules.map(({ retryAfterMs }) => retryAfterMs)), rules }
  }

  private async serve(key: string, queue: Queue): Promise<void> {
    this.queues.set(key, queue)
    let front = [queue.waiters.shift()!]
    let isRefused = true
    let size = 2
    while (queue.backlog > 0) {
      if (isRefused) await this.untilDue(queue, front[0]!)
      await this.resuming.get(key)
      front = front.filter(({ isOver }) => !isOver)
      while (front.length < size && queue.waiters.first) {
        const next = queue.waiters.shift()!
        if (!next.isOver) front.push(next)
      }

      const refused: Waiter[] = []
      const note = (waiter: Waiter, refusal: Refusal) =>
        refused.push(waiter) === 1 && (queue.refusal = refusal)
      const asking = front.slice(0, size)
      await Promise.all(asking.map((waiter) => this.ask(waiter, (refusal) => note(waiter, refusal))))
      isRefused = refused.length > 0
      if (isRefused) front = front.filter((waiter) => !waiter.isOver || waiter === refused[0])
      // One more than are likely to pass, so that the reply also says when to ask next.
      size = Math.min(MOST_ASKING, isRefused ? asking.length - refused.length + 2 : 2 * size)
    }
    this.queues.delete(key)
  }

  /** Ends early if the waiter does. Counted from the request, so that the next one reaches Redis on time. */
  private async untilDue(queue: Queue, first: Waiter): Promise<void> {
    const { clock } = this.client
    const { askedAt, decision } = queue.refusal
    const dueAt = askedAt + Math.min(decision.retryAfterMs, ASK_INTERVAL_MS)
    if (first.isOver) return
    await wait<true>(clock, dueAt - clock.monotonic(), [], (resume) => {
      queue.wake = () => first.isOver && resume(true)
    })
  }

  private release(waiter: Waiter): void {
    this.unanswered.delete(waiter)
    if (waiter.holding) this.leaving.push(waiter.holding)
    if (this.unanswered.size === 0 && this.leaving.length > 0)
      void Promise.resolve().then(() => this.giveBack())
  }

  // Newest first, since only a key's last charge can be undone.
  private giveBack(): void {
    for (const { limiter, key, operation, outage, ticket = NO_TICKET } of this.leaving.splice(0).reverse()) {
      const cancel = new Operation('cancel', operation.rules, operation.cost, {
        ...operation.waiter!,
        ticket,
      })
      if (outage) this.store.local.apply(key, cancel)
      // A claim lapses by itself, and a charge that stays only goes unused.
      else this.store.submit({ limiter, key, operation: cancel }).catch(() => {})
    }
  }
}
