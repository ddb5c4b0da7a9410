import { badArgument } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import { wait } from '../../base/wait.js'
import { callChain, runInFrame } from '../../client/call-chain.js'
import type { Client } from '../../client/client.js'
import { freshMsFor, NONE, type Dependency, type Entry, type Target } from './entry.js'

/** Each is read on every hit. */
export const MOST_DEPENDENCIES = 1000

/** One run of a loader, and what it has read through the cache so far. */
export class Load {
  /** Some value that it read is not in Redis, so nothing would end an entry that was built from it. */
  isUnstorable = false
  hasTooManyDependencies = false
  private byKey: Map<string, Dependency> | undefined
  private counted = 0

  constructor(readonly entryKeys: readonly string[]) {}

  get dependencies(): readonly Dependency[] {
    return this.byKey ? [...this.byKey.values()] : NONE
  }

  /** Takes the entry that a read inside the loader gave, if it gave one. */
  noteRead({ entryKey, policy }: Target, entry: Entry | undefined): void {
    if (entry === undefined) return void (this.isUnstorable = true)
    const until = entry.storedAt + freshMsFor(entry, policy)
    this.dependOn([[entryKey, entry.stamp, until === Infinity ? 0 : until], ...entry.dependencies])
  }

  dependOn(dependencies: readonly Dependency[]): void {
    for (const dependency of dependencies) {
      if (this.isUnstorable) return
      const [key, stamp, until, writtenAs] = dependency
      const earlier = (this.byKey ??= new Map<string, Dependency>()).get(key)
      // The stamp of a key's versions comes with its entry, and is not counted again.
      if (!earlier && !writtenAs && ++this.counted > MOST_DEPENDENCIES) this.hasTooManyDependencies = true
      // Two stamps mean that the key was written between two reads.
      this.isUnstorable = this.hasTooManyDependencies || (earlier !== undefined && earlier[1] !== stamp)
      if (!earlier || (until || Infinity) < (earlier[2] || Infinity)) this.byKey.set(key, dependency)
    }
  }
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
  skipKey?(key: string): void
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

  async run<T>(targets: readonly Target[], work: () => T | PromiseLike<T>, options: LoadOptions): Promise<T> {
    const { clock, events, lifecycle } = this.client
    // Others share the load, so it owns none of this caller's locks.
    const outerLoads = callChain().filter(({ subject }) => subject instanceof Load)
    // A load within a load uses the outer one's turn, or the outer ones could hold every turn and wait for ever.
    const takesTurn = options.isInOutage && outerLoads.length === 0
    if (takesTurn && this.running < this.maxRunning) this.running++
    else if (takesTurn) await this.awaitTurn(targets[0]!.policy.waitMs)

    const load = new Load(targets.map(({ entryKey }) => entryKey))
    options.onStart(load)
    const startedAt = clock.monotonic()
    let failed = true
    try {
      const value = await runInFrame(lifecycle, load, work, outerLoads)
      failed = false
      return value
    } finally {
      const keys = targets.map(({ key }) => key)
      events.emit('cache:load', { keys, durationMs: clock.monotonic() - startedAt, failed })
      if (takesTurn) this.passTurn()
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

interface Round {
  readonly wanted: Map<Target, LoadOptions>
  readonly rows: Promise<ReadonlyMap<string, unknown>>
  readonly start: () => void
}

/** Gathers the misses of `cache.many` into one call. Keys that another caller is loading do not hold it up. */
export class BatchLoader implements Loader {
  readonly isBatch = true
  private readonly undecided: Set<string>
  private round: Round | undefined

  constructor(
    private readonly runner: LoadRunner,
    private readonly keys: readonly string[],
    private readonly loadMissing: (keys: string[]) => unknown,
  ) {
    this.undecided = new Set(keys)
  }

  async load(target: Target, options: LoadOptions): Promise<unknown> {
    const round = (this.round ??= this.nextRound())
    round.wanted.set(target, options)
    this.skipKey(target.key)
    return (await round.rows).get(target.key)
  }

  skipKey(key: string): void {
    this.undecided.delete(key)
    if (this.undecided.size === 0 && this.round) process.nextTick(this.round.start)
  }

  private nextRound(): Round {
    const wanted = new Map<Target, LoadOptions>()
    let start!: () => void
    const rows = new Promise<void>((resolve) => (start = resolve)).then(() => {
      this.round = undefined
      const [targets, all] = [[...wanted.keys()], [...wanted.values()]]
      return this.runner.run(targets, () => this.loadRows(targets), {
        isInOutage: all.some(({ isInOutage }) => isInOutage),
        onStart: (load) => all.forEach(({ onStart }) => onStart(load)),
      })
    })
    return { wanted, rows, start }
  }

  private async loadRows(targets: readonly Target[]): Promise<ReadonlyMap<string, unknown>> {
    const rows = await this.loadMissing(targets.map(({ key }) => key))
    if (!(rows instanceof Map)) throw badArgument('what loadMissing returns', 'a Map by key', rows)
    // A Map by row id instead of by key would otherwise cache a null for every row.
    const [firstKey] = rows.keys() as Iterable<unknown>
    if (rows.size > 0 && !this.keys.some((key) => rows.has(key))) {
      throw badArgument("the keys of loadMissing's Map", 'those that it was given', firstKey)
    }
    return rows as Map<string, unknown>
  }
}
