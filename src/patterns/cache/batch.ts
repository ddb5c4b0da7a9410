import { badArgument } from '../../base/arguments.js'
import type { Target } from './entry.js'
import type { Load, Loader, LoadOptions, LoadRunner } from './loaders.js'

/** Each miss holds a lease of its own, which is renewed while the loader runs. */
const MOST_KEYS_AT_ONCE = 5000

export function requireKeyCount(name: string, given: unknown): void {
  if (!Array.isArray(given)) throw badArgument(name, `an array of ${name}`, given)
  if (given.length > MOST_KEYS_AT_ONCE)
    throw badArgument(`the number of ${name}`, `at most ${MOST_KEYS_AT_ONCE}`, given.length)
}

export function requireRows<Key>(loader: string, by: string, rows: unknown): ReadonlyMap<Key, unknown> {
  if (rows instanceof Map) return rows as Map<Key, unknown>
  throw badArgument(`what ${loader} returns`, `a Map by ${by}`, rows)
}

type Rows = ReadonlyMap<string, unknown>

interface Wanted<Item> {
  readonly target: Target
  readonly item: Item
}

interface Round<Item> {
  readonly wanted: Map<string, Wanted<Item>>
  readonly options: LoadOptions[]
  /** Nothing if each key has to be loaded alone. */
  readonly rows: Promise<Rows | undefined>
  readonly start: () => void
}

/** Gathers the misses of several reads into one call. Keys that another caller is loading do not hold it up. */
export class Batch<Item> {
  private readonly keys: string[] = []
  /** Reads that may yet turn out to be misses. */
  private readonly undecided = new Set<Loader>()
  private round: Round<Item> | undefined

  constructor(
    private readonly runner: LoadRunner,
    private readonly loaderName: string,
    private readonly loadRows: (items: Item[]) => Promise<Rows>,
  ) {}

  get isFull(): boolean {
    return this.keys.length >= MOST_KEYS_AT_ONCE
  }

  /** The loader of one read, whose `skipKey` must be called at the latest when that read ends. */
  join(key: string, item: Item): Loader {
    const loader: Loader = {
      isBatch: true,
      load: async (target, options) => {
        const round = (this.round ??= this.nextRound())
        round.wanted.set(key, { target, item })
        round.options.push(options)
        this.decide(loader)
        const rows = (await round.rows) ?? (await this.run([{ target, item }], options))
        return rows.get(key)
      },
      skipKey: () => this.decide(loader),
    }
    this.keys.push(key)
    this.undecided.add(loader)
    return loader
  }

  private decide(loader: Loader): void {
    this.undecided.delete(loader)
    if (this.undecided.size === 0 && this.round) process.nextTick(this.round.start)
  }

  private nextRound(): Round<Item> {
    const wanted: Round<Item>['wanted'] = new Map()
    const options: LoadOptions[] = []
    let start!: () => void
    const rows = new Promise<void>((resolve) => (start = resolve)).then(() => {
      this.round = undefined
      return this.runTogether([...wanted.values()], options)
    })
    return { wanted, options, rows, start }
  }

  /** One row may be built from another of the same round, and can wait for that only in a load of its own. */
  private async runTogether(all: Wanted<Item>[], options: LoadOptions[]): Promise<Rows | undefined> {
    let started: Load | undefined
    const mustSplit = () => all.length > 1 && started?.hasReadOwnKey
    try {
      const rows = await this.run(all, {
        isInOutage: options.some(({ isInOutage }) => isInOutage),
        onStart(load) {
          started = load
          for (const { onStart } of options) onStart(load)
        },
      })
      return mustSplit() ? undefined : rows
    } catch (error) {
      if (mustSplit()) return undefined
      throw error
    }
  }

  private run(all: Wanted<Item>[], options: LoadOptions): Promise<Rows> {
    const targets = all.map(({ target }) => target)
    const work = async () => this.checked(await this.loadRows(all.map(({ item }) => item)))
    return this.runner.run(targets, work, options)
  }

  /** A Map by something else would otherwise cache a null for every row. */
  private checked(rows: Rows): Rows {
    if (rows.size === 0 || this.keys.some((key) => rows.has(key))) return rows
    const [firstKey] = rows.keys()
    throw badArgument(`the keys of ${this.loaderName}'s Map`, 'those that it was given', firstKey)
  }
}
