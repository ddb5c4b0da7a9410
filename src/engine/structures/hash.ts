import { DeadlineIndex } from '../keyspace/deadline-index.js'
import type { Structure } from '../keyspace/value.js'
import { stringBytes } from '../keyspace/value.js'
import { hashMaxListpackEntries, hashMaxListpackValue } from '../settings/encodings.js'
import type { Settings } from '../settings/settings.js'
import { Dict, DICT_BYTES, DICT_ROW_BYTES } from './dict.js'
import { ARRAY_BYTES, indexOfKey, SLOT_BYTES, withInserted } from './small-arrays.js'
import { preserved, type UndoLog } from './undo-log.js'

const OBJECT_BYTES = 40

/** Says which deadlines have passed. A field lives through the millisecond of its own. */
interface Expiry {
  readonly expiredBefore: number
}

/**
 * A hash may hold fields that have expired, since a replica must keep them until its primary deletes them. Only the
 * methods with `live` in their name leave those out.
 */
export class HashValue implements Structure {
  /** Fields and values in turn, in the order of insertion, until a threshold is passed. */
  private table: string[] | Dict<string> = []
  private textBytes = 0
  /** Only declared, so that a hash which never had a deadline has no slot for it. */
  declare private deadlines: DeadlineIndex | undefined

  get type(): 'hash' {
    return 'hash'
  }

  get encoding(): string {
    if (!Array.isArray(this.table)) return 'hashtable'
    return this.deadlines ? 'listpackex' : 'listpack'
  }

  get size(): number {
    return Array.isArray(this.table) ? this.table.length / 2 : this.table.size
  }

  get isEmpty(): boolean {
    return this.size === 0
  }

  get bytes(): number {
    const { table } = this
    const tableBytes = Array.isArray(table)
      ? ARRAY_BYTES + table.length * SLOT_BYTES
      : DICT_BYTES + table.size * DICT_ROW_BYTES
    return OBJECT_BYTES + tableBytes + this.textBytes + (this.deadlines?.bytes ?? 0)
  }

  get soonestDeadline(): number | undefined {
    return this.deadlines?.soonestDeadline
  }

  get(field: string): string | undefined {
    const { table } = this
    if (!Array.isArray(table)) return table.get(field)
    const index = indexOfKey(table, field)
    return index < 0 ? undefined : table[index + 1]
  }

  getLive(field: string, expiry: Expiry): string | undefined {
    return this.isLive(field, expiry) ? this.get(field) : undefined
  }

  isLive(field: string, expiry: Expiry): boolean {
    return this.deadlines === undefined || (this.deadlines.get(field) ?? Infinity) >= expiry.expiredBefore
  }

  liveSize(expiry: Expiry): number {
    return this.size - (this.deadlines?.countBefore(expiry.expiredBefore) ?? 0)
  }

  hasExpired(expiry: Expiry): boolean {
    return this.deadlines !== undefined && this.deadlines.soonestDeadline < expiry.expiredBefore
  }

  /** Deletes up to `limit` fields that have expired, and gives them. */
  takeExpired(expiry: Expiry, limit: number): string[] {
    const fields: string[] = []
    while (fields.length < limit && this.hasExpired(expiry)) {
      const field = this.deadlines!.soonestName
      this.delete(field)
      fields.push(field)
    }
    return fields
  }

  deadlineOf(field: string): number | undefined {
    return this.deadlines?.get(field)
  }

  /** The field must be present. */
  setDeadline(field: string, deadline: number | undefined): void {
    if (this.deadlines !== undefined || deadline !== undefined)
      this.deadlines = DeadlineIndex.with(this.deadlines, field, deadline)
  }

  /** Whether the field is new. One that is not keeps its deadline. */
  set(field: string, value: string, settings: Settings): boolean {
    if (!Array.isArray(this.table)) return this.setInDict(this.table, field, value)
    if (Math.max(field.length, value.length) > settings.get(hashMaxListpackValue)) {
      return this.setInDict(this.expand(), field, value)
    }
    const index = indexOfKey(this.table, field)
    if (index < 0) {
      this.table = withInserted(this.table, this.table.length, field, value)
      this.textBytes += stringBytes(field) + stringBytes(value)
    } else {
      this.textBytes += stringBytes(value) - stringBytes(this.table[index + 1]!)
      this.table[index + 1] = value
    }
    if (this.size > settings.get(hashMaxListpackEntries)) this.expand()
    return index < 0
  }

  delete(field: string): boolean {
    const { table } = this
    const value = this.get(field)
    if (value === undefined) return false
    if (Array.isArray(table)) table.splice(indexOfKey(table, field), 2)
    else table.delete(field)
    this.textBytes -= stringBytes(field) + stringBytes(value)
    this.setDeadline(field, undefined)
    return true
  }

  /** Indexes run from 0 to `size - 1`, and hold until the hash changes. */
  fieldAt(index: number): string {
    return Array.isArray(this.table) ? this.table[2 * index]! : this.table.keyAt(index)
  }

  valueAt(index: number): string {
    return Array.isArray(this.table) ? this.table[2 * index + 1]! : this.table.valueAt(index)
  }

  *entries(): Generator<[field: string, value: string]> {
    for (let index = 0; index < this.size; index++) yield [this.fieldAt(index), this.valueAt(index)]
  }

  /** Gives the next cursor. The compact form is visited whole. */
  scan(cursor: number, count: number, visit: (field: string, value: string) => void): number {
    if (!Array.isArray(this.table)) return this.table.scan(cursor, count, visit)
    for (const [field, value] of this.entries()) visit(field, value)
    return 0
  }

  checkpoint(undo: UndoLog): void {
    const { textBytes } = this
    const table = preserved(this.table, undo)
    const deadlines = preserved(this.deadlines, undo)
    undo.onRollBack(() => Object.assign(this, { table, textBytes, deadlines }))
  }

  clone(): HashValue {
    const copy = new HashValue()
    copy.table = Array.isArray(this.table) ? this.table.slice() : this.toDict()
    copy.textBytes = this.textBytes
    if (this.deadlines) copy.deadlines = this.deadlines.clone()
    return copy
  }

  private setInDict(table: Dict<string>, field: string, value: string): boolean {
    const index = table.indexOf(field)
    if (index < 0) {
      table.append(field, value)
      this.textBytes += stringBytes(field) + stringBytes(value)
    } else {
      this.textBytes += stringBytes(value) - stringBytes(table.valueAt(index))
      table.setValueAt(index, value)
    }
    return index < 0
  }

  private expand(): Dict<string> {
    return (this.table = this.toDict())
  }

  private toDict(): Dict<string> {
    const dict = new Dict<string>()
    for (const [field, value] of this.entries()) dict.append(field, value)
    return dict
  }
}
