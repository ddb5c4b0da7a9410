import type { Engine } from '../engine.js'
import { wrongType } from '../errors.js'
import type { KeyWaiter } from '../session/blocking.js'
import { HashValue } from '../structures/hash.js'
import { MutableString, textOf } from '../structures/mutable-string.js'
import { SetMap } from '../structures/set-map.js'
import { KeyTable } from './key-table.js'
import type { Keyspace } from './keyspace.js'
import { type Structure, type StructureType, type TypeName, typeOf, type Value } from './value.js'
import type { Watch } from './watch.js'

/** As the expiry of `set`: the key keeps the one it has. */
export const KEEP_TTL = Symbol('keep TTL')

/**
 * Reports a change made in place. With no event it only counts as a write, as for XACK;
 * with one it is also announced and, unless `touchesWatch` is false, fails transactions that watch the key.
 * `count` (default: 1) is what it adds to the changes that `save` rules weigh: in Redis, one for each item.
 */
export type Changed = (event?: string, count?: number, touchesWatch?: boolean) => void

const ABSENT = -1
const FIELDS_PER_DISCARD = 1024

function expect<T extends Structure>(value: Value | undefined, Type: StructureType<T>): T | undefined {
  if (value === undefined || value instanceof Type) return value
  throw wrongType()
}

/**
 * One numbered database, and the only way for a command to reach data. Expiry, WATCH, wake-ups, notifications,
 * memory accounting, snapshots and undoing all happen here, so that no command can forget one.
 */
export class Database {
  table: KeyTable
  readonly watches = new SetMap<string, Watch>()
  readonly waiters = new SetMap<string, KeyWaiter>()

  constructor(
    readonly index: number,
    private readonly keyspace: Keyspace,
    private readonly engine: Pick<Engine, 'now' | 'stats' | 'effects' | 'tracking'>,
  ) {
    this.table = new KeyTable(keyspace.undo)
  }

  get size(): number {
    return this.table.size
  }

  get volatileSize(): number {
    return this.table.deadlines.size
  }

  /** A hash's field has expired if its deadline is before this. */
  get expiredBefore(): number {
    return this.keyspace.isReplaying ? -Infinity : this.engine.now
  }

  /** The keys that have not expired. The database must not change meanwhile. */
  *keys(): IterableIterator<string> {
    for (let row = 0; row < this.table.size; row++) if (!this.isExpiredAt(row)) yield this.table.keyAt(row)
  }

  has(key: string): boolean {
    return this.locate(key) !== ABSENT
  }

  /** The value, without counting as a use. */
  peek(key: string): Value | undefined {
    const row = this.locate(key)
    return row === ABSENT ? undefined : this.table.valueAt(row)
  }

  /** The value, for a command that only reports on it, such as TYPE: a hit or a miss, but not a use. */
  inspect(key: string): Value | undefined {
    return this.counted(key, this.peek(key))
  }

  /** The value, for a command that writes: a use, but not a hit or a miss. */
  findValue(key: string): Value | undefined {
    const row = this.locate(key)
    if (row === ABSENT) return undefined
    this.use(row)
    return this.table.valueAt(row)
  }

  /** The value, for a command that reads. */
  lookup(key: string): Value | undefined {
    return this.counted(key, this.findValue(key))
  }

  find<T extends Structure>(key: string, Type: StructureType<T>): T | undefined {
    return expect(this.findValue(key), Type)
  }

  read<T extends Structure>(key: string, Type: StructureType<T>): T | undefined {
    return expect(this.lookup(key), Type)
  }

  readString(key: string): string | undefined {
    const value = this.lookup(key)
    return value === undefined ? undefined : textOf(value)
  }

  expiresAt(key: string): number | undefined {
    const row = this.locate(key)
    return row === ABSENT ? undefined : this.table.deadlineAt(row)
  }

  /** Whether a command that is given this deadline should delete the key instead. */
  isPast(deadline: number): boolean {
    return deadline <= this.engine.now && !this.keyspace.isReplaying && !this.keyspace.isReplica
  }

  /** Stores a value of any type over any other. An empty collection deletes the key instead. */
  set(key: string, value: Value, event?: string, expiry?: number | typeof KEEP_TTL): void {
    if (typeof value !== 'string' && value.isEmpty) return void this.delete(key)
    let row = this.locateToWrite(key)
    if (row === ABSENT) {
      row = this.add(key, value)
    } else {
      this.table.setValueAt(row, value)
      this.use(row)
    }
    if (expiry !== KEEP_TTL) this.setDeadline(row, expiry)
    if (this.table.volatileHashes) this.keyspace.expiry.expectFrom(this.table)
    this.changed(key, typeOf(value), event)
  }

