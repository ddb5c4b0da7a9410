import { badArgument } from '../../base/arguments.js'
import { HoldfastError } from '../../base/errors.js'
import { callChain, runInFrame } from '../../client/call-chain.js'
import type { Client } from '../../client/client.js'
import type { LoadGate } from './load-gate.js'

export interface LoadTerms {
  /** Redis is unavailable, so the load waits for a turn, for up to `waitMs`. */
  isCapped: boolean
  waitMs: number
  /** Called just before the user's function. */
  onStart?: () => void
}

/** Where one call of the cache gets its missing values. */
export interface Loader {
  load(key: string, terms: LoadTerms): Promise<unknown>
  /** The key needs no load for now, so a load of several keys should not wait for it. */
  standAside?(key: string): void
}

/** The frame of a running loader. */
class Loading {
  constructor(readonly keys: readonly string[]) {}
}

/** Runs the user's loaders. */
export class LoadRunner {
  constructor(
    private readonly client: Client,
    private readonly gate: LoadGate,
  ) {}

  refuseOwnKey(key: string): void {
    const isOwn = callChain().some(
      ({ runner, subject }) =>
        runner === this.client.lifecycle && subject instanceof Loading && subject.keys.includes(key),
    )
    if (isOwn)
      throw new HoldfastError('DEADLOCK', `The loader of ${JSON.stringify(key)} asked for that same key`)
  }

  run<T>(keys: readonly string[], load: () => T | PromiseLike<T>, terms: LoadTerms): Promise<T> {
    const { clock, events, lifecycle } = this.client
    // Others share the load, so it owns none of this caller's locks.
    const outerLoads = callChain().filter(({ subject }) => subject instanceof Loading)
    const start = async () => {
      terms.onStart?.()
      const startedAt = clock.monotonic()
      let failed = true
      try {
        const value = await runInFrame(lifecycle, new Loading(keys), load, outerLoads)
        failed = false
        return value
      } finally {
        events.emit('cache:load', { keys, durationMs: clock.monotonic() - startedAt, failed })
      }
    }
    // A load within a load uses the outer one's turn, or the outer ones could hold every turn and wait for ever.
    return terms.isCapped && outerLoads.length === 0 ? this.gate.run(terms.waitMs, start) : start()
  }
}

export class SingleLoader implements Loader {
  constructor(
    private readonly runner: LoadRunner,
    private readonly loadOne: () => unknown,
  ) {}

  load(key: string, terms: LoadTerms): Promise<unknown> {
    return this.runner.run([key], this.loadOne, terms)
  }
}

interface Round {
  readonly wanted: Map<string, LoadTerms>
  readonly rows: Promise<ReadonlyMap<string, unknown>>
  readonly start: () => void
}

/** Gathers the misses of `cache.many` into one call. Keys that another caller is loading do not hold it up. */
export class BatchLoader implements Loader {
  private readonly undecided: Set<string>
  private round: Round | undefined

  constructor(
    private readonly runner: LoadRunner,
    private readonly keys: readonly string[],
    private readonly loadMissing: (keys: string[]) => unknown,
  ) {
    this.undecided = new Set(keys)
  }

  async load(key: string, terms: LoadTerms): Promise<unknown> {
    const round = (this.round ??= this.nextRound())
    round.wanted.set(key, terms)
    this.standAside(key)
    const rows = await round.rows
    return rows.has(key) ? rows.get(key) : null
  }

  standAside(key: string): void {
    this.undecided.delete(key)
    if (this.undecided.size === 0 && this.round) process.nextTick(this.round.start)
  }

  private nextRound(): Round {
    const wanted = new Map<string, LoadTerms>()
    let start!: () => void
    const rows = new Promise<void>((resolve) => (start = resolve)).then(() => {
      this.round = undefined
      const all = [...wanted.values()]
      return this.runner.run([...wanted.keys()], () => this.loadRows(wanted), {
        isCapped: all.some(({ isCapped }) => isCapped),
        waitMs: all[0]!.waitMs,
        onStart: () => all.forEach(({ onStart }) => onStart?.()),
      })
    })
    return { wanted, rows, start }
  }

  private async loadRows(wanted: ReadonlyMap<string, unknown>): Promise<ReadonlyMap<string, unknown>> {
    const rows = await this.loadMissing([...wanted.keys()])
    if (!(rows instanceof Map)) throw badArgument('what loadMissing returns', 'a Map by key', rows)
    // A Map by row id instead of by key would otherwise cache a null for every row.
    const [firstKey] = rows.keys() as Iterable<unknown>
    if (rows.size > 0 && !this.keys.some((key) => rows.has(key))) {
      throw badArgument("the keys of loadMissing's Map", 'those that it was given', firstKey)
    }
    return rows as Map<string, unknown>
  }
}
