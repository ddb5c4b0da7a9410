import type { Database } from './database.js'

/** The keys that one client watches. */
export class Watch {
  isTouched = false
  private watched: { db: Database; key: string; existed: boolean }[] = []

  /** Whether EXEC must fail. An expiry counts from its deadline, whenever the entry is removed. */
  get isBroken(): boolean {
    return this.isTouched || this.watched.some(({ db, key, existed }) => existed && !db.isLive(key))
  }

  add(db: Database, key: string): void {
    if (db.watches.get(key)?.has(this)) return
    db.watches.add(key, this)
    this.watched.push({ db, key, existed: db.isLive(key) })
  }

  clear(): void {
    for (const { db, key } of this.watched) db.watches.remove(key, this)
    this.watched = []
    this.isTouched = false
  }
}
