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

interface Batch<Item, Result> extends Activity {
  readonly items: Item[]
  readonly resolvers: ((result: Result) => void)[]
  readonly rejecters: ((error: unknown) => void)[]
  readonly shared: Map<Item, Promise<Result>> | undefined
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
    const shared = batch.shared?.get(item)
    if (shared) return shared

    const result = new Promise<Result>((resolve, reject) => {
      batch.resolvers.push(resolve)
      batch.rejecters.push(reject)
    })
    batch.shared?.set(item, result)
    if (batch.items.push(item) === BATCH_SIZE) {
      this.open!.set(group, undefined)
      this.dispatch(batch)
    }
    return result
  }

  private begin(group: string): Batch<Item, Result> {
    const shared = this.options.sharesResults ? new Map<Item, Promise<Result>>() : undefined
    const batch: Batch<Item, Result> = { items: [], resolvers: [], rejecters: [], shared }
    this.deps.lifecycle.begin(batch)
    if (this.open === undefined) this.deps.turn.atEnd(this.flush, this.wasAlone && this.batchesOut === 0)
    ;(this.open ??= new Map()).set(group, batch)
    return batch
  }

  private readonly flush = (): void => {
    const batches = this.open!.values()
    // A new Map costs far less than deleting the last key of one.
    this.open = undefined
    for (const batch of batches) if (batch) this.dispatch(batch)
  }

  private dispatch(batch: Batch<Item, Result>): void {
    const { lifecycle } = this.deps
    this.wasAlone = this.batchesOut++ === 0 && batch.items.length === 1
    this.send(batch.items).then(
      (results) => {
        this.batchesOut--
        batch.resolvers.forEach((resolve, index) => resolve(results[index]!))
        lifecycle.end(batch)
      },
      (error: unknown) => {
        this.batchesOut--
        for (const reject of batch.rejecters) reject(error)
        lifecycle.end(batch)
      },
    )
  }
}
