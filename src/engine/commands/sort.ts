import type { Arguments } from '../dispatch/arguments.js'
import { defineCommand } from '../dispatch/command.js'
import type { Context } from '../dispatch/context.js'
import { firstKey, unknownKeys } from '../dispatch/keys.js'
import { syntaxError, wrongType } from '../errors.js'
import type { Database } from '../keyspace/database.js'
import { parseLeniently } from '../numbers/strtod.js'
import type { Reply } from '../resp/reply.js'
import { replyWeight } from '../resp/weight.js'
import { ReplyError } from '../resp/reply.js'
import { HashValue } from '../structures/hash.js'
import { ListValue } from '../structures/list.js'
import { textOf } from '../structures/mutable-string.js'
import { SetValue } from '../structures/set.js'
import { SortedSetValue } from '../structures/sorted-set.js'
import { overwrites, reads } from './collections/key-roles.js'

interface Options {
  descending?: boolean
  alphabetic?: boolean
  /** A BY pattern without `*` names the same key for every item, so there is nothing to sort by. */
  unsorted?: boolean
  by?: string
  gets: string[]
  offset: number
  /** Negative for no limit. */
  limit: number
  destination?: string
}

type Source = ListValue | SetValue | SortedSetValue

function readOptions(context: Context, args: Arguments, mayStore: boolean): Options {
  const options: Options = { gets: [], offset: 0, limit: -1 }
  let mayReadAnyKey: boolean | undefined
  const requireAnyKey = (option: string) => {
    if (context.isCluster) throw new ReplyError(`ERR ${option} option of SORT denied in Cluster mode.`)
    if (!(mayReadAnyKey ??= context.mayReadAnyKey(args.argv)))
      throw new ReplyError(`ERR ${option} option of SORT denied due to insufficient ACL permissions.`)
  }
  while (!args.done) {
    const option = args.keyword()
    if (option === 'ASC' || option === 'DESC') {
      options.descending = option === 'DESC'
    } else if (option === 'ALPHA') {
      options.alphabetic = true
    } else if (option === 'LIMIT' && args.remaining >= 2) {
      options.offset = Math.max(0, args.integer())
      options.limit = args.integer()
    } else if (option === 'STORE' && mayStore) {
      options.destination = args.key()
    } else if (option === 'BY') {
      options.by = args.string()
      if (options.by.includes('*')) requireAnyKey(option)
      else options.unsorted = true
    } else if (option === 'GET') {
      options.gets.push(args.string())
      requireAnyKey(option)
    } else {
      throw syntaxError()
    }
  }
  return options
}

/** What a pattern gives for an item: `#` the item, `key:*` a string, `key:*->field` a hash's field. */
function lookUp(db: Database, pattern: string, item: string): string | undefined {
  if (pattern === '#') return item
  const star = pattern.indexOf('*')
  if (star < 0) return undefined
  const arrow = pattern.indexOf('->', star)
  const field = arrow < 0 ? '' : pattern.slice(arrow + 2)
  const value = db.lookup(pattern.slice(0, star) + item + pattern.slice(star + 1, field ? arrow : undefined))
  if (field) return value instanceof HashValue ? value.getLive(field, db) : undefined
  return typeof value === 'string' || value?.type === 'string' ? textOf(value) : undefined
}

/** `count` items from `start` on, in the source's own order. */
function itemsOf(source: Source, start = 0, count = source.size, descending = false): string[] {
  const items: string[] = []
  const first = descending ? source.size - 1 - start : start
  if (source instanceof SortedSetValue) {
    source.walk(first, count, descending, (member) => items.push(member))
    return items
  }
  return Array.from({ length: count }, (_, step) =>
    source instanceof SetValue
      ? source.memberAt(start + step)
      : source.at(descending ? first - step : first + step),
  )
}

const compare = <T>(a: T, b: T) => (a < b ? -1 : a > b ? 1 : 0)

