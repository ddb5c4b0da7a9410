import type { KeyTable, TableReader } from './key-table.js'
import type { Value } from './value.js'

/** Must be done with a structure when it returns: the structure may change right after. */
export type SnapshotVisitor = (db: number, key: string, value: Value, expiresAt: number | undefined) => void

/**
 * Shows each entry once, as it was when the snapshot began, while writes go on. Node cannot fork, so the tables are
 * walked in slices, and a write to an entry not yet walked shows it first. FLUSHALL and SWAPDB leave tables whole.
 */
export class Snapshot {
  /** The size of each database when the snapshot began. */
  readonly sizes: readonly { keys: number; volatileKeys: number }[]
  private readonly walks: { table: KeyTable; reader: TableReader; rowsLeft: number }[]

  constructor(tables: readonly KeyTable[], visit: SnapshotVisitor) {
    this.sizes = tables.map((table) => ({ keys: table.size, volatileKeys: table.deadlines.size }))
    this.walks = tables.map((table, db) => ({
      table,
      rowsLeft: table.size,
      reader: table.openReader((key, value, expiresAt) => visit(db, key, value, expiresAt)),
    }))
  }

  /** Walks up to `maxEntries` rows, and gives whether the snapshot is complete. */
  step(maxEntries: number): boolean {
    for (let walk = this.walks[0]; walk !== undefined; walk = this.walks[0]) {
      // From the last row down, as entries only ever move down.
      while ((walk.rowsLeft = Math.min(walk.rowsLeft, walk.table.size)) > 0) {
        if (maxEntries-- <= 0) return false
        walk.table.showToReaders(--walk.rowsLeft)
      }
      walk.table.closeReader(walk.reader)
      this.walks.shift()
    }
    return true
  }

  /** The size of the tables that it has yet to walk and that are no longer among `live`. */
  flushedBytes(live: readonly { table: KeyTable }[]): number {
    let bytes = 0
    for (const { table } of this.walks)
      if (table.size > 0 && !live.some((db) => db.table === table)) bytes += table.bytes
    return bytes
  }

  cancel(): void {
    for (const { table, reader } of this.walks.splice(0)) table.closeReader(reader)
  }
}
