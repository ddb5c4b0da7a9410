import { randomBelow } from '../../../base/random.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { map, pairs } from '../../resp/reply.js'
import { HashValue } from '../../structures/hash.js'
import { defineSize } from '../collections/common.js'
import { measures } from '../collections/key-roles.js'
import { drawSample, readSampleSize } from '../collections/sampling.js'
import { scanCollection } from '../collections/scanning.js'

function listHash(hash: HashValue | undefined, parts: { fields?: true; values?: true }): string[] {
  const items: string[] = []
  for (let index = 0; hash && index < hash.size; index++) {
    if (parts.fields) items.push(hash.fieldAt(index))
    if (parts.values) items.push(hash.valueAt(index))
  }
  return items
}

export const hget = defineCommand({
  name: 'hget',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run: ({ db }, args) => db.read(args.key(), HashValue)?.get(args.string()) ?? null,
})

export const hmget = defineCommand({
  name: 'hmget',
  arity: -3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run({ db }, args) {
    const hash = db.read(args.key(), HashValue)
    return args.rest().map((field) => hash?.get(field) ?? null)
  },
})

export const hexists = defineCommand({
  name: 'hexists',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: measures(firstKey),
  run: ({ db }, args) => (db.read(args.key(), HashValue)?.get(args.string()) === undefined ? 0 : 1),
})

export const hstrlen = defineCommand({
  name: 'hstrlen',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: measures(firstKey),
  run: ({ db }, args) => db.read(args.key(), HashValue)?.get(args.string())?.length ?? 0,
})

export const hlen = defineSize('hlen', HashValue)

export const hkeys = defineCommand({
  name: 'hkeys',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run: ({ db }, args) => listHash(db.read(args.key(), HashValue), { fields: true }),
})

export const hvals = defineCommand({
  name: 'hvals',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run: ({ db }, args) => listHash(db.read(args.key(), HashValue), { values: true }),
})

export const hgetall = defineCommand({
  name: 'hgetall',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run: ({ db }, args) => map(listHash(db.read(args.key(), HashValue), { fields: true, values: true })),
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
    if (hash === undefined) return sample ? [] : null
    if (sample === undefined) return hash.fieldAt(randomBelow(random, hash.size))
    const lengthAt = (index: number) =>
      hash.fieldAt(index).length + (sample.paired ? hash.valueAt(index).length : 0)
    const indexes = drawSample(context, hash.size, sample, lengthAt)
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
  run: ({ db }, args) => scanCollection(db, args, HashValue, (value: string) => value),
})
