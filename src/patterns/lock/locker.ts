import { badArgument, requireFunction, requireName, requireNames } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import { callChain } from '../../client/call-chain.js'
import type { Arbiter } from './arbiter.js'
import { Bid, type Patience } from './bid.js'
import { Claim, describeHolder, kindOf, type Mode } from './claim.js'
import { Entry } from './entry.js'
import { Grant } from './grant.js'
import { Holding, leaveAll } from './holding.js'
import { upgradeRefused } from './lock-server.js'
import type { Desk, Surroundings } from './surroundings.js'
import { DEFAULT_WAIT_MS, parseTerms, type Terms } from './terms.js'
import type { ExclusiveLock, LockOptions, LockWork } from './types.js'

type Names = string | readonly string[]

/** A lock that stayed busy. Not an error yet: `tryAcquire` has no use for a stack trace. */
interface Refusal {
  readonly name: string
  readonly waitMs: number
  readonly reason: string
}

const NO_OPTIONS: LockOptions = {}
const SIBLING_HAS_TURN = 'another task of the same owner is inside it'

function parseNames(names: unknown): string[] {
  if (!Array.isArray(names)) return [requireName('name', names)]
  if (names.length === 0) throw badArgument('names', 'at least one name', names)
  return requireNames('name', names)
}

/** Counted from when all names are held, so that a wait takes nothing from the work. A re-entry has no lease. */
function limitOwnLeases(entries: readonly Entry[], maxHoldMs: number): void {
  for (const { grant, parent } of entries) if (parent === undefined) grant.lease.limitTo(maxHoldMs)
}

/** Turns calls into holds: by re-entry where the call chain has the lock, and from the arbiter otherwise. */
export class Locker {
  private readonly desk: Desk

  constructor(
    { clock, random, events, lifecycle, timeoutMs }: Surroundings,
    arbiter: Arbiter,
    private readonly maxTtlMs = Infinity,
  ) {
    this.desk = { clock, random, events, lifecycle, timeoutMs, arbiter, rooms: new Map() }
  }

  exclusiveCalls(): ExclusiveLock {
    return {
      withLock: (names, work, options) => this.run('exclusive', names, work, options),
      acquire: async (names, options) => {
        const holding = await this.hold('exclusive', names, options, DEFAULT_WAIT_MS)
        if (holding instanceof Holding) return holding.asHold()
        throw this.timedOut(holding)
      },
      tryAcquire: async (names, options) => {
        const holding = await this.hold('exclusive', names, options, 0)
        return holding instanceof Holding ? holding.asHold() : null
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
    const holding = await this.hold(mode, names, options, DEFAULT_WAIT_MS)
    if (holding instanceof Holding) return await holding.runAndLeave(work)
    throw this.timedOut(holding)
  }

  private async hold(
    mode: Mode,
    given: Names,
    options = NO_OPTIONS,
    defaultWaitMs: number,
  ): Promise<Holding | Refusal> {
    const { clock, events, lifecycle } = this.desk
    const names = parseNames(given)
    const terms = parseTerms(mode, options, defaultWaitMs, this.maxTtlMs)
    const { signal, waitMs, maxHoldMs } = terms
    lifecycle.admit()
    signal?.throwIfAborted()
    const startedAt = clock.monotonic()
    const closing = lifecycle.isInsideRunningWork() ? undefined : lifecycle.closing
    const patience: Patience = { startedAt, deadline: startedAt + waitMs, signal, closing }
    // Everyone takes names in the same order, so no two calls wait for each other.
    const ordered = names.length === 1 ? names : names.toSorted()

    for (;;) {
      const entries: Entry[] = []
      let isComplete = false
      try {
        for (const name of ordered) {
          const outer = this.outerEntry(name, terms)
          if (outer) {
            const entry = await outer.reenter(clock, patience)
            if (entry === undefined) return { name, waitMs, reason: SIBLING_HAS_TURN }
            entries.push(entry)
            continue
          }
          const claim = new Claim(this.desk.arbiter.nextId(), name, terms)
          const bid = new Bid(this.desk, claim, patience)
          const answer = await bid.run()
          if (answer.outcome === 'busy') return { name, waitMs, reason: describeHolder(answer.holder) }
          const grant = new Grant(this.desk, claim, answer.token, bid.sentAt)
          entries.push(new Entry(grant))
          events.emit('lock:acquired', { name, durationMs: grant.grantedAt - startedAt })
        }
        // One name may be lost during the wait for another. No work has run yet, so starting over is safe.
        const lost = entries.find((entry) => entry.grant.loss)
        isComplete = lost === undefined
        if (lost === undefined) {
          if (maxHoldMs !== undefined) limitOwnLeases(entries, maxHoldMs)
          return new Holding(lifecycle, entries, names[0]!)
        }
        if (lost.parent || clock.monotonic() >= patience.deadline) throw lost.grant.loss!
      } finally {
        if (!isComplete) await leaveAll(entries)
      }
    }
  }

  /** The innermost hold of the name that the calling code runs under, if the call may re-enter it. */
  private outerEntry(name: string, { mode, owner }: Terms): Entry | undefined {
    for (const { runner, subject } of callChain()) {
      if (runner !== this.desk.lifecycle || !(subject instanceof Holding)) continue
      const entry = subject.entryOf(name)
      if (entry === undefined) continue
      const { claim, loss } = entry.grant
      if (owner !== undefined && owner !== claim.terms.owner) continue
      if (loss) throw loss
      if (claim.terms.mode === 'exclusive' || kindOf(claim.terms.mode) === kindOf(mode)) return entry
      throw upgradeRefused(name)
    }
    return undefined
  }

  private timedOut({ name, waitMs, reason }: Refusal): HoldfastError {
    this.desk.events.emit('lock:timeout', { name, durationMs: waitMs })
    return new HoldfastError('LOCK_TIMEOUT', `The lock "${name}" stayed busy for ${waitMs} ms: ${reason}`)
  }
}
