import { slotOfBytes } from '../../base/key-slot.js'
import type { Database } from '../../engine/keyspace/database.js'
import type { KeyObserver } from '../../engine/keyspace/key-table.js'
import { SetMap } from '../../engine/structures/set-map.js'

const NONE: ReadonlySet<string> = new Set()

class SlotIndex implements KeyObserver {
  readonly bySlot = new SetMap<number, string>()

  added(key: string): void {
    this.bySlot.add(slotOfBytes(key), key)
  }

  removed(key: string): void {
    this.bySlot.remove(slotOfBytes(key), key)
  }
}

/** The keys in a slot. Only resharding asks, so the index is made at the first question and kept up from then on. */
export function keysInSlot({ table }: Database, slot: number): ReadonlySet<string> {
  if (!(table.observer instanceof SlotIndex)) {
    table.observer = new SlotIndex()
    for (let row = 0; row < table.size; row++) table.observer.added(table.keyAt(row))
  }
  return (table.observer as SlotIndex).bySlot.get(slot) ?? NONE
}
