import { defineCommand } from '../../dispatch/command.js'
import { allKeys, firstKey, flagged, keyRange } from '../../dispatch/keys.js'
import type { Database } from '../../keyspace/database.js'
import { OK } from '../../resp/reply.js'
import { hllSparseMaxBytes } from '../../settings/encodings.js'
import { inserts, reads } from '../collections/key-roles.js'
import { editSketch } from './edit.js'
import { estimate } from './estimate.js'
import { REGISTERS } from './layout.js'
import { Sketch } from './sketch.js'

function unionOf(db: Database, keys: readonly string[]): { ranks: Uint8Array; hasDense: boolean } {
  const union = { ranks: new Uint8Array(REGISTERS), hasDense: false }
  for (const key of keys) {
    const value = db.lookup(key)
    if (value === undefined) continue
    const sketch = Sketch.of(value)
    sketch.ranks(union.ranks)
    union.hasDense ||= sketch.isDense
  }
  return union
}

export const pfadd = defineCommand({
  name: 'pfadd',
  arity: -2,
  flags: ['write', 'denyoom', 'fast'],
  keys: inserts(firstKey),
  run: ({ db, settings }, args) =>
    editSketch(db, args.key(), (sketch, changed, isNew) => {
      const maxSparseSize = settings.get(hllSparseMaxBytes)
      let changes = isNew ? 1 : 0
      while (!args.done) if (sketch.add(args.string(), maxSparseSize)) changes++
      if (changes === 0) return 0
      sketch.cachedCount = undefined
      changed('pfadd', changes)
      return 1
    }),
})

export const pfcount = defineCommand({
  name: 'pfcount',
  arity: -2,
  // The cached count is part of the value, so filling it in is a write.
  flags: ['readonly', 'may_replicate'],
  keys: flagged(allKeys, 'RW', 'access'),
  run({ db, propagate }, args) {
    if (args.remaining > 1) return estimate(unionOf(db, args.rest()).ranks)
    const key = args.key()
    const value = db.lookup(key)
    if (value === undefined) return 0
    return (
      Sketch.of(value).cachedCount ??
      editSketch(db, key, (sketch, changed) => {
        const count = estimate(sketch.ranks())
        sketch.cachedCount = count
        changed(undefined, 1, true)
        propagate(args.argv)
        return count
      })
    )
  },
})

export const pfmerge = defineCommand({
  name: 'pfmerge',
  arity: -2,
  flags: ['write', 'denyoom'],
  keys: [flagged(firstKey, 'RW', 'access', 'insert'), reads(keyRange(2, -1))],
  run({ db, settings }, args) {
    const keys = args.rest()
    const { ranks, hasDense } = unionOf(db, keys)
    return editSketch(db, keys[0]!, (sketch, changed) => {
      const maxSparseSize = settings.get(hllSparseMaxBytes)
      if (hasDense) sketch.makeDense()
      const own = sketch.ranks()
      ranks.forEach((rank, index) => rank > own[index]! && sketch.raise(index, rank, maxSparseSize))
      sketch.cachedCount = undefined
      changed('pfadd')
      return OK
    })
  },
})
