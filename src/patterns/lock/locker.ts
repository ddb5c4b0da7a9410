import { requireFunction, requireInteger, requireName, requireOptions } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import { retry } from '../../client/retry.js'
import type { LockBackend, LockDeps } from './backend.js'
import { LockHold } from './hold.js'
import { LocalWaiters } from './local-waiters.js'
import {
  DEFAULT_WAIT_MS,
  parseNames,
  parseTerms,
  type LockTerms,
  type Mode,
  type WaitOptions,
} from './options.js'
import { holdersInContext, NestedCall } from './reentry.js'
import { LockRequest, type Refusal, type RequestDeps } from './request.js'
import { leaveAll, Share } from './share.js'
import type { ExclusiveLock, LockOptions, LockWork } from './types.js'

type Names = string | readonly string[]

const NO_OPTIONS: LockOptions = {}

/** Turns calls into holds: by re-entry where the holder awaits the call, and from the back end otherwise. */
export class Locker {
  private readonly deps: RequestDeps

  constructor(
    { clock, random, events, lifecycle, timeoutMs }: LockDeps,
    backend: LockBackend,
    private readonly maxTtlMs = Infinity,
  ) {
    const waiters = new LocalWaiters(clock, backend.inbox)
    this.deps = { clock, random, events, lifecycle, timeoutMs, backend, waiters }
  }

  exclusiveCalls(): ExclusiveLock {
    return {
      withLock: (names, work, options) => this.run('exclusive', names, work, options),
      acquire: async (names, options) => {
        const terms = this.termsOf('exclusive', options, DEFAULT_WAIT_MS)
        const hold = await this.hold(names, terms)
        if (hold instanceof LockHold) return hold.expose()
        throw this.errorOf(hold, terms)
      },
      tryAcquire: async (names, options) => {
        const hold = await this.hold(names, this.termsOf('exclusive', options, 0))
        return hold instanceof LockHold ? hold.expose() : null
      },
      forceRelease: async (name, holder) => {
        requireName('name', name)
        requireOptions('the options of forceRelease', holder, ['token'])
        const token = requireInteger('token', holder.token)
        return this.command(() => this.deps.backend.forceRelease(name, token))
      },
    }
  }

  async run<Result>(
    mode: Mode,
    names: Names,
    work: LockWork<Result>,
    options?: LockOptions,
  ): Promise<Result> {
    requireFunction('work', work)
    const terms = this.termsOf(mode, options, DEFAULT_WAIT_MS)
    const hold = await this.hold(names, terms)
    if (hold instanceof LockHold) return await hold.runAndLeave(work)
    throw this.errorOf(hold, terms)
  }

  /** Sends an operator's command, which outlasts a dropped connection. */
  command<Result>(send: () => Promise<Result>): Promise<Result> {
    const { clock, lifecycle, timeoutMs } = this.deps
    lifecycle.admit()
    return lifecycle.track(retry(this.deps, send, { until: clock.monotonic() + timeoutMs }))
  }

  private termsOf(mode: Mode, options = NO_OPTIONS, defaultWaitMs: number): LockTerms {
    return parseTerms(mode, options, defaultWaitMs, this.maxTtlMs)
  }

  private async hold(given: Names, terms: LockTerms): Promise<LockHold | Refusal> {
    const { clock, lifecycle } = this.deps
    const { signal, waitMs, maxHoldMs } = terms
    const names = parseNames(given)
    lifecycle.admit()
    const startedAt = clock.monotonic()
    const closing = lifecycle.isInsideRunningWork() ? undefined : lifecycle.closing
    const waiting: WaitOptions = { startedAt, deadline: startedAt + waitMs, signal, closing }
    // Everyone takes names in the same order, so no two calls wait for each other.
    const ordered = names.length === 1 ? names : names.toSorted()

    for (;;) {
      const shares: Share[] = []
      let isComplete = false
      try {
        for (const name of ordered) {
          signal?.throwIfAborted()
          const share = await this.enter(name, terms, waiting)
          if (!(share instanceof Share)) return share
          shares.push(share)
        }
        // One name may be lost during the wait for another. No work has run yet, so starting over is safe.
        const lost = shares.find((share) => share.request.loss)
        isComplete = lost === undefined
        if (lost === undefined) {
          // Counted from now, so that a wait takes nothing from the work. A re-entry has no lease of its own.
          if (maxHoldMs !== undefined)
            for (const { request, parent } of shares) if (!parent) request.limitTo(maxHoldMs)
          return new LockHold(lifecycle, shares, names[0]!)
        }
        if (lost.parent || clock.monotonic() >= waiting.deadline) throw lost.request.loss!
      } finally {
        if (!isComplete) await leaveAll(shares)
      }
    }
  }

  private enter(name: string, terms: LockTerms, waiting: WaitOptions): Promise<Share | Refusal> {
    const holders = holdersInContext(this.deps, name)
    if (holders.length === 0) return new LockRequest(this.deps, name, terms).acquire(waiting)
    const call = new NestedCall(this.deps, holders, name, terms, waiting)
    return call.enter((asRival) => new LockRequest(this.deps, name, terms).acquire(asRival))
  }

  private errorOf({ code, name, reason }: Refusal, { waitMs }: LockTerms): HoldfastError {
    if (code === 'DEADLOCK') return new HoldfastError(code, `Cannot take the lock "${name}": ${reason}`)
    this.deps.events.emit('lock:timeout', { name, durationMs: waitMs })
    return new HoldfastError(code, `The lock "${name}" stayed busy for ${waitMs} ms: ${reason}`)
  }
}
