import type { Engine } from '../engine.js'
import { Libraries } from '../functions/libraries.js'
import { databases } from '../settings/general.js'
import { hashOf } from '../structures/hash-of.js'
import { ActiveExpiry } from './active-expiry.js'
import { Database } from './database.js'
import { KeyTable } from './key-table.js'
import { Notifications } from './notifications.js'
import { Savepoint } from './savepoint.js'
import { Snapshot, type SnapshotVisitor } from './snapshot.js'
import { Usage } from './usage.js'
import type { Value } from './value.js'

/** Data that is being loaded beside the live data. Dropping it changes nothing. */
export interface StagedData {
  /** Gives `false`, and adds nothing, if the key is there already. */
  add(db: number, key: string, value: Value, expiresAt?: number): boolean
  readonly libraries: Libraries
  /** Replaces all databases and libraries at once. */
  commit(): void
}

/** All databases, and what concerns them together. */
export class Keyspace {
  readonly databases: readonly Database[]
  /** They are saved, loaded and weighed with the data, but FLUSHALL leaves them. */
  libraries = new Libraries()
  readonly undo: Savepoint
  readonly usage: Usage
  readonly notifications: Notifications
  readonly expiry: ActiveExpiry
  /** Keys that changed while a client waits for them. */
  readonly readyKeys: { db: Database; key: string }[] = []
  /** How many changes commands have ever made. */
  changes = 0
  /** Set while a command from the log or the primary runs. It must find the keys it found there, so none expires. */
  isReplaying = false
  /** The databases from this index on have never held a key. Few programs use any but the first. */
  firstUnused = 0
  private readonly holdsOnDiscarding = new Set<'replica' | 'loading' | 'pause'>()

  constructor(private readonly engine: Engine) {
    this.undo = new Savepoint(this, engine.effects)
    this.usage = new Usage(engine)
    this.notifications = new Notifications(engine)
    this.expiry = new ActiveExpiry(engine)
    const length = engine.settings.get(databases)
    this.databases = Array.from({ length }, (_, index) => new Database(index, this, engine))
  }

  /** On a replica an expired key reads as absent, but stays until the primary deletes it. */
  get isReplica(): boolean {
    return this.holdsOnDiscarding.has('replica')
  }

  set isReplica(isReplica: boolean) {
    this.holdDiscarding('replica', isReplica)
  }

  /** While data loads, clients are answered LOADING. */
  get isLoading(): boolean {
    return this.holdsOnDiscarding.size > 0 && this.holdsOnDiscarding.has('loading')
  }

  set isLoading(isLoading: boolean) {
    this.holdDiscarding('loading', isLoading)
  }

  /** Whether the engine may expire and evict keys on its own account. */
  get mayDiscard(): boolean {
    return this.holdsOnDiscarding.size === 0
  }

  /** The estimated memory of all entries and libraries. */
  get bytes(): number {
    let { bytes } = this.libraries
    for (let index = 0; index < this.firstUnused; index++) bytes += this.databases[index]!.table.bytes
    return bytes
  }

  holdDiscarding(reason: 'replica' | 'loading' | 'pause', isHeld: boolean): void {
    if (isHeld) this.holdsOnDiscarding.add(reason)
    else if (this.holdsOnDiscarding.delete(reason)) this.expiry.resume()
  }

  flush(databases: readonly Database[]): void {
    for (const db of databases) {
      this.changes += db.size
      if (db.size > 0) db.replaceTable(new KeyTable(this.undo))
    }
    this.engine.tracking.invalidateAll()
  }

  flushAll(): void {
    this.flush(this.databases)
  }

  swap(first: Database, second: Database): void {
    if (first !== second) second.replaceTable(first.replaceTable(second.table))
    if (first !== second) this.engine.tracking.invalidateAll()
    this.changes++
  }

  snapshot(visit: SnapshotVisitor): Snapshot {
    const tables = this.databases.map((db) => db.table)
    return new Snapshot(tables, visit)
  }

  stage(): StagedData {
    const tables = this.databases.map(() => new KeyTable(this.undo))
    const libraries = new Libraries()
    const usage = this.engine.atomically(() => this.usage.initial())
    return {
      add(db, key, value, expiresAt) {
        const table = tables[db]!
        const hash = hashOf(key)
        if (table.indexOf(key, hash) >= 0) return false
        const row = table.append(key, value, hash)
        table.setUsageAt(row, usage)
        table.setDeadlineAt(row, expiresAt)
        return true
      },
      libraries,
      commit: () =>
        this.engine.atomically(() => {
          this.libraries = libraries
          for (const db of this.databases) db.replaceTable(tables[db.index]!)
          this.engine.tracking.invalidateAll()
        }),
    }
  }
}
