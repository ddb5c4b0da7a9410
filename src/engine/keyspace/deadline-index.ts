import { Dict, DICT_BYTES, DICT_ROW_BYTES } from '../structures/dict.js'
import type { UndoLog } from '../structures/undo-log.js'
import { DeadlineHeap } from './deadline-heap.js'
import { stringBytes } from './value.js'

const HEAP_BYTES = 750
const HEAP_ROW_BYTES = 16

/** Names with a deadline each, found by name or soonest first: the fields of a hash, or the hashes that have such. */
export class DeadlineIndex {
  /** For each name, its position in the heap. */
  private readonly positions = new Dict<number>()
  private readonly heap: DeadlineHeap = new DeadlineHeap(this)
  bytes = DICT_BYTES + HEAP_BYTES
  /** From a checkpoint until its recording ends: what each changed name had before. */
  private earlier: Map<string, number | undefined> | undefined = undefined

  /** `index` with the name's deadline set or removed. There is an index only while it has a name. */
  static with(
    index: DeadlineIndex | undefined,
    name: string,
    deadline: number | undefined,
  ): DeadlineIndex | undefined {
    if (index?.earlier?.has(name) === false) index.earlier.set(name, index.get(name))
    if (deadline !== undefined) (index ??= new DeadlineIndex()).set(name, deadline)
    else index?.delete(name)
    return index?.heap.size === 0 ? undefined : index
  }

  get soonestName(): string {
    return this.positions.keyAt(this.heap.rowAt(0))
  }

  get soonestDeadline(): number {
    return this.heap.deadlineAt(0)
  }

  get(name: string): number | undefined {
    const position = this.positions.get(name)
    return position === undefined ? undefined : this.heap.deadlineAt(position)
  }

  countBefore(time: number): number {
    return this.heap.countBefore(time)
  }

  checkpoint(undo: UndoLog): void {
    const earlier = (this.earlier = new Map<string, number | undefined>())
    undo.onEnd(() => (this.earlier = undefined))
    undo.onRollBack(() => earlier.forEach((deadline, name) => DeadlineIndex.with(this, name, deadline)))
  }

  clone(): DeadlineIndex {
    const { heap, positions } = this
    const copy = new DeadlineIndex()
    for (let at = 0; at < heap.size; at++) copy.set(positions.keyAt(heap.rowAt(at)), heap.deadlineAt(at))
    return copy
  }

  placed(row: number, position: number): void {
    this.positions.setValueAt(row, position)
  }

  private set(name: string, deadline: number): void {
    const position = this.positions.get(name)
    if (position !== undefined) return this.heap.change(position, deadline)
    this.heap.add(this.positions.append(name, this.heap.size), deadline)
    this.bytes += rowBytes(name)
  }

  private delete(name: string): void {
    const { heap, positions } = this
    const row = positions.indexOf(name)
    if (row < 0) return
    heap.remove(positions.valueAt(row))
    positions.removeAt(row)
    if (row < positions.size) heap.renumber(positions.valueAt(row), row)
    this.bytes -= rowBytes(name)
  }
}

function rowBytes(name: string): number {
  return DICT_ROW_BYTES + HEAP_ROW_BYTES + stringBytes(name)
}
