import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { countedKeys, firstKey } from '../../dispatch/keys.js'
import { syntaxError, wrongType } from '../../errors.js'
import type { Database } from '../../keyspace/database.js'
import { ReplyError } from '../../resp/reply.js'
import { SetValue } from '../../structures/set.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import { precedes } from '../../structures/sorted-set/ranking.js'
import { overwrites, reads } from '../collections/key-roles.js'
import { readOneOf } from '../collections/popping.js'
import type { Entry, Operation } from './combine.js'
import { AGGREGATES, difference, intersection, mostEntries, Operand, union } from './combine.js'
import { listEntries } from './listing.js'

type Option = 'WEIGHTS' | 'AGGREGATE' | 'WITHSCORES' | 'LIMIT'

const SCORING: Option[] = ['WEIGHTS', 'AGGREGATE']

function readOperands(db: Database, args: Arguments, name: string): Operand[] {
  const count = args.integer()
  if (count < 1) throw new ReplyError(`ERR at least 1 input key is needed for '${name}' command`)
  return args.take(count).map((key) => {
    const value = db.lookup(key) ?? new SetValue()
    if (value instanceof SortedSetValue || value instanceof SetValue) return new Operand(value)
    throw wrongType()
  })
}

function readRequest(db: Database, args: Arguments, name: string, allowed: Option[]) {
  const operands = readOperands(db, args, name)
  const request = { operands, aggregate: AGGREGATES.SUM, withScores: false, limit: 0 }
  while (!args.done) {
    switch (readOneOf(args, ...allowed)) {
      case 'WEIGHTS':
        if (args.remaining < operands.length) throw syntaxError()
        for (const operand of operands) operand.weight = args.double('ERR weight value is not a float')
        break
      case 'AGGREGATE':
        request.aggregate = AGGREGATES[readOneOf(args, 'SUM', 'MIN', 'MAX')]
        break
      case 'WITHSCORES':
        request.withScores = true
        break
      case 'LIMIT':
        request.limit = args.count("ERR LIMIT can't be negative")
    }
  }
  return request
}

function combine(
  { memory }: Context,
  operation: Operation,
  { operands, aggregate }: ReturnType<typeof readRequest>,
): Entry[] {
  memory.requireRoomForItems(mostEntries(operation, operands))
  return [...operation(operands, aggregate)]
}

const defineQuery = (name: string, operation: Operation, options: Option[]) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['readonly'],
    keys: countedKeys(1),
    run(context, args) {
      const request = readRequest(context.db, args, name, [...options, 'WITHSCORES'])
      const entries = combine(context, operation, request).sort((a, b) => (precedes(...a, ...b) ? -1 : 1))
      return listEntries(request.withScores, (visit) =>
        entries.forEach(([member, score]) => visit(member, score)),
      )
    },
  })

const defineStore = (name: string, operation: Operation, options: Option[]) =>
  defineCommand({
    name,
    arity: -4,
    flags: ['write', 'denyoom'],
    keys: [overwrites(firstKey), reads(countedKeys(2))],
    run(context, args) {
      const { db, settings } = context
      const destination = args.key()
      const request = readRequest(db, args, name, options)
      const result = SortedSetValue.of(combine(context, operation, request), settings)
      context.memory.requireRoomToStore(result.bytes)
      db.set(destination, result, name)
      return result.size
    },
  })

export const zunion = defineQuery('zunion', union, SCORING)
export const zinter = defineQuery('zinter', intersection, SCORING)
export const zdiff = defineQuery('zdiff', difference, [])
export const zunionstore = defineStore('zunionstore', union, SCORING)
export const zinterstore = defineStore('zinterstore', intersection, SCORING)
export const zdiffstore = defineStore('zdiffstore', difference, [])

export const zintercard = defineCommand({
  name: 'zintercard',
  arity: -3,
  flags: ['readonly'],
  keys: countedKeys(1),
  run({ db }, args) {
    const { operands, aggregate, limit } = readRequest(db, args, 'zintercard', ['LIMIT'])
    const entries = intersection(operands, aggregate)[Symbol.iterator]()
    let count = 0
    while (count < (limit || Infinity) && !entries.next().done) count++
    return count
  },
})