  /** Changes the value in place, if there is one. A collection that ends up empty is deleted. */
  update<T extends Structure, R>(
    key: string,
    Type: StructureType<T>,
    change: (value: T, changed: Changed) => R,
  ): R | undefined {
    const row = this.locateToChange(key)
    return row === ABSENT ? undefined : this.change(key, this.open(row, Type), true, change)
  }

  /** As `update`, but an absent key starts as an empty value, which is kept only if `changed` is called. */
  upsert<T extends Structure, R>(
    key: string,
    Type: StructureType<T>,
    change: (value: T, changed: Changed) => R,
  ): R {
    const row = this.locateToChange(key)
    return this.change(key, row === ABSENT ? new Type() : this.open(row, Type), row !== ABSENT, change)
  }

  delete(key: string, event = 'del', count = 1): boolean {
    const row = this.locateToWrite(key)
    if (row === ABSENT) return false
    this.table.removeAt(row)
    this.changed(key, undefined, event, count)
    return true
  }

  /** Gives whether the key exists. */
  expire(key: string, at: number): boolean {
    const row = this.locateToWrite(key)
    if (row === ABSENT) return false
    this.setDeadline(row, at)
    this.changed(key, undefined, 'expire')
    return true
  }

  /** Gives whether the key had an expiry. */
  persist(key: string): boolean {
    const row = this.locateToWrite(key)
    if (row === ABSENT || this.table.deadlineAt(row) === undefined) return false
    this.setDeadline(row, undefined)
    this.changed(key, undefined, 'persist')
    return true
  }

  /** Announces an event for a change that was already made, for commands with several events in a set order. */
  notify(key: string, event: string): void {
    this.keyspace.notifications.send(this.index, key, event)
  }

  /** Takes whichever of the two the eviction policy tracks. */
  setUsage(key: string, { idleMs, frequency }: { idleMs?: number; frequency?: number }): void {
    const { usage } = this.keyspace
    const row = this.locate(key)
    const given = usage.tracksFrequency ? frequency : idleMs
    if (row === ABSENT || given === undefined) return
    this.table.setUsageAt(row, usage.tracksFrequency ? usage.withFrequency(given) : usage.withIdleMs(given))
  }

  /** Removes an entry on the engine's own account. Logs and replicas never decide that, so they are sent a DEL. */
  discard(row: number, reason: 'expired' | 'evicted'): void {
    const key = this.table.keyAt(row)
    this.table.removeAt(row)
    this.engine.stats.counters[reason === 'expired' ? 'expiredKeys' : 'evictedKeys']++
    this.engine.effects.emit(this.index, ['DEL', key])
    // A watch sees for itself that its key has expired.
    this.announce(key, undefined, reason, reason === 'evicted')
  }

  /** Whether the key is a hash with expired fields, which are this engine's to remove. */
  hasExpiredFields(key: string): boolean {
    return this.keyspace.mayDiscard && (this.table.volatileHashes?.get(key) ?? Infinity) < this.expiredBefore
  }

  /** As `discard`, for a batch of the expired fields of the hash in a row. Gives how many they were. */
  discardFields(row: number): number {
    const key = this.table.keyAt(row)
    this.table.save(row)
    return this.change(key, this.table.valueAt(row) as HashValue, true, (hash, changed) => {
      const fields = hash.takeExpired(this, FIELDS_PER_DISCARD)
      this.engine.effects.emit(this.index, ['HDEL', key, ...fields])
      changed('hexpired', 0)
      return fields.length
    })
  }

  /** Swaps all entries for others, and gives the old ones. */
  replaceTable(table: KeyTable): KeyTable {
    const old = this.table
    const watchedBefore = new Set([...this.watches.keys()].filter((key) => this.isLive(key)))
    this.table = table
    if (this.keyspace.undo.isRecording) this.keyspace.undo.onRollBack(() => (this.table = old))
    if (table.size > 0) this.markUsed()
    for (const key of this.watches.keys())
      if (watchedBefore.has(key) || this.isLive(key)) this.touchWatches(key)
    for (const key of this.waiters.keys()) this.keyspace.readyKeys.push({ db: this, key })
    this.keyspace.expiry.expectFrom(table)
    return old
  }

  /** As `has`, but leaves an expired entry where it is. */
  isLive(key: string): boolean {
    const row = this.table.indexOf(key)
    return row !== ABSENT && !this.isExpiredAt(row)
  }

  private isExpiredAt(row: number): boolean {
    return this.table.isExpiredAt(row, this.engine.now) && !this.keyspace.isReplaying
  }

