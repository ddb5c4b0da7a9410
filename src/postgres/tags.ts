import { badArgument, requireOptions } from '../base/arguments.js'
import type { KeyLayout } from '../client/keys.js'
import { heartbeatTag } from '../patterns/cache/heartbeat.js'
import { tagKeyOf } from '../patterns/cache/tags.js'
import { ALL_ROWS, type Changes } from './changes.js'
import { suffixOf } from './keys.js'
import { sha256, token } from './names.js'
import type { Source, Table } from './setup.js'

/**
 * Names the tags of one database:
 *
 * - `rows:app.public.products` ends with any write to the table,
 * - `rows:app.public.products:id=7` with a write to those rows, and
 * - `rows:app.public.products:*` with a write whose rows are not known.
 * - A heartbeat stands while a follower has seen every write to that table and column, but for the last `maxLag`.
 */
export class Tags {
  /** A cluster keeps the heartbeats and the followers' state in one slot, and so on one clock. */
  private readonly hashTag: string
  private readonly databaseId: string
  private readonly prefix: string

  constructor(
    private readonly keys: KeyLayout,
    { serverId, databaseName }: Source,
    private readonly maxLagMs: number,
  ) {
    this.databaseId = sha256(`${serverId} ${databaseName}`)
    this.hashTag = `{${this.databaseId.slice(0, 3)}}`
    this.prefix = `rows:${token(databaseName)}.`
  }

  /** A name for something of this database and `maxLag`. It is short, since every hit sends and stores some. */
  nameOf(...parts: unknown[]): string {
    return this.hashTag + sha256(JSON.stringify([this.databaseId, this.maxLagMs, ...parts])).slice(0, 14)
  }

  /** As Redis keys. */
  endedBy({ keysByTable }: Changes): string[] {
    return [...keysByTable].flatMap(([table, keys]) => {
      const anyRow = tagKeyOf(this.keys, this.prefix + table)
      return [anyRow, ...Array.from(keys, (key) => `${anyRow}:${key}`)]
    })
  }

  heartbeatKey(table: Table, column?: string): string {
    return tagKeyOf(this.keys, this.heartbeat(table, column))
  }

  private heartbeat(table: Table, column?: string): string {
    return heartbeatTag(this.nameOf(table.token, column, column && table.kinds[column]))
  }

  /** `rows` for one table. It runs on every read, so all that it can is worked out here. */
  selector(name: string, table: Table): (where: unknown) => string[] {
    const anyRow = this.prefix + table.token
    const allRows = `${anyRow}:${ALL_ROWS}`
    const tableHeartbeat = this.heartbeat(table)
    const what = `the columns of rows(${JSON.stringify(name)})`
    const columns = table.columns.map((column) => ({
      column,
      label: `${name}.${column}`,
      kind: table.kinds[column]!,
      start: `${anyRow}:${token(column)}`,
      heartbeat: this.heartbeat(table, column),
    }))

    return (where) => {
      if (where === undefined) return [tableHeartbeat, anyRow]
      requireOptions(what, where, table.columns)
      let tags: string[] | undefined
      for (const { column, label, kind, start, heartbeat } of columns) {
        if (!Object.hasOwn(where!, column)) continue
        const suffix = suffixOf(label, kind, (where as Record<string, unknown>)[column])
        // A row that matches all the columns matches the first, and its tag ends with every write to that row.
        tags ??= [heartbeat, allRows, start + suffix]
      }
      if (tags === undefined) throw badArgument(what, 'at least one, or left out for the whole table', where)
      return tags
    }
  }
}