function sortItems(db: Database, items: string[], { by, alphabetic, descending }: Options): string[] {
  const sign = descending ? -1 : 1
  const weightOf = (item: string) => (by === undefined ? item : lookUp(db, by, item))
  if (alphabetic) {
    return items
      .map((item) => ({ item, weight: weightOf(item) }))
      .sort(
        (a, b) =>
          sign * (compare(a.weight !== undefined, b.weight !== undefined) || compare(a.weight, b.weight)),
      )
      .map(({ item }) => item)
  }
  const scoreOf = (item: string) => {
    const score = parseLeniently(weightOf(item) ?? '0', { inRange: true })
    if (score === undefined) throw new ReplyError("ERR One or more scores can't be converted into double")
    return score
  }
  return items
    .map((item) => ({ item, score: scoreOf(item) }))
    .sort((a, b) => sign * (compare(a.score, b.score) || compare(a.item, b.item)))
    .map(({ item }) => item)
}

function select({ db, memory, isScript }: Context, source: Source, options: Options): string[] {
  const { offset, limit, unsorted, descending, destination } = options
  const count = Math.max(0, Math.min(source.size - offset, limit < 0 ? Infinity : limit))
  // A replica holds a set in another order, so that order must not decide what is stored.
  const mustRepeat = source instanceof SetValue && (destination !== undefined || isScript)
  const keepsOrder = unsorted && !mustRepeat
  memory.requireRoomForItems(keepsOrder ? count : source.size)
  if (keepsOrder) return itemsOf(source, offset, count, descending)
  const items = itemsOf(source)
  if (mustRepeat && source.encoding !== 'intset') items.sort()
  const order = unsorted ? { ...options, by: undefined, alphabetic: true } : options
  return sortItems(db, items, order).slice(offset, offset + count)
}

function runSort(context: Context, args: Arguments, mayStore: boolean): Reply {
  const { db, memory } = context
  const key = args.key()
  const options = readOptions(context, args, mayStore)
  const source = db.lookup(key) ?? new ListValue()
  if (!(source instanceof ListValue || source instanceof SetValue || source instanceof SortedSetValue))
    throw wrongType()

  const patterns = options.gets.length > 0 ? options.gets : ['#']
  let bytes = 0
  const output = select(context, source, options).flatMap((item) =>
    patterns.map((pattern) => {
      const found = lookUp(db, pattern, item) ?? null
      memory.requireRoom((bytes += replyWeight(found)))
      return found
    }),
  )
  if (options.destination === undefined) return output
  const list = new ListValue()
  for (const item of output) list.push('RIGHT', item ?? '')
  memory.requireRoomToStore(list.bytes)
  db.set(options.destination, list, 'sortstore')
  return output.length
}

const VALUES_OF_OPTION = new Map([
  ['LIMIT', 2],
  ['BY', 1],
  ['GET', 1],
  ['STORE', 1],
])

/** The source, and the last STORE's destination. */
function findKeys(argv: readonly string[]): number[] {
  let positions = [1]
  for (let index = 2; index < argv.length - 1; index++) {
    const option = argv[index]!.toUpperCase()
    if (option === 'STORE') positions = [1, index + 1]
    index += VALUES_OF_OPTION.get(option) ?? 0
  }
  return positions
}

export const sort = defineCommand({
  name: 'sort',
  arity: -2,
  flags: ['write', 'denyoom'],
  categories: ['set', 'sortedset', 'list', 'dangerous'],
  keys: [reads(firstKey), reads(unknownKeys), overwrites(unknownKeys)],
  findKeys,
  run: (context, args) => runSort(context, args, true),
})

export const sortRo = defineCommand({
  name: 'sort_ro',
  arity: -2,
  flags: ['readonly'],
  categories: ['set', 'sortedset', 'list', 'dangerous'],
  keys: [firstKey, unknownKeys],
  findKeys: () => [1],
  run: (context, args) => runSort(context, args, false),
})
