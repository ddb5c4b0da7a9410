import { Dict, DICT_ROW_BYTES, FIRST_EXTRA_COLUMN } from '../structures/dict.js'
import { HashValue } from '../structures/hash.js'
import type { RowImages } from '../structures/row-images.js'
import { UndoLog } from '../structures/undo-log.js'
import { DeadlineHeap } from './deadline-heap.js'
import { DeadlineIndex } from './deadline-index.js'
import { bytesOf, stringBytes, type Value } from './value.js'

const HEAP_POSITION = FIRST_EXTRA_COLUMN
const USAGE = FIRST_EXTRA_COLUMN + 1
const SAVED_EPOCH = FIRST_EXTRA_COLUMN + 2
const EXTRA_COLUMNS = 3
const PERSISTENT = -1

const ROW_BYTES = DICT_ROW_BYTES + 4 * EXTRA_COLUMNS
const DEADLINE_BYTES = 16

/** A snapshot in progress, as one table sees it. */
export interface TableReader {
  readonly epoch: number
  visit(key: string, value: Value, expiresAt: number | undefined): void
}

/** Told of each key that comes or goes, to keep an index of them. */
export interface KeyObserver {
  added(key: string): void
  removed(key: string): void
}

interface Entry {
  readonly key: string
  readonly value: Value
  readonly deadline: number | undefined
  readonly usage: number
}

export function entryBytes(key: string, value: Value): number {
  return ROW_BYTES + stringBytes(key) + bytesOf(value)
}

/** The entries of one database. What it knows of a key lies in integer columns, so a key costs no object. */
export class KeyTable extends Dict<Value> {
  readonly deadlines: DeadlineHeap = new DeadlineHeap(this)
  /** The keys of the hashes whose fields have deadlines, each with its soonest. */
  volatileHashes: DeadlineIndex | undefined = undefined
  /** The estimated memory of all entries. */
  bytes = 0
  observer: KeyObserver | undefined = undefined
  /** Kept only so that the compiler cannot drop the reads of `prefetch`. */
  prefetchedSum = 0
  private epoch = 0
  private lastFound = 0
  private readers: TableReader[] = []

  constructor(private readonly undo = new UndoLog()) {
    super(EXTRA_COLUMNS)
  }

  /** A command or a script often looks one key up several times, and comparing it costs less than hashing it. */
  override indexOf(key: string, hash?: number): number {
    if (this.lastFound < this.size && this.keyAt(this.lastFound) === key) return this.lastFound
    const row = super.indexOf(key, hash)
    if (row >= 0) this.lastFound = row
    return row
  }

  /**
   * Brings the entries of these keys into the processor's caches, which JavaScript can do only by reading them. Gives
   * the row that each probably has, or -1.
   */
  prefetch(keys: readonly string[]): number[] {
    const rows = this.likelyRows(keys)
    // A short loop for each step of the way, since the processor overlaps only the reads of nearby instructions.
    const parts: Value[] = []
    for (const row of rows) if (row >= 0) parts.push(this.keyAt(row), this.valueAt(row))
    let sum = 0
    for (const part of parts) if (typeof part === 'string') sum++
    // Learning a string's type has fetched it. Any other value is fetched by asking for its size.
    if (sum < parts.length) for (const part of parts) sum += bytesOf(part)
    this.prefetchedSum = sum
    return rows
  }

  /** Has the next search try this row first. A wrong guess does no harm. */
  expectRow(row = -1): void {
    if (row >= 0) this.lastFound = row
  }

  override append(key: string, value: Value, hash?: number): number {
    if (this.undo.isRecording) this.recordedImages()
    const row = super.append(key, value, hash)
    this.setCell(row, HEAP_POSITION, PERSISTENT)
    this.setCell(row, SAVED_EPOCH, this.epoch)
    this.bytes += entryBytes(key, value)
    this.trackFields(key, value)
    this.observer?.added(key)
    return row
  }

  override setValueAt(row: number, value: Value): void {
    this.save(row)
    this.bytes += bytesOf(value) - bytesOf(this.valueAt(row))
    super.setValueAt(row, value)
    this.trackFields(this.keyAt(row), value)
  }

