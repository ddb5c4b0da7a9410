import { hashTag } from '../base/key-slot.js'
import { BATCH_SIZE } from './connection/connection.js'
import type { Activity, Lifecycle } from './lifecycle.js'
import type { Turn } from './turn.js'

export interface BatchOptions {
  /** Equal items of one turn are sent once, and their callers get the same result. For reads. */
  readonly sharesResults?: boolean
  /** The batch is one MGET. A proxy over shards lets that span slots, where a script may not. */
  readonly isMget?: boolean
}

export interface BatcherDeps {
  readonly lifecycle: Lifecycle
  readonly turn: Turn
  /** Whether keys of different slots may travel together. */
  readonly maySpanSlots: () => boolean
}

/** The calls that leave together. */
class Batch<Item, Result> implements Activity {
  readonly items: Item[] = []
  /** The calls that brought an item of their own. */
  calls = 0
  resolve!: (results: readonly Result[]) => void
  reject!: (error: unknown) => void
  readonly results = new Promise<readonly Result[]>((resolve, reject) => {
    this.resolve = resolve
    this.reject = reject
  })
  position: number | undefined

  constructor(private readonly indexes: Map<Item, number> | undefined) {}

  /** Gives the index of the item's result. */
  add(item: Item): number {
    let index = this.indexes?.get(item)
    if (index === undefined) {
      index = this.items.push(item) - 1
      this.indexes?.set(item, index)
    }
    return index
  }
}

/** Sends the calls of one turn of the event loop together. No call joins a batch that is already sent. */
export class Batcher<Item, Result> {
  /** This turn's batches by hash tag, or all under `''`. Keys with one tag share a slot however a server hashes. */
  private open: Map<string, Batch<Item, Result> | undefined> | undefined
  private batchesOut = 0
  /** The last batch was one call with no other beside it. Such a caller gains nothing by waiting for the turn to end. */
  private wasAlone = false

  /** `send` gives one result for each item, in order. */
  constructor(
    private readonly deps: BatcherDeps,
    private readonly send: (items: Item[]) => Promise<readonly Result[]>,
    private readonly options: BatchOptions,
  ) {}

  /** `key` is any of the item's keys. */
  add(key: string, item: Item): Promise<Result> {
    const group = this.deps.maySpanSlots() ? '' : (hashTag(key) ?? key)
    const batch = this.open?.get(group) ?? this.begin(group)
    const known = batch.items.length
    const index = batch.add(item)
    this.count(group, batch, known)
    return batch.results.then((results) => results[index]!)
  }

  /** For items that are keys. They are sent in this order, and as one call where they may travel together. */
  addAll(keys: readonly (Item & string)[]): Promise<Result[]> {
    if (!this.deps.maySpanSlots()) return Promise.all(keys.map((key) => this.add(key, key)))
    const batch = this.open?.get('') ?? this.begin('')
    const known = batch.items.length
    const indexes = keys.map((key) => batch.add(key))
    this.count('', batch, known)
    return batch.results.then((results) => indexes.map((index) => results[index]!))
  }

  private count(group: string, batch: Batch<Item, Result>, knownItems: number): void {
    if (batch.items.length === knownItems || ++batch.calls < BATCH_SIZE) return
    this.open!.set(group, undefined)
    this.dispatch(batch)
  }

  private begin(group: string): Batch<Item, Result> {
    const batch = new Batch<Item, Result>(this.options.sharesResults ? new Map() : undefined)
    this.deps.lifecycle.begin(batch)
    if (this.open === undefined) this.scheduleFlush()
    ;(this.open ??= new Map()).set(group, batch)
    return batch
  }

  private scheduleFlush(): void {
    const { turn } = this.deps
    // Not even a lone call may overtake an earlier one of another kind, as an acquisition would a release.
    if (this.wasAlone && this.batchesOut === 0 && !turn.hasCallbacks) void Promise.resolve().then(this.flush)
    else turn.atEnd(this.flush)
  }

  private readonly flush = (): void => {
    const batches = this.open!.values()
    // A new Map costs far less than deleting the last key of one.
    this.open = undefined
    for (const batch of batches) if (batch) this.dispatch(batch)
  }

  private dispatch(batch: Batch<Item, Result>): void {
    this.wasAlone = this.batchesOut++ === 0 && batch.calls === 1
    this.send(batch.items).then(
      (results) => this.end(batch).resolve(results),
      (error: unknown) => this.end(batch).reject(error),
    )
  }

  private end(batch: Batch<Item, Result>): Batch<Item, Result> {
    this.batchesOut--
    this.deps.lifecycle.end(batch)
    return batch
  }
}
