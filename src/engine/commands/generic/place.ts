import type { Database } from '../../keyspace/database.js'
import type { Value } from '../../keyspace/value.js'

/** Stores a value that comes from elsewhere. To Redis, a key that is replaced whole is a new one. */
export function place(db: Database, key: string, value: Value, deadline: number | undefined): void {
  const existed = db.has(key)
  db.set(key, value, undefined, deadline)
  if (existed) db.notify(key, 'new')
}
