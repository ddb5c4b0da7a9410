import { untilAborted } from '../../base/abort.js'
import { HoldfastError } from '../../base/errors.js'
import { unavailable } from '../../client/failures.js'
import type { Waiter } from '../../client/inbox.js'
import type { Activity } from '../../client/lifecycle.js'
import { backoffMs, retry } from '../../client/retry.js'
import { Lease, validityMs } from '../lease/lease.js'
import type { Answer, LockBackend, LockDeps } from './backend.js'
import { describeHolder, requestText } from './holder.js'
import type { ListNode } from '../../base/linked-list.js'
import type { LocalWaiter, LocalWaiters } from './local-waiters.js'
import type { LockTerms, WaitOptions } from './options.js'
import { Share } from './share.js'

/**
 * - `asking`: Redis has no place for it, as far as is known.
 * - `queued`: Redis has said that it is in the queue.
 * - `held`: its lease runs. `lost`: the lease ended under the holder, who has not let go yet.
 * - `released`, `refused` (the lock was busy to the end) and `withdrawn` (it failed, gave up or was lost) are final.
 */
export type RequestState = 'asking' | 'queued' | 'held' | 'lost' | 'released' | 'refused' | 'withdrawn'

/** A lock that stayed busy. Not an error yet: `tryAcquire` has no use for a stack trace. */
export interface Refusal {
  readonly code: 'LOCK_TIMEOUT' | 'DEADLOCK'
  readonly name: string
  readonly reason: string
}

/** What all requests of one instance share. */
export interface RequestDeps extends LockDeps {
  readonly backend: LockBackend
  readonly waiters: LocalWaiters
}

/** A holder whose lock was flushed or forced learns of it at its next renewal. */
const RENEW_EVERY_MS = 1000

/** One call's request for one lock, from its first command to its release. All its re-entries share it. */
export class LockRequest implements Activity {
  readonly id: string
  /** How Redis knows it. */
  readonly text: string
  /** Its place in the queue, once it has one. A waiter that was dropped as dead gets its place back with it. */
  ticket = 0
  token = 0
  /** The epoch in which a single Redis last said that it holds the lock. */
  epochId: string | undefined
  /** Whether its next command must go ahead of bulk. */
  isUrgent = false
  private current: RequestState = 'asking'
  /** Opened before the first command, or a wake-up could pass it by. */
  private readonly waiter: Waiter
  private place: ListNode<LocalWaiter> | undefined
  private lease: Lease | undefined
  private sentAt = 0
  private mayQueue = false
  private followsOwn = false
  private grantedAt = 0
  private lossError: HoldfastError | undefined
  private watchers: Set<(error: HoldfastError) => void> | undefined

  constructor(
    private readonly deps: RequestDeps,
    readonly name: string,
    readonly terms: LockTerms,
  ) {
    this.id = deps.backend.nextId()
    this.text = requestText(this.id, terms)
    this.waiter = deps.backend.inbox.open(this.id)
    deps.lifecycle.begin(this)
  }

  get state(): RequestState {
    return this.current
  }

  get loss(): HoldfastError | undefined {
    return this.lease?.loss ?? this.lossError
  }

  /** Asks until the lock is held or the wait is over. */
  async acquire(wait: WaitOptions): Promise<Share | Refusal> {
    const { clock, events, random, timeoutMs, waiters } = this.deps
    const { name, terms } = this
    const { startedAt, deadline, signal } = wait
    // Even a call that does not wait for the lock outlasts a dropped connection.
    const until = Math.max(deadline, startedAt + timeoutMs)
    const pause = async (failures: number) =>
      void (await this.sleep(wait, Math.min(until, clock.monotonic() + backoffMs(random, failures))))
    let wokenBy: string | undefined
    let wasLate = false
    try {
      for (;;) {
        const asking = retry(this.deps, () => this.ask(wait), { until, pause })
        const answer = await (signal ? untilAborted(asking, signal) : asking)
        signal?.throwIfAborted()
        const now = clock.monotonic()

        if (answer.outcome === 'recovering') {
          if (answer.waitMs === 0) continue
          if (answer.error && now >= deadline) throw answer.error()
          this.moveTo('asking')
          await this.sleep(wait, Math.min(now + answer.waitMs, answer.error ? deadline : Infinity))
          continue
        }
        if (this.place && !answer.wasKnown) waiters.recallAfter(name, this.place)
        this.isUrgent = true

        if (answer.outcome === 'busy') {
          if (!this.mayQueue) {
            this.moveTo('refused')
            return { code: 'LOCK_TIMEOUT', name, reason: describeHolder(answer.holder) }
          }
          this.ticket = answer.ticket
          this.followsOwn = answer.followsOwn ?? false
          this.moveTo('queued')
          waiters.checkWithin(name, answer.checkInMs)
          // The empty message says that others may have been lost. The oldest waiter finds out for all.
          do wokenBy = await this.sleep(wait, deadline)
          while (wokenBy === '' && this.place!.ahead)
          this.isUrgent = wokenBy === 'turn' || !this.place!.ahead
          continue
        }

        // A grant that is mostly spent on arrival is worth one more request. One that is spent is no grant.
        if (this.sentAt + validityMs(terms.ttlMs) - now > (wasLate ? 0 : terms.ttlMs / 3)) {
          const missedMessage = this.place !== undefined && wokenBy !== 'turn'
          this.token = answer.token
          this.moveTo('held')
          // The next waiter's message may be lost too.
          if (missedMessage) waiters.checkNow(name)
          events.emit('lock:acquired', { name, durationMs: this.grantedAt - startedAt })
          return new Share(this)
        }
        if (wasLate && now >= until)
          throw unavailable(`its replies take longer than the ttl of ${terms.ttlMs} ms`)
        if (wasLate) await pause(1)
        wasLate = true
      }
    } catch (error) {
      this.moveTo('withdrawn')
      throw error
    }
  }

