import type { Charges } from './budget.js'
import { registrationBytes } from './weights.js'
import type { Database } from './database.js'

/** The keys that one client watches. */
export class Watch {
  isTouched = false
  private watched: { db: Database; key: string; existed: boolean }[] = []

  constructor(private readonly account: Charges) {}

  /** Whether EXEC must fail. An expiry counts from its deadline, whenever the entry is removed. */
  get isBroken(): boolean {
    return (
      this.isTouched ||
      this.watched.some(({ db, key, existed }) => existed && (!db.isLive(key) || db.hasExpiredFields(key)))
    )
  }

  add(db: Database, keys: readonly string[]): void {
    try {
      for (const key of keys) this.addKey(db, key)
    } catch (error) {
      // The client may have sent its transaction already, which must not run unguarded.
      this.clear()
      this.isTouched = true
      throw error
    }
  }

  clear(): void {
    for (const { db, key } of this.watched) {
      db.watches.remove(key, this)
      this.account.release(registrationBytes(key))
    }
    this.watched = []
    this.isTouched = false
  }

  private addKey(db: Database, key: string): void {
    if (db.watches.get(key)?.has(this)) return
    this.account.take(registrationBytes(key))
    db.watches.add(key, this)
    this.watched.push({ db, key, existed: db.isLive(key) })
  }
}
