import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { noSuchKey, syntaxError } from '../../errors.js'
import { INT64_MIN } from '../../numbers/integers.js'
import { OK, ReplyError } from '../../resp/reply.js'
import { ListValue } from '../../structures/list.js'
import { defineSize } from '../collections/common.js'
import { spanOfIndexes } from '../collections/index-range.js'
import { inserts, removes, updates } from '../collections/key-roles.js'
import { readOneOf } from '../collections/popping.js'

/** The position that the next argument names, if the list has it. */
function readIndex(args: Arguments, { size }: ListValue): number | undefined {
  const index = args.integer()
  if (index < -size || index >= size) return undefined
  return index < 0 ? index + size : index
}

interface Search {
  /** Which match is the first to count. Negative to search from the tail. */
  rank: number
  /** How many matches to give; 0 for all. */
  count?: number
  /** How many items to look at; 0 for all. */
  reach: number
}

function readRank(args: Arguments): number {
  const rank = args.int64()
  if (rank === 0n) {
    throw new ReplyError(
      "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list",
    )
  }
  // Redis's negation of this one overflows, and it gives the last match.
  return rank === INT64_MIN ? -1 : Number(rank)
}

function readSearch(args: Arguments): Search {
  const search: Search = { rank: 1, reach: 0 }
  while (!args.done) {
    if (args.accept('RANK')) search.rank = readRank(args)
    else if (args.accept('COUNT')) search.count = args.count("ERR COUNT can't be negative")
    else if (args.accept('MAXLEN')) search.reach = args.count("ERR MAXLEN can't be negative")
    else throw syntaxError()
  }
  return search
}

function positionsOf(list: ListValue, item: string, { rank, count = 1, reach }: Search): number[] {
  const positions: number[] = []
  let toSkip = Math.abs(rank) - 1
  for (let step = 0; step < Math.min(list.size, reach || Infinity); step++) {
    const index = rank > 0 ? step : list.size - 1 - step
    if (list.at(index) !== item || toSkip-- > 0) continue
    if (positions.push(index) === count) break
  }
  return positions
}

export const llen = defineSize('llen', ListValue)

export const lindex = defineCommand({
  name: 'lindex',
  arity: 3,
  flags: ['readonly'],
  keys: firstKey,
  run({ db }, args) {
    const list = db.read(args.key(), ListValue)
    if (list === undefined) return null
    const index = readIndex(args, list)
    return index === undefined ? null : list.at(index)
  },
})

export const lrange = defineCommand({
  name: 'lrange',
  arity: 4,
  flags: ['readonly'],
  keys: firstKey,
  run({ db, memory }, args) {
    const [key, first, last] = [args.key(), args.integer(), args.integer()]
    const list = db.read(key, ListValue)
    if (list === undefined) return []
    const { start, count } = spanOfIndexes(first, last, list.size)
    memory.requireRoomToList(count)
    return list.slice(start, start + count)
  },
})

export const lpos = defineCommand({
  name: 'lpos',
  arity: -3,
  flags: ['readonly'],
  keys: firstKey,
  run({ db }, args) {
    const [key, item, search] = [args.key(), args.string(), readSearch(args)]
    const list = db.read(key, ListValue)
    const positions = list ? positionsOf(list, item, search) : []
    return search.count === undefined ? (positions[0] ?? null) : positions
  },
})

export const lset = defineCommand({
  name: 'lset',
  arity: 4,
  flags: ['write', 'denyoom'],
  keys: updates(firstKey),
  run: ({ db }, args) =>
    db.update(args.key(), ListValue, (list, changed) => {
      const index = readIndex(args, list)
      if (index === undefined) throw new ReplyError('ERR index out of range')
      list.set(index, args.string())
      changed('lset')
      return OK
    }) ?? noSuchKey(),
})

export const linsert = defineCommand({
  name: 'linsert',
  arity: 5,
  flags: ['write', 'denyoom'],
  keys: inserts(firstKey),
  run({ db }, args) {
    const [key, side, pivot, item] = [
      args.key(),
      readOneOf(args, 'BEFORE', 'AFTER'),
      args.string(),
      args.string(),
    ]
    return (
      db.update(key, ListValue, (list, changed) => {
        const [index] = positionsOf(list, pivot, { rank: 1, reach: 0 })
        if (index === undefined) return -1
        list.insert(side === 'AFTER' ? index + 1 : index, item)
        changed('linsert')
        return list.size
      }) ?? 0
    )
  },
})

export const lrem = defineCommand({
  name: 'lrem',
  arity: 4,
  flags: ['write'],
  keys: removes(firstKey),
  run({ db }, args) {
    const [key, count, item] = [args.key(), args.integer(), args.string()]
    return (
      db.update(key, ListValue, (list, changed) => {
        const removed = list.remove(item, count < 0 ? 'RIGHT' : 'LEFT', Math.abs(count) || Infinity)
        if (removed > 0) changed('lrem', removed)
        return removed
      }) ?? 0
    )
  },
})

export const ltrim = defineCommand({
  name: 'ltrim',
  arity: 4,
  flags: ['write'],
  keys: removes(firstKey),
  run({ db }, args) {
    const [key, first, last] = [args.key(), args.integer(), args.integer()]
    db.update(key, ListValue, (list, changed) => {
      const { start, count } = spanOfIndexes(first, last, list.size)
      const removed = list.size - count
      for (let dropped = 0; dropped < start; dropped++) list.pop('LEFT')
      while (list.size > count) list.pop('RIGHT')
      // Also a trim that removes nothing must reach the replicas, whose subscribers hear of it.
      changed('ltrim', removed || 1)
    })
    return OK
  },
})
