import type { Changed, Database } from '../../keyspace/database.js'
import { MutableString } from '../../structures/mutable-string.js'
import { Sketch } from './sketch.js'

/** Changes the HyperLogLog at `key`, which starts empty if there is none. Only `changed` keeps a change. */
export function editSketch<R>(
  db: Database,
  key: string,
  edit: (sketch: Sketch, changed: Changed, isNew: boolean) => R,
): R {
  // Checked first, since opening a string of another kind would change its encoding.
  const stored = db.peek(key)
  if (typeof stored === 'string') Sketch.of(stored)
  return db.upsert(key, MutableString, (value, changed) => {
    const sketch = stored === undefined ? Sketch.empty() : Sketch.of(value)
    value.willChangeAnywhere()
    const keep: Changed = (...change) => {
      sketch.storeIn(value)
      changed(...change)
    }
    return edit(sketch, keep, stored === undefined)
  })
}