  async release(): Promise<void> {
    const { backend, clock, events, lifecycle, waiters } = this.deps
    const { name } = this
    const lease = this.lease!
    // The key may still be ours, but the caller need not wait for a Redis that has already failed it.
    if (this.loss) return this.moveTo('withdrawn')

    const durationMs = clock.monotonic() - this.grantedAt
    this.moveTo('released')
    const releasing = backend.release(this)
    waiters.wakeSuccessor(name)
    const wasHeld = await releasing
    lifecycle.end(this)
    // A release that was so slow that the lease ran out meanwhile says nothing about the work.
    if (wasHeld || lease.remainingMs <= 0) events.emit('lock:released', { name, durationMs })
    else this.reportLoss(new HoldfastError('LOCK_LOST', `Lost the lock "${name}": it is gone from Redis`))
  }

  limitTo(maxHoldMs: number): void {
    this.lease!.limitTo(maxHoldMs)
  }

  watch(watcher: (error: HoldfastError) => void): void {
    ;(this.watchers ??= new Set()).add(watcher)
  }

  unwatch(watcher: (error: HoldfastError) => void): void {
    this.watchers?.delete(watcher)
  }

  /** `close` has run out of time. A held key stays until its lease ends, since the work may still be running. */
  abort(): void {
    this.lease?.lose('the instance was closed while the work still ran')
    this.waiter.wake('check')
  }

  /** The one place where the state changes, with what each state owns: a place among the waiters, or a lease. */
  private moveTo(next: RequestState): void {
    const { backend, clock, lifecycle, waiters } = this.deps
    if (next === this.current) return
    if (this.place) waiters.leave(this.name, this.place)
    this.place = undefined
    this.current = next

    switch (next) {
      case 'queued':
        this.place = waiters.join(this.name, {
          wake: (reason) => this.waiter.wake(reason),
          followsOwn: this.followsOwn,
        })
        break
      case 'held':
        this.waiter.close()
        this.grantedAt = clock.monotonic()
        this.lease = this.startLease()
        break
      case 'released':
        this.lease!.end()
        break
      case 'refused':
      case 'withdrawn':
        this.waiter.close()
        lifecycle.inBackground(backend.release(this).then(() => lifecycle.end(this)))
        break
    }
  }

  private startLease(): Lease {
    return new Lease(this.deps, {
      subject: `the lock "${this.name}"`,
      ttlMs: this.terms.ttlMs,
      sentAt: this.sentAt,
      renewEveryMs: RENEW_EVERY_MS,
      renew: (ttlMs) => this.deps.backend.renew(this, ttlMs),
      onLost: (error) => {
        if (this.current === 'held') this.moveTo('lost')
        this.reportLoss(error)
      },
    })
  }

  private ask({ deadline, signal }: WaitOptions): Promise<Answer> {
    signal?.throwIfAborted()
    this.sentAt = this.deps.clock.monotonic()
    this.mayQueue = this.sentAt < deadline
    return this.deps.backend.acquire(this, this.mayQueue)
  }

  /** Gives what woke it, or nothing at `until`. */
  private async sleep({ signal, closing }: WaitOptions, until: number): Promise<string | undefined> {
    const message = await this.waiter.next(until - this.deps.clock.monotonic(), signal, closing)
    signal?.throwIfAborted()
    closing?.throwIfAborted()
    return message
  }

  private reportLoss(error: HoldfastError): void {
    this.lossError = error
    this.deps.events.emit('lock:lost', { name: this.name, error })
    this.watchers?.forEach((watcher) => watcher(error))
  }
}
