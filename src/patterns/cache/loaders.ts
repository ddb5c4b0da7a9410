import { HoldfastError } from '../../base/errors.js'
import { wait } from '../../base/wait.js'
import { awaitingFunctions } from '../../client/async-stack.js'
import { callChain, runInFrame, type Frame } from '../../client/call-chain.js'
import type { Client } from '../../client/client.js'
import { freshMsFor, NONE, type Dependency, type Entry, type Target } from './entry.js'

/** Each is read on every hit. */
const MOST_DEPENDENCIES = 1000
/** Each entry of a batch lists all that their one loader read, so the cost is the product of the two. */
const MOST_DEPENDENCIES_OF_BATCH = 100_000

/** One run of a loader, and what it has read through the cache so far. */
export class Load {
  /** Some value that it read is not in Redis, so nothing would end an entry that was built from it. */
  isUnstorable = false
  hasTooManyDependencies = false
  /** It was refused one of the keys that it loads. */
  hasReadOwnKey = false
  private byKey: Map<string, Dependency> | undefined
  private counted = 0

  private entryKeys: Set<string> | undefined

  constructor(
    private readonly targets: readonly Target[],
    /** On the monotonic clock. */
    readonly beganAt: number,
    readonly mostDependencies = Math.min(
      MOST_DEPENDENCIES,
      Math.floor(MOST_DEPENDENCIES_OF_BATCH / targets.length),
    ),
  ) {}

  isOf(entryKey: string): boolean {
    return (this.entryKeys ??= new Set(this.targets.map((target) => target.entryKey))).has(entryKey)
  }

  /** With the tags of one key, which are nothing to the others of a batch. */
  withTags(pinned: readonly Dependency[]): Load {
    if (pinned.length === 0 || this.isUnstorable) return this
    const own = new Load(this.targets, this.beganAt, MOST_DEPENDENCIES)
    own.dependOn(this.dependencies)
    own.dependOn(pinned)
    return own
  }

  get dependencies(): readonly Dependency[] {
    return this.byKey ? [...this.byKey.values()] : NONE
  }

  /** Takes the entry that a read inside the loader gave, if it gave one. */
  noteRead({ entryKey, policy }: Target, entry: Entry | undefined): void {
    if (entry === undefined) return void (this.isUnstorable = true)
    const until = entry.storedAt + freshMsFor(entry, policy)
    this.dependOn([[entryKey, entry.stamp, until === Infinity ? 0 : until], ...entry.dependencies])
  }

  private dependOn(dependencies: readonly Dependency[]): void {
    for (const dependency of dependencies) {
      if (this.isUnstorable) return
      const [key, stamp, until, writtenAs] = dependency
      const earlier = (this.byKey ??= new Map<string, Dependency>()).get(key)
      // The stamp of a key's versions comes with its entry, and is not counted again.
      if (!earlier && !writtenAs && ++this.counted > this.mostDependencies) this.hasTooManyDependencies = true
      // Two stamps mean that the key was written between two reads.
      this.isUnstorable = this.hasTooManyDependencies || (earlier !== undefined && earlier[1] !== stamp)
      if (!earlier || (until || Infinity) < (earlier[2] || Infinity)) this.byKey.set(key, dependency)
    }
  }
}

/**
 * Throws if a loader of the key waits for this read. Its context alone does not show that, since a context leaks. Where
 * the async stack breaks off, the read waits as any other and then loads, and is refused when it comes round again.
 */
export async function refuseOwnKey({ key, entryKey }: Target, enclosing: readonly Load[]): Promise<void> {
  const loads: readonly object[] = enclosing.filter((load) => load.isOf(entryKey))
  const [frame, earlier] = callChain().filter(({ subject }) => loads.includes(subject))
  if (frame === undefined) return
  const awaiting = await awaitingFunctions()
  if (!earlier && !(frame.isRunning && awaiting.has(frame.markerName))) return
  ;(frame.subject as Load).hasReadOwnKey = true
  throw new HoldfastError('DEADLOCK', `The loader of ${JSON.stringify(key)} asked for that same key`)
}

