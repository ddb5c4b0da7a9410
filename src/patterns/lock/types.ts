import type { Duration } from '../../base/duration.js'

export interface LockOptions {
  /** The lease. It is renewed while the work runs, so it is how long a dead holder blocks others. At least 10 ms. Default: `'30s'`. */
  ttl?: Duration
  /** How long to wait before `LOCK_TIMEOUT`; `0` for not at all, `Infinity` for ever. Default: `'1m'`. */
  wait?: Duration
  /**
   * Ends renewal after this long, so that work that hangs loses the lock within one more `ttl`. Default: no end. With
   * several names, it counts from when all are held. A call that re-enters shares the outer lease, whatever its own
   * `ttl` and `maxHold`.
   */
  maxHold?: Duration
  /** Calls with the same owner share the lock and its token, in any process. Default: a call re-enters a hold whose work awaits it. */
  owner?: string
  /** Ends the wait, with the signal's reason. It has no effect once the lock is held. Default: none. */
  signal?: AbortSignal
}

/** What work under a lock is given. */
export interface LockContext {
  /**
   * Aborts, with `LOCK_LOST`, by the time that someone else could hold the lock. `aborted`, `reason` and
   * `throwIfAborted()` read the clock, so they are right straight after a pause.
   */
  readonly signal: AbortSignal
  /** The fencing token: above that of every earlier holder. With several names, the first one's. */
  readonly token: number
  /** The token of each name. */
  readonly tokens: Readonly<Record<string, number>>
  /**
   * Runs work as the holder, so that the calls which it awaits re-enter the lock. For code that is reached through a
   * queue or a callback. Rejects with `LOCK_LOST` as `withLock` does.
   * @example await queue.add(() => run(() => ship(order)))
   */
  readonly run: <Result>(work: LockWork<Result>) => Promise<Result>
}

export type LockWork<Result> = (context: LockContext) => Result | PromiseLike<Result>

/** A lock that is held, and renewed, until it is released. */
export interface Hold extends LockContext, AsyncDisposable {
  /** Gives whether the lock was held to the end. Safe to repeat, and never rejects. */
  release: () => Promise<boolean>
}

/** What a lock on one Redis and a RedLock both offer. Each call works detached. */
export interface ExclusiveLock {
  /**
   * Runs the work while holding every name, and gives its result.
   * @example await lock.withLock(`order:${id}`, ({ signal, token }) => pay(id, { signal, token }))
   */
  withLock: <Result>(
    names: string | readonly string[],
    work: LockWork<Result>,
    options?: LockOptions,
  ) => Promise<Result>
  /** @example await using hold = await lock.acquire('report') */
  acquire: (names: string | readonly string[], options?: LockOptions) => Promise<Hold>
  /**
   * Gives `null` when the lock is busy. Here `wait` defaults to `0`.
   * @example await using hold = await lock.tryAcquire('report')
   */
  tryAcquire: (names: string | readonly string[], options?: LockOptions) => Promise<Hold | null>
  /**
   * For an operator: ends the holder that has this token, and gives whether there was one. The lock is free at once,
   * and the holder is told within 2 s.
   * @example await lock.forceRelease('order:7', { token: holders[0].token })
   */
  forceRelease: (name: string, holder: { token: number }) => Promise<boolean>
}

export interface Lock extends ExclusiveLock {
  /**
   * Shares the lock with other readers, and excludes `withLock` on the same name.
   * @example await lock.withReadLock('catalog', () => exportCatalog())
   */
  withReadLock: ExclusiveLock['withLock']
  /**
   * A semaphore: runs the work as one of at most `permits` holders.
   * @example await lock.withPermit('pdf-renderer', 4, () => render(invoice))
   */
  withPermit: <Result>(
    name: string,
    permits: number,
    work: LockWork<Result>,
    options?: LockOptions,
  ) => Promise<Result>
  /**
   * Runs the work each time that this process becomes the leader. Its `signal` aborts when that ends.
   * @example const leader = lock.lead('outbox', ({ signal }) => relayOutbox({ signal }))
   */
  lead: (name: string, work: LockWork<unknown>, options?: LeadOptions) => Leader
  /** @example const { holders, waiting } = await lock.inspect('order:7') */
  inspect: (name: string) => Promise<LockState>
}

export type LeadOptions = Pick<LockOptions, 'ttl'>

export interface Leader {
  /** Whether this process leads now. It reads the clock, so it is right straight after a pause. */
  readonly isLeader: boolean
  /** Aborts the work's signal, waits for the work to end, and hands over. Safe to repeat, and never rejects. */
  stop: () => Promise<void>
}

export interface LockHolder {
  mode: 'exclusive' | 'read' | 'permit'
  host: string
  pid: number
  /** The `owner` option, if it was given. */
  owner?: string
  /** By Redis's clock. */
  since: Date
  token: number
}

export interface LockState {
  name: string
  /** `'foreign'`: the key holds a value that Holdfast did not write. */
  status: 'free' | 'held' | 'foreign'
  /** Oldest first. Empty for the moment in which the lock passes to a waiter. */
  holders: LockHolder[]
  waiting: number
  /** When the key ends unless it is renewed: 0 if it is free, `Infinity` for a foreign key with no expiry. */
  expiresInMs: number
}
