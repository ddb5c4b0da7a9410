import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { allKeys, firstKey, flagged, keyRange } from '../../dispatch/keys.js'
import { syntaxError, wrongArity } from '../../errors.js'
import { KEEP_TTL } from '../../keyspace/database.js'
import { typeOf } from '../../keyspace/value.js'
import { OK } from '../../resp/reply.js'
import { textOf } from '../../structures/mutable-string.js'
import { applyDeadline, invalidExpiry, parseDeadline, type TimeUnit } from '../deadline.js'

interface Options {
  condition?: 'NX' | 'XX'
  expiry?: TimeUnit | 'KEEPTTL' | 'PERSIST'
  time?: string
  returnsOld?: boolean
}

const isTimeUnit = (word?: string) => word === 'EX' || word === 'PX' || word === 'EXAT' || word === 'PXAT'

/** An option may be repeated, but not mixed with another of its kind. */
function readOptions(args: Arguments, command: 'set' | 'getex'): Options {
  const options: Options = {}
  const isSet = command === 'set'
  while (!args.done) {
    const word = args.keyword()
    if (isSet && word === 'GET') {
      options.returnsOld = true
    } else if (isSet && (word === 'NX' || word === 'XX')) {
      if ((options.condition ??= word) !== word) throw syntaxError()
    } else if (isTimeUnit(word) || (word === 'KEEPTTL' && isSet) || (word === 'PERSIST' && !isSet)) {
      if ((options.expiry ??= word) !== word) throw syntaxError()
      if (isTimeUnit(word)) options.time = args.string()
    } else {
      throw syntaxError()
    }
  }
  return options
}

function deadlineOf({ expiry, time = '' }: Options, now: number, command: string): number | undefined {
  if (!isTimeUnit(expiry)) return undefined
  const deadline = parseDeadline(time, expiry, now, command)
  if (time === '0' || time.startsWith('-')) throw invalidExpiry(command)
  return deadline
}

function setUntil(
  { db, isPropagating, propagateAs }: Context,
  key: string,
  value: string,
  deadline: number,
): void {
  db.set(key, value, 'set', deadline)
  db.notify(key, 'expire')
  if (isPropagating) propagateAs('SET', key, value, 'PXAT', String(deadline))
}

export const get = defineCommand({
  name: 'get',
  arity: 2,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run: ({ db }, args) => db.readString(args.key()) ?? null,
})

export const set = defineCommand({
  name: 'set',
  arity: -3,
  flags: ['write', 'denyoom'],
  keys: flagged(firstKey, 'RW', 'access', 'update', 'variable_flags'),
  run(context, args) {
    const { db } = context
    const key = args.key()
    const value = args.string()
    const options = readOptions(args, 'set')
    const deadline = deadlineOf(options, context.now, 'set')
    const reply = options.returnsOld ? (db.readString(key) ?? null) : OK
    if (
      options.condition !== undefined &&
      (db.findValue(key) !== undefined) !== (options.condition === 'XX')
    ) {
      return options.returnsOld ? reply : null
    }

    if (deadline !== undefined) {
      setUntil(context, key, value, deadline)
    } else {
      db.set(key, value, 'set', options.expiry === 'KEEPTTL' ? KEEP_TTL : undefined)
      if (options.returnsOld)
        context.propagate(args.argv.filter((word, at) => at < 3 || !/^get$/i.test(word)))
    }
    return reply
  },
})

function defineSetWithExpiry(name: string, expiry: TimeUnit) {
  return defineCommand({
    name,
    arity: 4,
    flags: ['write', 'denyoom'],
    keys: flagged(firstKey, 'OW', 'update'),
    run(context, args) {
      const key = args.key()
      const deadline = deadlineOf({ expiry, time: args.string() }, context.now, name)!
      setUntil(context, key, args.string(), deadline)
      return OK
    },
  })
}

export const setex = defineSetWithExpiry('setex', 'EX')
export const psetex = defineSetWithExpiry('psetex', 'PX')

export const setnx = defineCommand({
  name: 'setnx',
  arity: 3,
  flags: ['write', 'denyoom', 'fast'],
  keys: flagged(firstKey, 'OW', 'insert'),
  run({ db }, args) {
    const key = args.key()
    if (db.findValue(key) !== undefined) return 0
    db.set(key, args.string(), 'set')
    return 1
  },
})

export const getset = defineCommand({
  name: 'getset',
  arity: 3,
  flags: ['write', 'denyoom', 'fast'],
  keys: firstKey,
  run({ db, propagateAs }, args) {
    const key = args.key()
    const value = args.string()
    const old = db.readString(key)
    db.set(key, value, 'set')
    propagateAs('SET', key, value)
    return old ?? null
  },
})

export const getdel = defineCommand({
  name: 'getdel',
  arity: 2,
  flags: ['write', 'fast'],
  keys: flagged(firstKey, 'RW', 'access', 'delete'),
  run({ db, propagateAs }, args) {
    const key = args.key()
    const value = db.readString(key)
    if (db.delete(key)) propagateAs('DEL', key)
    return value ?? null
  },
})

export const getex = defineCommand({
  name: 'getex',
  arity: -2,
  flags: ['write', 'fast'],
  keys: firstKey,
  run(context, args) {
    const key = args.key()
    const options = readOptions(args, 'getex')
    const value = context.db.readString(key)
    if (value === undefined) return null
    const deadline = deadlineOf(options, context.now, 'getex')
    if (deadline !== undefined) applyDeadline(context, key, deadline)
    else if (options.expiry === 'PERSIST' && context.db.persist(key)) context.propagateAs('PERSIST', key)
    return value
  },
})

export const mget = defineCommand({
  name: 'mget',
  arity: -2,
  flags: ['readonly', 'fast'],
  keys: allKeys,
  tips: ['request_policy:multi_shard'],
  run({ db, memory }, args) {
    let copiedBytes = 0
    return args.rest().map((key) => {
      const value = db.lookup(key)
      if (value === undefined || typeOf(value) !== 'string') return null
      if (typeof value !== 'string') memory.requireRoom((copiedBytes += value.bytes))
      return textOf(value)
    })
  },
})

export const mset = defineCommand({
  name: 'mset',
  arity: -3,
  flags: ['write', 'denyoom'],
  keys: flagged(keyRange(1, -1, 2), 'OW', 'update'),
  tips: ['request_policy:multi_shard', 'response_policy:all_succeeded'],
  run({ db }, args) {
    if (args.remaining % 2 !== 0) throw wrongArity('mset')
    while (!args.done) db.set(args.key(), args.string(), 'set')
    return OK
  },
})

export const msetnx = defineCommand({
  name: 'msetnx',
  arity: -3,
  flags: ['write', 'denyoom'],
  keys: flagged(keyRange(1, -1, 2), 'OW', 'insert'),
  tips: ['request_policy:multi_shard', 'response_policy:agg_min'],
  run({ db }, args) {
    if (args.remaining % 2 !== 0) throw wrongArity('msetnx')
    if (args.argv.some((key, at) => at % 2 === 1 && db.findValue(key) !== undefined)) return 0
    while (!args.done) db.set(args.key(), args.string(), 'set')
    return 1
  },
})
