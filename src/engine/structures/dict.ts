import { hashOf } from './hash-of.js'
import { RowImages, type RowOwner } from './row-images.js'
import type { UndoLog } from './undo-log.js'

const PAGE_BITS = 12
const PAGE_ROWS = 1 << PAGE_BITS
const IN_PAGE = PAGE_ROWS - 1
const FIRST_CAPACITY = 4

// The integer columns of a row. HEAD belongs to the bucket with the row's number, not to the entry.
const HEAD = 0
const NEXT = 1
const HASH = 2
/** Where a subclass's own columns begin. They move with their entry. */
export const FIRST_EXTRA_COLUMN = 3
const NONE = -1
const USUAL_LONGEST_CHAIN = 3

/** What an entry costs beyond its key and value: two references and three integers. */
export const DICT_ROW_BYTES = 28
/** What a table costs before that. */
export const DICT_BYTES = 600

/**
 * A hash table of strings, for where a `Map` will not do: that ends at 2^24 entries, stalls while it rehashes,
 * and can neither be sampled nor scanned by a cursor.
 *
 * Entries lie in rows 0 to `size - 1` with no gaps, since a removal moves the last row into the hole. So a random row
 * is a fair sample. Rows lie in pages, and by linear hashing (Litwin, 1980) there is one bucket for each row:
 * an addition splits one bucket and a removal merges one, so no step ever touches the whole table.
 */
export class Dict<V> {
  private count = 0
  private capacity = 0
  /** The least power of two that is at least `size`, less one. */
  private mask = 0
  private readonly columns: number
  private readonly cellPages: Int32Array[] = []
  private readonly pairPages: (string | V | undefined)[][] = []
  /** Present from a checkpoint until its recording ends. */
  images: RowImages<unknown> | undefined = undefined

  constructor(extraColumns = 0) {
    this.columns = FIRST_EXTRA_COLUMN + extraColumns
  }

  get size(): number {
    return this.count
  }

  /** The row of `key`, or -1. It holds until the next removal. */
  indexOf(key: string, hash = hashOf(key)): number {
    if (this.count === 0) return NONE
    let row = this.cell(this.bucketOf(hash), HEAD)
    while (row !== NONE && (this.cell(row, HASH) !== hash || this.keyAt(row) !== key))
      row = this.cell(row, NEXT)
    return row
  }

  keyAt(row: number): string {
    return this.pairPages[row >>> PAGE_BITS]![(row & IN_PAGE) << 1] as string
  }

  valueAt(row: number): V {
    return this.pairPages[row >>> PAGE_BITS]![((row & IN_PAGE) << 1) + 1] as V
  }

  setValueAt(row: number, value: V): void {
    this.images?.keep(row)
    this.pairPages[row >>> PAGE_BITS]![((row & IN_PAGE) << 1) + 1] = value
  }

  has(key: string): boolean {
    return this.indexOf(key) !== NONE
  }

  get(key: string): V | undefined {
    const row = this.indexOf(key)
    return row === NONE ? undefined : this.valueAt(row)
  }

  /** Gives whether the key is new. */
  set(key: string, value: V): boolean {
    const hash = hashOf(key)
    const row = this.indexOf(key, hash)
    if (row === NONE) this.append(key, value, hash)
    else this.setValueAt(row, value)
    return row === NONE
  }

  delete(key: string): boolean {
    const row = this.indexOf(key)
    if (row !== NONE) this.removeAt(row)
    return row !== NONE
  }

  /** Adds a key that is known to be absent, and gives its row. */
  append(key: string, value: V, hash = hashOf(key)): number {
    const row = this.count++
    if (row === this.capacity) this.grow()
    if (row > this.mask) this.mask = 2 * this.mask + 1
    this.setCell(row, HEAD, NONE)
    this.redistribute(row & (this.mask >>> 1))
    this.setPair(row, key, value)
    this.setCell(row, HASH, hash)
    this.link(row)
    return row
  }

  removeAt(row: number): void {
    const last = this.count - 1
    this.images?.keep(row)
    this.images?.keep(last)
    this.redirect(row, this.cell(row, NEXT))
    if (row !== last) {
      this.redirect(last, row)
      for (let column = NEXT; column < this.columns; column++)
        this.setCell(row, column, this.cell(last, column))
      this.setPair(row, this.keyAt(last), this.valueAt(last))
    }
    this.setPair(last, undefined, undefined)
    this.count = last
    if (last - 1 <= this.mask >>> 1) this.mask >>>= 1
    this.redistribute(last)
    // One spare page stays, so that adding and removing at a page's edge allocates nothing.
    if (this.capacity - last >= 2 * PAGE_ROWS) {
      this.cellPages.pop()
      this.pairPages.pop()
      this.capacity -= PAGE_ROWS
    }
  }

