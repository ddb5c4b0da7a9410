/** The key that stands for every row of a table. */
export const ALL_ROWS = '*'
/** Each key costs a Redis call. Past this many, ending the whole table is the cheaper way. */
const MOST_KEYS = 10_000

/** The rows that have changed, in bounded memory. */
export class Changes {
  readonly keysByTable = new Map<string, Set<string>>()

  /** A table with no keys counts too: some row of it changed. */
  add(table: string, added: Iterable<string>): this {
    let keys = this.keysByTable.get(table)
    if (keys === undefined) this.keysByTable.set(table, (keys = new Set()))
    for (const key of added) {
      if (keys.has(ALL_ROWS)) break
      if (key !== '') keys.add(key)
      if (key === ALL_ROWS || keys.size > MOST_KEYS) {
        keys.clear()
        keys.add(ALL_ROWS)
      }
    }
    return this
  }

  static allRowsOf(tables: Iterable<string>): Changes {
    const changes = new Changes()
    for (const table of tables) changes.add(table, [ALL_ROWS])
    return changes
  }
}
