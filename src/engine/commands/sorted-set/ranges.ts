import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, keyAt } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import { ReplyError } from '../../resp/reply.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import type { Visit } from '../../structures/sorted-set/ranking.js'
import { overwrites, reads, removes } from '../collections/key-roles.js'
import type { Range, RangeKind } from './bounds.js'
import { parseRange } from './bounds.js'
import { listEntries } from './listing.js'

/** What a command's name has settled. The rest is open to its options. */
interface Form {
  kind?: RangeKind
  descending?: boolean
  stores?: boolean
}

interface Query {
  range: Range
  descending: boolean
  withScores: boolean
  stores?: boolean
  offset: number
  /** Negative for no limit. */
  limit: number
}

function readQuery(args: Arguments, { kind, descending, stores }: Form): Query {
  const from = args.string()
  const to = args.string()
  let withScores = false
  let offset = 0
  let limit = -1
  while (!args.done) {
    const option = args.keyword()
    if (option === 'WITHSCORES' && !stores) withScores = true
    else if (option === 'LIMIT' && args.remaining >= 2) [offset, limit] = [args.integer(), args.integer()]
    else if (option === 'REV' && descending === undefined) descending = true
    else if (option === 'BYSCORE' && kind === undefined) kind = 'score'
    else if (option === 'BYLEX' && kind === undefined) kind = 'lex'
    else throw syntaxError()
  }
  kind ??= 'rank'
  descending ??= false
  if (kind === 'rank' && limit !== -1) {
    throw new ReplyError(
      'ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX',
    )
  }
  if (kind === 'lex' && withScores) {
    throw new ReplyError('ERR syntax error, WITHSCORES not supported in combination with BYLEX')
  }
  const range = parseRange(kind, from, to, descending)
  return { range, descending, withScores, stores, offset: kind === 'rank' ? 0 : offset, limit }
}

function runQuery({ db, memory }: Context, key: string, query: Query, visit: Visit): void {
  const zset = db.read(key, SortedSetValue)
  const { range, descending, offset, limit } = query
  if (zset === undefined) return
  const { start, count } = range(zset)
  if (offset < 0 || offset >= count) return
  const rank = descending ? start + count - 1 - offset : start + offset
  const length = Math.min(count - offset, limit < 0 ? Infinity : limit)
  if (query.withScores || query.stores) memory.requireRoomForItems(length)
  else memory.requireRoomToList(length)
  zset.walk(rank, length, descending, visit)
}

const defineRange = (name: string, form: Form) =>
  defineCommand({
    name,
    arity: -4,
    flags: ['readonly'],
    keys: firstKey,
    run(context, args) {
      const key = args.key()
      const query = readQuery(args, form)
      return listEntries(query.withScores, (visit) => runQuery(context, key, query, visit))
    },
  })

const defineCount = (name: string, kind: RangeKind) =>
  defineCommand({
    name,
    arity: 4,
    flags: ['readonly', 'fast'],
    keys: firstKey,
    run({ db }, args) {
      const key = args.key()
      const range = parseRange(kind, args.string(), args.string())
      const zset = db.read(key, SortedSetValue)
      return zset ? range(zset).count : 0
    },
  })

const defineRemoval = (name: string, kind: RangeKind) =>
  defineCommand({
    name,
    arity: 4,
    flags: ['write'],
    keys: removes(firstKey),
    run({ db }, args) {
      const key = args.key()
      const range = parseRange(kind, args.string(), args.string())
      return (
        db.update(key, SortedSetValue, (zset, changed) => {
          const { start, count } = range(zset)
          zset.take(start, count, false)
          if (count > 0) changed(name, count)
          return count
        }) ?? 0
      )
    },
  })

export const zrange = defineRange('zrange', {})
export const zrevrange = defineRange('zrevrange', { kind: 'rank', descending: true })
export const zrangebyscore = defineRange('zrangebyscore', { kind: 'score', descending: false })
export const zrevrangebyscore = defineRange('zrevrangebyscore', { kind: 'score', descending: true })
export const zrangebylex = defineRange('zrangebylex', { kind: 'lex', descending: false })
export const zrevrangebylex = defineRange('zrevrangebylex', { kind: 'lex', descending: true })
export const zcount = defineCount('zcount', 'score')
export const zlexcount = defineCount('zlexcount', 'lex')
export const zremrangebyrank = defineRemoval('zremrangebyrank', 'rank')
export const zremrangebyscore = defineRemoval('zremrangebyscore', 'score')
export const zremrangebylex = defineRemoval('zremrangebylex', 'lex')

export const zrangestore = defineCommand({
  name: 'zrangestore',
  arity: -5,
  flags: ['write', 'denyoom'],
  keys: [overwrites(firstKey), reads(keyAt(2))],
  run(context, args) {
    const { db, settings } = context
    const [destination, source, query] = [args.key(), args.key(), readQuery(args, { stores: true })]
    const result = new SortedSetValue()
    runQuery(context, source, query, (member, score) => result.insert(member, score, settings))
    context.memory.requireRoomToStore(result.bytes)
    db.set(destination, result, 'zrangestore')
    return result.size
  },
})