  private locate(key: string): number {
    const row = this.table.indexOf(key)
    if (row === ABSENT || !this.isExpiredAt(row))
      return this.table.volatileHashes && this.keyspace.mayDiscard ? this.clearExpiredFields(row) : row
    if (this.keyspace.mayDiscard) this.discard(row, 'expired')
    return ABSENT
  }

  // Even a replica, if it is writable, must clear an expired entry out of a write's way.
  private locateToWrite(key: string): number {
    const row = this.table.indexOf(key)
    if (row === ABSENT || !this.isExpiredAt(row))
      return this.table.volatileHashes && this.keyspace.mayDiscard ? this.clearExpiredFields(row) : row
    this.discard(row, 'expired')
    return ABSENT
  }

  // A replica clears expired fields only for a change in place: a hash that is being renamed lies under both keys.
  private locateToChange(key: string): number {
    const row = this.locateToWrite(key)
    return this.table.volatileHashes ? this.clearExpiredFields(row) : row
  }

  /** Gives the row, unless the key went with its last field. */
  private clearExpiredFields(row: number): number {
    const value = row === ABSENT ? undefined : this.table.valueAt(row)
    if (!(value instanceof HashValue)) return row
    while (value.hasExpired(this)) this.discardFields(row)
    return value.isEmpty ? ABSENT : row
  }

  private counted(key: string, value: Value | undefined): Value | undefined {
    if (value !== undefined) {
      this.engine.stats.counters.hits++
    } else {
      this.engine.stats.counters.misses++
      this.keyspace.notifications.send(this.index, key, 'keymiss')
    }
    return value
  }

  private use(row: number): void {
    this.table.setUsageAt(row, this.keyspace.usage.touched(this.table.usageAt(row)))
  }

  private add(key: string, value: Value): number {
    const row = this.table.append(key, value)
    this.markUsed()
    this.table.setUsageAt(row, this.keyspace.usage.initial())
    this.keyspace.notifications.send(this.index, key, 'new')
    return row
  }

  private markUsed(): void {
    if (this.index >= this.keyspace.firstUnused) this.keyspace.firstUnused = this.index + 1
  }

  private setDeadline(row: number, at: number | undefined): void {
    this.table.setDeadlineAt(row, at)
    if (at !== undefined) this.keyspace.expiry.expect(at)
  }

  /** The structure in a row, made ready to be changed. A plain string becomes a mutable one. */
  private open<T extends Structure>(row: number, Type: StructureType<T>): T {
    const stored = this.table.valueAt(row)
    if (typeof stored === 'string' && (Type as StructureType) === MutableString) {
      this.table.setValueAt(row, new MutableString(stored))
    }
    const value = expect(this.table.valueAt(row), Type)!
    this.use(row)
    this.table.save(row)
    return value
  }

  private change<T extends Structure, R>(
    key: string,
    value: T,
    isStored: boolean,
    change: (value: T, changed: Changed) => R,
  ): R {
    let accountedBytes = value.bytes
    try {
      return change(value, (event, count = 1, touchesWatch = event !== undefined) => {
        if (!isStored) {
          this.add(key, value)
          accountedBytes = value.bytes
          isStored = true
        }
        this.changed(key, value.type, event, count, touchesWatch)
      })
    } finally {
      if (isStored) this.table.bytes += value.bytes - accountedBytes
      if (isStored && this.table.trackFields(key, value)) this.keyspace.expiry.expectFrom(this.table)
      if (isStored && value.isEmpty) {
        this.table.removeAt(this.table.indexOf(key))
        this.notify(key, 'del')
      }
    }
  }

  private changed(
    key: string,
    type: TypeName | undefined,
    event?: string,
    count = 1,
    touchesWatch = true,
  ): void {
    this.keyspace.changes += count
    this.announce(key, type, event, touchesWatch)
  }

  private announce(
    key: string,
    type: TypeName | undefined,
    event: string | undefined,
    touchesWatch: boolean,
  ): void {
    if (touchesWatch && this.watches.size > 0) this.touchWatches(key)
    const { tracking } = this.engine
    if (tracking.isActive && (touchesWatch || event === 'expired'))
      tracking.invalidate(key, event !== 'expired' && event !== 'hexpired' && event !== 'evicted')
    if (this.waiters.size > 0 && this.waiters.has(key)) this.keyspace.readyKeys.push({ db: this, key })
    if (event !== undefined) this.keyspace.notifications.send(this.index, key, event, type)
  }

  private touchWatches(key: string): void {
    const { undo } = this.keyspace
    for (const watch of this.watches.get(key) ?? []) {
      if (undo.isRecording && !watch.isTouched) undo.onRollBack(() => (watch.isTouched = false))
      watch.isTouched = true
    }
  }
}
