import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { notFloat, notInteger } from '../../errors.js'
import { KEEP_TTL } from '../../keyspace/database.js'
import { addIntegers, INT64_MIN, parseInteger } from '../../numbers/integers.js'
import { addLongDoubles, parseLongDouble } from '../../numbers/long-double.js'
import { ReplyError } from '../../resp/reply.js'
import { textOf } from '../../structures/mutable-string.js'

function asInteger(text: string): string {
  if (parseInteger(text) === undefined) throw notInteger()
  return text
}

function defineCounter(name: string, arity: number, readStep: (args: Arguments) => string) {
  return defineCommand({
    name,
    arity,
    flags: ['write', 'denyoom', 'fast'],
    keys: firstKey,
    run({ db }, args) {
      const key = args.key()
      const step = readStep(args)
      const sum = addIntegers(asInteger(textOf(db.findValue(key) ?? '0')), step)
      db.set(key, String(sum), 'incrby', KEEP_TTL)
      return sum
    },
  })
}

export const incr = defineCounter('incr', 2, () => '1')
export const decr = defineCounter('decr', 2, () => '-1')
export const incrby = defineCounter('incrby', 3, (args) => asInteger(args.string()))
export const decrby = defineCounter('decrby', 3, (args) => {
  const decrement = args.int64()
  if (decrement === INT64_MIN) throw new ReplyError('ERR decrement would overflow')
  return String(-decrement)
})

export const incrbyfloat = defineCommand({
  name: 'incrbyfloat',
  arity: 3,
  flags: ['write', 'denyoom', 'fast'],
  keys: firstKey,
  run({ db, propagateAs }, args) {
    const key = args.key()
    const value = parseLongDouble(textOf(db.findValue(key) ?? '0'))
    const step = parseLongDouble(args.string())
    if (value === undefined || step === undefined) throw notFloat()
    const sum = addLongDoubles(value, step)
    if (sum === undefined) throw new ReplyError('ERR increment would produce NaN or Infinity')
    db.set(key, sum, 'incrbyfloat', KEEP_TTL)
    // Another machine's long double may round differently.
    propagateAs('SET', key, sum, 'KEEPTTL')
    return sum
  },
})
