import { randomBelow } from '../../../base/random.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey } from '../../dispatch/keys.js'
import type { Database } from '../../keyspace/database.js'
import { map, pairs } from '../../resp/reply.js'
import { HashValue } from '../../structures/hash.js'
import { measures } from '../collections/key-roles.js'
import { drawSample, readSampleSize } from '../collections/sampling.js'
import { scanCollection } from '../collections/scanning.js'

const readField = (db: Database, key: string, field: string) => db.read(key, HashValue)?.getLive(field, db)

function listHash({ db, memory }: Context, key: string, parts: { fields?: true; values?: true }): string[] {
  const hash = db.read(key, HashValue)
  memory.requireRoomToList((hash?.size ?? 0) * (parts.fields && parts.values ? 2 : 1))
  const hasExpired = hash?.hasExpired(db)
  const items: string[] = []
  for (let index = 0; hash && index < hash.size; index++) {
    if (hasExpired && !hash.isLive(hash.fieldAt(index), db)) continue
    if (parts.fields) items.push(hash.fieldAt(index))
    if (parts.values) items.push(hash.valueAt(index))
  }
  return items
}

/** The indexes of the fields that have not expired, or `undefined` if that is all of them. */
function liveIndexes(db: Database, hash: HashValue): Uint32Array | undefined {
  if (!hash.hasExpired(db)) return undefined
  return new Uint32Array(hash.size)
    .map((_, index) => index)
    .filter((index) => hash.isLive(hash.fieldAt(index), db))
}

export const hget = defineCommand({
  name: 'hget',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run: ({ db }, args) => readField(db, args.key(), args.string()) ?? null,
})

export const hmget = defineCommand({
  name: 'hmget',
  arity: -3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run({ db }, args) {
    const hash = db.read(args.key(), HashValue)
    return args.rest().map((field) => hash?.getLive(field, db) ?? null)
  },
})

export const hexists = defineCommand({
  name: 'hexists',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: measures(firstKey),
  run: ({ db }, args) => (readField(db, args.key(), args.string()) === undefined ? 0 : 1),
})

export const hstrlen = defineCommand({
  name: 'hstrlen',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: measures(firstKey),
  run: ({ db }, args) => readField(db, args.key(), args.string())?.length ?? 0,
})

export const hlen = defineCommand({
  name: 'hlen',
  arity: 2,
  flags: ['readonly', 'fast'],
  keys: measures(firstKey),
  run: ({ db }, args) => db.read(args.key(), HashValue)?.liveSize(db) ?? 0,
})

export const hkeys = defineCommand({
  name: 'hkeys',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run: (context, args) => listHash(context, args.key(), { fields: true }),
})

export const hvals = defineCommand({
  name: 'hvals',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run: (context, args) => listHash(context, args.key(), { values: true }),
})

export const hgetall = defineCommand({
  name: 'hgetall',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run: (context, args) => map(listHash(context, args.key(), { fields: true, values: true })),
})

export const hrandfield = defineCommand({
  name: 'hrandfield',
  arity: -2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run(context, args) {
    const { db, random } = context
    const key = args.key()
    const sample = args.done ? undefined : readSampleSize(args, 'WITHVALUES')
    const hash = db.read(key, HashValue)
    const live = hash && liveIndexes(db, hash)
    if (hash === undefined || live?.length === 0) return sample ? [] : null
    const size = live?.length ?? hash.size
    const indexOf = (drawn: number) => live?.[drawn] ?? drawn
    if (sample === undefined) return hash.fieldAt(indexOf(randomBelow(random, size)))
    const lengthAt = (index: number) =>
      hash.fieldAt(index).length + (sample.paired ? hash.valueAt(index).length : 0)
    const indexes = drawSample(context, size, sample, (drawn) => lengthAt(indexOf(drawn))).map(indexOf)
    if (!sample.paired) return indexes.map((index) => hash.fieldAt(index))
    return pairs(indexes.flatMap((index) => [hash.fieldAt(index), hash.valueAt(index)]))
  },
})

export const hscan = defineCommand({
  name: 'hscan',
  arity: -3,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run: (context, args) =>
    scanCollection(
      context,
      args,
      HashValue,
      (value: string) => value,
      (field, hash) => hash.isLive(field, context.db),
    ),
})
