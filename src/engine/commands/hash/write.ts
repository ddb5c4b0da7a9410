import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey } from '../../dispatch/keys.js'
import { notFloat, notInteger, wrongArity } from '../../errors.js'
import { addIntegers, parseInteger } from '../../numbers/integers.js'
import { addLongDoubles, parseLongDouble } from '../../numbers/long-double.js'
import { OK, ReplyError } from '../../resp/reply.js'
import { HashValue } from '../../structures/hash.js'
import { defineDeletion } from '../collections/common.js'
import { inserts, updates } from '../collections/key-roles.js'
import { deadlineEffect } from './deadline-effect.js'

/** Gives how many fields are new. */
function setFields({ db, settings }: Context, args: Arguments, name: string): number {
  const key = args.key()
  if (args.remaining % 2 === 1) throw wrongArity(name)
  return db.upsert(key, HashValue, (hash, changed) => {
    const count = args.remaining / 2
    let added = 0
    while (!args.done) {
      const field = args.string()
      if (hash.set(field, args.string(), settings)) added++
      else hash.setDeadline(field, undefined)
    }
    changed('hset', count)
    return added
  })
}

export const hset = defineCommand({
  name: 'hset',
  arity: -4,
  flags: ['write', 'denyoom', 'fast'],
  keys: updates(firstKey),
  run: (context, args) => setFields(context, args, 'hset'),
})

export const hmset = defineCommand({
  name: 'hmset',
  arity: -4,
  flags: ['write', 'denyoom', 'fast'],
  keys: updates(firstKey),
  run(context, args) {
    setFields(context, args, 'hmset')
    return OK
  },
})

export const hsetnx = defineCommand({
  name: 'hsetnx',
  arity: 4,
  flags: ['write', 'denyoom', 'fast'],
  keys: inserts(firstKey),
  run: ({ db, settings }, args) =>
    db.upsert(args.key(), HashValue, (hash, changed) => {
      const field = args.string()
      if (hash.get(field) !== undefined) return 0
      hash.set(field, args.string(), settings)
      changed('hset')
      return 1
    }),
})

export const hincrby = defineCommand({
  name: 'hincrby',
  arity: 4,
  flags: ['write', 'denyoom', 'fast'],
  keys: firstKey,
  run({ db, settings }, args) {
    const key = args.key()
    const field = args.string()
    const increment = args.string()
    if (parseInteger(increment) === undefined) throw notInteger()
    return db.upsert(key, HashValue, (hash, changed) => {
      const current = hash.get(field) ?? '0'
      if (parseInteger(current) === undefined) throw new ReplyError('ERR hash value is not an integer')
      const sum = addIntegers(current, increment)
      hash.set(field, String(sum), settings)
      changed('hincrby')
      return sum
    })
  },
})

export const hincrbyfloat = defineCommand({
  name: 'hincrbyfloat',
  arity: 4,
  flags: ['write', 'denyoom', 'fast'],
  keys: firstKey,
  run({ db, settings, propagate }, args) {
    const key = args.key()
    const field = args.string()
    const text = args.string()
    const increment = parseLongDouble(text)
    if (increment === undefined) throw notFloat()
    if (/^[+-]?inf/i.test(text)) throw new ReplyError('ERR value is NaN or Infinity')
    return db.upsert(key, HashValue, (hash, changed) => {
      const current = parseLongDouble(hash.get(field) ?? '0')
      if (current === undefined) throw new ReplyError('ERR hash value is not a float')
      const sum = addLongDoubles(current, increment)
      if (sum === undefined) throw new ReplyError('ERR increment would produce NaN or Infinity')
      hash.set(field, sum, settings)
      changed('hincrbyfloat')
      // Another machine's long double may round otherwise.
      propagate(['HSET', key, field, sum])
      const deadline = hash.deadlineOf(field)
      if (deadline !== undefined) propagate(deadlineEffect(key, deadline, [field]))
      return sum
    })
  },
})

export const hdel = defineDeletion('hdel', HashValue)
