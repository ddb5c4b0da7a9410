import { slotOfText } from '../base/key-slot.js'
import { BATCH_SIZE } from './connection/connection.js'
import type { Activity, Lifecycle } from './lifecycle.js'

interface Batch<Item, Result> extends Activity {
  readonly items: Item[]
  readonly resolvers: ((result: Result) => void)[]
  readonly rejecters: ((error: unknown) => void)[]
}

/** Sends the calls of one tick together, by slot on a cluster. No call joins a batch that is already sent. */
export class Batcher<Item, Result> {
  private readonly open = new Map<number, Batch<Item, Result>>()
  private isFlushScheduled = false

  /** `send` gives one result for each item, in order. */
  constructor(
    private readonly lifecycle: Lifecycle,
    private readonly isSharded: boolean,
    private readonly send: (items: Item[]) => Promise<readonly Result[]>,
  ) {}

  /** `key` is any of the item's keys. */
  add(key: string, item: Item): Promise<Result> {
    const slot = this.isSharded ? slotOfText(key) : 0
    const batch = this.open.get(slot) ?? this.begin(slot)
    const result = new Promise<Result>((resolve, reject) => {
      batch.resolvers.push(resolve)
      batch.rejecters.push(reject)
    })
    if (batch.items.push(item) === BATCH_SIZE) this.dispatch(slot, batch)
    return result
  }

  private begin(slot: number): Batch<Item, Result> {
    const batch: Batch<Item, Result> = { items: [], resolvers: [], rejecters: [] }
    this.lifecycle.begin(batch)
    this.open.set(slot, batch)
    if (!this.isFlushScheduled) process.nextTick(this.flush)
    this.isFlushScheduled = true
    return batch
  }

  private readonly flush = (): void => {
    this.isFlushScheduled = false
    for (const [slot, batch] of this.open) this.dispatch(slot, batch)
  }

  private dispatch(slot: number, batch: Batch<Item, Result>): void {
    this.open.delete(slot)
    this.send(batch.items).then(
      (results) => {
        batch.resolvers.forEach((resolve, index) => resolve(results[index]!))
        this.lifecycle.end(batch)
      },
      (error: unknown) => {
        for (const reject of batch.rejecters) reject(error)
        this.lifecycle.end(batch)
      },
    )
  }
}
