import { randomBelow } from '../../../base/random.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, keyAt } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { set as setReply } from '../../resp/reply.js'
import { SetValue } from '../../structures/set.js'
import { defineDeletion, defineSize } from '../collections/common.js'
import { inserts, measures, pops } from '../collections/key-roles.js'
import { drawSample, readSampleSize } from '../collections/sampling.js'
import { scanCollection } from '../collections/scanning.js'

/** Keeps each SREM that stands for a large SPOP well within any reader's limit on arguments. */
const MEMBERS_PER_EFFECT = 1024

function popOne({ db, random, propagateAs }: Context, key: string): string | undefined {
  return db.update(key, SetValue, (set, changed) => {
    const member = set.takeAt(randomBelow(random, set.size))
    changed('spop')
    propagateAs('SREM', key, member)
    return member
  })
}

function popMany({ db, random, propagate }: Context, key: string, count: number): string[] | undefined {
  return db.update(key, SetValue, (set, changed) => {
    if (count === 0) return []
    if (count >= set.size) {
      const members = set.toArray()
      set.clear()
      changed('spop', members.length)
      propagate(['DEL', key])
      return members
    }
    const members = Array.from({ length: count }, () => set.takeAt(randomBelow(random, set.size)))
    changed('spop', count)
    for (let start = 0; start < count; start += MEMBERS_PER_EFFECT) {
      propagate(['SREM', key, ...members.slice(start, start + MEMBERS_PER_EFFECT)])
    }
    return members
  })
}

export const sadd = defineCommand({
  name: 'sadd',
  arity: -3,
  flags: ['write', 'denyoom', 'fast'],
  keys: inserts(firstKey),
  run: ({ db, settings }, args) =>
    db.upsert(args.key(), SetValue, (set, changed) => {
      let added = 0
      while (!args.done) if (set.add(args.string(), settings)) added++
      if (added > 0) changed('sadd', added)
      return added
    }),
})

export const srem = defineDeletion('srem', SetValue)

export const smove = defineCommand({
  name: 'smove',
  arity: 4,
  flags: ['write', 'fast'],
  keys: [pops(firstKey), inserts(keyAt(2))],
  run({ db, settings }, args) {
    const [source, destination, member] = [args.key(), args.key(), args.string()]
    const origin = db.find(source, SetValue)
    if (origin === undefined) return 0
    // Throws for a destination of the wrong type, before the member is taken out.
    db.find(destination, SetValue)
    if (!origin.has(member)) return 0
    if (source === destination) return 1
    db.update(source, SetValue, (set, changed) => {
      set.delete(member)
      changed('srem')
    })
    db.upsert(destination, SetValue, (set, changed) => {
      if (set.add(member, settings)) changed('sadd')
    })
    return 1
  },
})

export const spop = defineCommand({
  name: 'spop',
  arity: -2,
  flags: ['write', 'fast'],
  keys: pops(firstKey),
  tips: ['nondeterministic_output'],
  run(context, args) {
    const key = args.key()
    if (args.done) return popOne(context, key) ?? null
    if (args.remaining > 1) throw syntaxError()
    return setReply(popMany(context, key, args.count()) ?? [])
  },
})

export const scard = defineSize('scard', SetValue)

export const sismember = defineCommand({
  name: 'sismember',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: measures(firstKey),
  run: ({ db }, args) => (db.read(args.key(), SetValue)?.has(args.string()) ? 1 : 0),
})

export const smismember = defineCommand({
  name: 'smismember',
  arity: -3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run({ db }, args) {
    const set = db.read(args.key(), SetValue)
    return args.rest().map((member) => (set?.has(member) ? 1 : 0))
  },
})

export const smembers = defineCommand({
  name: 'smembers',
  arity: 2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output_order'],
  run({ db, memory }, args) {
    const set = db.read(args.key(), SetValue)
    memory.requireRoomToList(set?.size ?? 0)
    return setReply(set?.toArray() ?? [])
  },
})

export const srandmember = defineCommand({
  name: 'srandmember',
  arity: -2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run(context, args) {
    const { db, random } = context
    const key = args.key()
    if (args.remaining > 1) throw syntaxError()
    const sample = args.done ? undefined : readSampleSize(args)
    const set = db.read(key, SetValue)
    if (set === undefined) return sample ? [] : null
    if (sample === undefined) return set.memberAt(randomBelow(random, set.size))
    const indexes = drawSample(context, set.size, sample, (index) => set.memberAt(index).length)
    return indexes.map((index) => set.memberAt(index))
  },
})

export const sscan = defineCommand({
  name: 'sscan',
  arity: -3,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run: (context, args) => scanCollection(context, args, SetValue),
})