  /** Undoes `removeAt`: the entry that is in the row goes to the end. */
  insertAt(row: number, key: string, value: V): void {
    const last = this.append(key, value)
    if (row === last) return
    for (const each of [row, last]) this.redirect(each, this.cell(each, NEXT))
    for (let column = HASH; column < this.columns; column++) {
      const cell = this.cell(row, column)
      this.setCell(row, column, this.cell(last, column))
      this.setCell(last, column, cell)
    }
    this.setPair(last, this.keyAt(row), this.valueAt(row))
    this.setPair(row, key, value)
    for (const each of [row, last]) this.link(each)
  }

  checkpoint(undo: UndoLog): void {
    this.checkpointFor<[string, V]>(undo, {
      entryAt: (row) => [this.keyAt(row), this.valueAt(row)],
      removeAt: (row) => this.removeAt(row),
      restoreAt: (row, [key, value]) => this.insertAt(row, key, value),
    })
  }

  /** As `checkpoint`, where more belongs to an entry than the table holds. */
  checkpointFor<Entry>(undo: UndoLog, owner: RowOwner<Entry>): void {
    const images = (this.images = new RowImages(this, owner))
    undo.onEnd(() => (this.images = undefined))
    undo.onRollBack(() => images.rollBack())
  }

  /**
   * Visits up to `count` entries and gives the next cursor; 0 starts and ends a scan. `visit` must not change the table.
   * The scan runs from the last row to the first and entries only ever move towards the first, so one that is present
   * throughout cannot slip behind the cursor.
   */
  scan(cursor: number, count: number, visit: (key: string, value: V) => void): number {
    const end = cursor === 0 ? this.count : Math.min(cursor, this.count)
    const start = Math.max(0, end - count)
    for (let row = start; row < end; row++) visit(this.keyAt(row), this.valueAt(row))
    return start
  }

  *keys(): IterableIterator<string> {
    for (let row = 0; row < this.count; row++) yield this.keyAt(row)
  }

  *entries(): IterableIterator<[string, V]> {
    for (let row = 0; row < this.count; row++) yield [this.keyAt(row), this.valueAt(row)]
  }

  /**
   * For each key the row that it probably has, or -1. All take each step together, so that the processor waits for
   * their memory at the same time.
   */
  protected likelyRows(keys: readonly string[]): number[] {
    if (this.count === 0) return []
    const hashes = keys.map(hashOf)
    const rows = hashes.map((hash) => this.cell(this.bucketOf(hash), HEAD))
    for (let step = 0; step < USUAL_LONGEST_CHAIN; step++) {
      for (let at = 0; at < rows.length; at++) {
        const row = rows[at]!
        if (row !== NONE && this.cell(row, HASH) !== hashes[at]) rows[at] = this.cell(row, NEXT)
      }
    }
    return rows
  }

  protected cell(row: number, column: number): number {
    return this.cellPages[row >>> PAGE_BITS]![(row & IN_PAGE) * this.columns + column]!
  }

  protected setCell(row: number, column: number, value: number): void {
    this.cellPages[row >>> PAGE_BITS]![(row & IN_PAGE) * this.columns + column] = value
  }

  private setPair(row: number, key: string | undefined, value: V | undefined): void {
    const page = this.pairPages[row >>> PAGE_BITS]!
    page[(row & IN_PAGE) << 1] = key
    page[((row & IN_PAGE) << 1) + 1] = value
  }

  private bucketOf(hash: number): number {
    const bucket = hash & this.mask
    return bucket < this.count ? bucket : bucket & (this.mask >>> 1)
  }

  private link(row: number): void {
    const bucket = this.bucketOf(this.cell(row, HASH))
    this.setCell(row, NEXT, this.cell(bucket, HEAD))
    this.setCell(bucket, HEAD, row)
  }

  /** Moves each entry of a bucket to where it belongs at the present size. */
  private redistribute(bucket: number): void {
    let row = this.cell(bucket, HEAD)
    this.setCell(bucket, HEAD, NONE)
    while (row !== NONE) {
      const next = this.cell(row, NEXT)
      this.link(row)
      row = next
    }
  }

  /** Makes the link that leads to `row` lead to `target`. */
  private redirect(row: number, target: number): void {
    let holder = this.bucketOf(this.cell(row, HASH))
    let column = HEAD
    while (this.cell(holder, column) !== row) {
      holder = this.cell(holder, column)
      column = NEXT
    }
    this.setCell(holder, column, target)
  }

  // The first page starts small and doubles, because most tables are small.
  private grow(): void {
    const page = this.capacity >>> PAGE_BITS
    const rows = page > 0 ? PAGE_ROWS : Math.max(FIRST_CAPACITY, 2 * this.capacity)
    const cells = new Int32Array(rows * this.columns)
    const pairs = new Array<string | V | undefined>(2 * rows).fill(undefined)
    cells.set(this.cellPages[page] ?? [])
    this.pairPages[page]?.forEach((item, index) => (pairs[index] = item))
    this.cellPages[page] = cells
    this.pairPages[page] = pairs
    this.capacity = page * PAGE_ROWS + rows
  }
}