  override removeAt(row: number): void {
    this.setDeadlineAt(row, undefined)
    this.bytes -= entryBytes(this.keyAt(row), this.valueAt(row))
    this.trackFields(this.keyAt(row), undefined)
    this.observer?.removed(this.keyAt(row))
    super.removeAt(row)
    if (row < this.size) this.movedTo(row)
  }

  /** To be called after any change to what a key holds. Updates `volatileHashes`, and gives whether the key is in it. */
  trackFields(key: string, value: Value | undefined): boolean {
    const deadline = value instanceof HashValue ? value.soonestDeadline : undefined
    if (deadline === undefined && this.volatileHashes === undefined) return false
    this.bytes -= this.volatileHashes?.bytes ?? 0
    this.volatileHashes = DeadlineIndex.with(this.volatileHashes, key, deadline)
    this.bytes += this.volatileHashes?.bytes ?? 0
    return deadline !== undefined
  }

  deadlineAt(row: number): number | undefined {
    const position = this.cell(row, HEAP_POSITION)
    return position === PERSISTENT ? undefined : this.deadlines.deadlineAt(position)
  }

  /** A key lives through the millisecond of its deadline. */
  isExpiredAt(row: number, now: number): boolean {
    const position = this.cell(row, HEAP_POSITION)
    return position !== PERSISTENT && this.deadlines.deadlineAt(position) < now
  }

  setDeadlineAt(row: number, deadline: number | undefined): void {
    this.save(row)
    const position = this.cell(row, HEAP_POSITION)
    if (position === PERSISTENT) {
      if (deadline === undefined) return
      this.deadlines.add(row, deadline)
      this.bytes += DEADLINE_BYTES
    } else if (deadline === undefined) {
      this.deadlines.remove(position)
      this.setCell(row, HEAP_POSITION, PERSISTENT)
      this.bytes -= DEADLINE_BYTES
    } else {
      this.deadlines.change(position, deadline)
    }
  }

  placed(row: number, position: number): void {
    this.setCell(row, HEAP_POSITION, position)
  }

  usageAt(row: number): number {
    return this.cell(row, USAGE)
  }

  setUsageAt(row: number, usage: number): void {
    this.setCell(row, USAGE, usage)
  }

  openReader(visit: TableReader['visit']): TableReader {
    const reader = { epoch: ++this.epoch, visit }
    this.readers = [...this.readers, reader]
    return reader
  }

  closeReader(reader: TableReader): void {
    this.readers = this.readers.filter((other) => other !== reader)
  }

  /** Comes before any change to the entry, for the sake of snapshots and of a script that may be undone. */
  save(row: number): void {
    if (this.undo.isRecording) this.recordedImages().keep(row)
    this.showToReaders(row)
  }

  /** Shows the entry to each snapshot that began since it was last shown or added. */
  showToReaders(row: number): void {
    if (this.readers.length === 0) return
    const savedEpoch = this.cell(row, SAVED_EPOCH)
    this.setCell(row, SAVED_EPOCH, this.epoch)
    for (const reader of this.readers) {
      if (reader.epoch > savedEpoch) reader.visit(this.keyAt(row), this.valueAt(row), this.deadlineAt(row))
    }
  }

  /** What a rollback puts back in the row. A structure undoes its own changes, wherever it is moved meanwhile. */
  entryAt(row: number): Entry {
    const value = this.valueAt(row)
    // A restored entry counts as added, so no snapshot would be shown it later.
    this.showToReaders(row)
    if (typeof value !== 'string') value.checkpoint(this.undo)
    return { key: this.keyAt(row), value, deadline: this.deadlineAt(row), usage: this.usageAt(row) }
  }

  restoreAt(row: number, { key, value, deadline, usage }: Entry): void {
    this.insertAt(row, key, value)
    this.movedTo(this.size - 1)
    this.setDeadlineAt(row, deadline)
    this.setUsageAt(row, usage)
  }

  override checkpoint(undo: UndoLog): void {
    const { bytes } = this
    undo.onRollBack(() => (this.bytes = bytes))
    this.checkpointFor<Entry>(undo, this)
  }

  private recordedImages(): RowImages<unknown> {
    if (this.images === undefined) this.checkpoint(this.undo)
    return this.images!
  }

  private movedTo(row: number): void {
    const position = this.cell(row, HEAP_POSITION)
    if (position !== PERSISTENT) this.deadlines.renumber(position, row)
  }
}