export interface LoadOptions {
  /** Redis is unavailable, so the load waits for a turn. */
  readonly isInOutage: boolean
  /** Called just before the user's function. */
  readonly onStart: (load: Load) => void
}

/** Where one call of the cache gets its missing values. */
export interface Loader {
  /** It gives `undefined` for a key that has no row, and its caller gets `null`. */
  readonly isBatch: boolean
  load(target: Target, options: LoadOptions): Promise<unknown>
  /** The key needs no load for now, so a load of several keys should not wait for it. */
  skipKey?(): void
}

/** Runs the user's loaders. While Redis is unavailable every read would reach the database, so it caps them then. */
export class LoadRunner {
  private running = 0
  private readonly queue = new Set<(isAdmitted: true) => void>()

  constructor(
    private readonly client: Client,
    private readonly maxRunning: number,
    private readonly maxQueued: number,
  ) {}

  /** The loads that the calling code may be part of. A context that has leaked only gives them more to end with. */
  enclosingLoads(): readonly Load[] {
    const chain = callChain()
    if (chain.length === 0) return NONE
    const subjects = chain.map(({ runner, subject }) => runner === this.client.lifecycle && subject)
    return subjects.filter((subject) => subject instanceof Load)
  }

  single(load: () => unknown): Loader {
    return { isBatch: false, load: (target, options) => this.run([target], load, options) }
  }

  run<T>(targets: readonly Target[], work: () => T | PromiseLike<T>, options: LoadOptions): Promise<T> {
    // Others share the load, so it owns none of this caller's locks.
    const outerLoads = callChain().filter(({ subject }) => subject instanceof Load)
    const start = () => this.start(targets, work, options, outerLoads)
    // A load within a load uses the outer one's turn, or the outer ones could hold every turn and wait for ever.
    return options.isInOutage && outerLoads.length === 0
      ? this.inTurn(targets[0]!.policy.waitMs, start)
      : start()
  }

  private start<T>(
    targets: readonly Target[],
    work: () => T | PromiseLike<T>,
    options: LoadOptions,
    outerLoads: readonly Frame[],
  ): Promise<T> {
    const { clock, events, lifecycle } = this.client
    const load = new Load(targets, clock.monotonic())
    options.onStart(load)
    const keys = targets.map(({ key }) => key)
    const { name } = targets[0]!.policy
    let wrapped = work
    events.emit('cache:loading', {
      keys,
      name,
      wrap(around) {
        const inner = wrapped
        wrapped = () => around(async () => inner())
      },
    })
    return runInFrame(lifecycle, load, wrapped, outerLoads, (failure) => {
      const durationMs = clock.monotonic() - load.beganAt
      events.emit('cache:load', { keys, name, durationMs, failed: failure !== undefined, ...failure })
    })
  }

  private async inTurn<T>(waitMs: number, load: () => Promise<T>): Promise<T> {
    if (this.running < this.maxRunning) this.running++
    else await this.awaitTurn(waitMs)
    try {
      return await load()
    } finally {
      this.passTurn()
    }
  }

  private async awaitTurn(waitMs: number): Promise<void> {
    const { clock, lifecycle } = this.client
    const overloaded = (why: string) =>
      new HoldfastError(
        'OVERLOADED',
        `Redis is unavailable, ${this.maxRunning} loads are running, and ${why}`,
      )
    if (this.queue.size >= this.maxQueued) throw overloaded(`${this.maxQueued} more are queued`)
    const isAdmitted = await wait<true>(clock, waitMs, [lifecycle.ended], (admit) => {
      this.queue.add(admit)
      return () => this.queue.delete(admit)
    })
    if (isAdmitted) return
    lifecycle.ended.throwIfAborted()
    throw overloaded(`no turn came within ${waitMs} ms`)
  }

  private passTurn(): void {
    const [admit] = this.queue
    if (admit) admit(true)
    else this.running--
  }
}
