import type { Structure } from '../keyspace/value.js'
import { stringBytes } from '../keyspace/value.js'
import { Deque, DEQUE_BYTES } from './deque.js'
import { ARRAY_BYTES, SLOT_BYTES, withInserted } from './small-arrays.js'
import { preserved, type UndoLog } from './undo-log.js'

const OBJECT_BYTES = 40
/** Up to here, moving an array's items for a push at its head costs next to nothing. */
const LONGEST_ARRAY = 128

export type End = 'LEFT' | 'RIGHT'

export class ListValue implements Structure {
  private items: string[] | Deque<string> = []
  private textBytes = 0

  get type(): 'list' {
    return 'list'
  }

  get encoding(): string {
    return 'quicklist'
  }

  get size(): number {
    return this.items.length
  }

  get isEmpty(): boolean {
    return this.items.length === 0
  }

  get bytes(): number {
    const containerBytes = Array.isArray(this.items) ? ARRAY_BYTES : DEQUE_BYTES
    return OBJECT_BYTES + containerBytes + this.size * SLOT_BYTES + this.textBytes
  }

  /** `index` must be from 0 to `size - 1`, here and in `set`. */
  at(index: number): string {
    return this.items.at(index)!
  }

  set(index: number, item: string): void {
    this.textBytes += stringBytes(item) - stringBytes(this.at(index))
    this.store(index, item)
  }

  push(end: End, item: string): void {
    this.textBytes += stringBytes(item)
    if (Array.isArray(this.items)) {
      this.items = withInserted(this.items, end === 'LEFT' ? 0 : this.size, item)
      if (this.size > LONGEST_ARRAY) this.items = new Deque(this.items)
    } else if (end === 'LEFT') {
      this.items.unshift(item)
    } else {
      this.items.push(item)
    }
  }

  /** The list must not be empty. */
  pop(end: End): string {
    const item = end === 'LEFT' ? this.items.shift()! : this.items.pop()!
    this.textBytes -= stringBytes(item)
    return item
  }

  /** Takes time in proportion to the distance from the nearer end. */
  insert(index: number, item: string): void {
    if (index < this.size / 2) {
      this.push('LEFT', item)
      for (let to = 0; to < index; to++) this.store(to, this.at(to + 1))
    } else {
      this.push('RIGHT', item)
      for (let to = this.size - 1; to > index; to--) this.store(to, this.at(to - 1))
    }
    this.store(index, item)
  }

  /** Removes up to `limit` copies of `item`, looking no further from `end` than it must. Gives how many. */
  remove(item: string, end: End, limit: number): number {
    const last = this.size - 1
    const indexAt = (distance: number) => (end === 'LEFT' ? distance : last - distance)
    let found = 0
    let reach = -1
    for (let distance = 0; distance <= last && found < limit; distance++) {
      if (this.at(indexAt(distance)) !== item) continue
      found++
      reach = distance
    }
    // What stays moves inwards over the gaps, which leaves `found` spare places at the end.
    for (let from = reach, to = reach; from >= 0; from--) {
      const kept = this.at(indexAt(from))
      if (kept !== item) this.set(indexAt(to--), kept)
    }
    for (let count = 0; count < found; count++) this.pop(end)
    return found
  }

  slice(start: number, end: number): string[] {
    return this.items.slice(start, end)
  }

  *values(): Generator<string> {
    for (let index = 0; index < this.size; index++) yield this.at(index)
  }

  checkpoint(undo: UndoLog): void {
    const { textBytes } = this
    const items = preserved(this.items, undo)
    undo.onRollBack(() => Object.assign(this, { items, textBytes }))
  }

  clone(): ListValue {
    const copy = new ListValue()
    for (const item of this.values()) copy.push('RIGHT', item)
    return copy
  }

  private store(index: number, item: string): void {
    if (Array.isArray(this.items)) this.items[index] = item
    else this.items.set(index, item)
  }
}
