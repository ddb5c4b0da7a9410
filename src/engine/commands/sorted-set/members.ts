import { randomBelow } from '../../../base/random.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { wrongArity } from '../../errors.js'
import { formatDouble } from '../../numbers/doubles.js'
import { double, NULL_ARRAY } from '../../resp/reply.js'
import { SortedSetValue } from '../../structures/sorted-set.js'
import { defineDeletion, defineSize } from '../collections/common.js'
import { drawSample, readSampleSize } from '../collections/sampling.js'
import { scanCollection } from '../collections/scanning.js'
import { listEntries } from './listing.js'

const scoreReply = (score: number | undefined) => (score === undefined ? null : double(score))

/** ZSCAN shows a score as Redis stores it, and a listpack has whole ones up to 2^62 as integers. */
function storedScore(score: number, zset: SortedSetValue): string {
  const isInteger = zset.encoding === 'listpack' && Number.isInteger(score) && Math.abs(score) <= 2 ** 62
  return isInteger ? String(BigInt(score)) : formatDouble(score)
}

const defineRank = (name: string, descending: boolean) =>
  defineCommand({
    name,
    arity: -3,
    flags: ['readonly', 'fast'],
    keys: firstKey,
    run({ db }, args) {
      const key = args.key()
      const member = args.string()
      if (args.remaining > 1) throw wrongArity(name)
      const withScore = args.accept('WITHSCORE')
      args.end()
      const zset = db.read(key, SortedSetValue)
      const rising = zset?.rankOf(member)
      if (zset === undefined || rising === undefined) return withScore ? NULL_ARRAY : null
      const rank = descending ? zset.size - 1 - rising : rising
      return withScore ? [rank, scoreReply(zset.scoreOf(member))] : rank
    },
  })

export const zrank = defineRank('zrank', false)
export const zrevrank = defineRank('zrevrank', true)

export const zcard = defineSize('zcard', SortedSetValue)

export const zscore = defineCommand({
  name: 'zscore',
  arity: 3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run: ({ db }, args) => scoreReply(db.read(args.key(), SortedSetValue)?.scoreOf(args.string())),
})

export const zmscore = defineCommand({
  name: 'zmscore',
  arity: -3,
  flags: ['readonly', 'fast'],
  keys: firstKey,
  run({ db }, args) {
    const zset = db.read(args.key(), SortedSetValue)
    return args.rest().map((member) => scoreReply(zset?.scoreOf(member)))
  },
})

export const zrem = defineDeletion('zrem', SortedSetValue)

export const zrandmember = defineCommand({
  name: 'zrandmember',
  arity: -2,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run(context, args) {
    const { db, random } = context
    const key = args.key()
    const sample = args.done ? undefined : readSampleSize(args, 'WITHSCORES')
    const zset = db.read(key, SortedSetValue)
    if (zset === undefined) return sample ? [] : null
    if (sample === undefined) return zset.sample(randomBelow(random, zset.size), (member) => member)
    const lengthAt = (index: number) => zset.sample(index, (member) => member.length)
    return listEntries(sample.paired, (visit) => {
      for (const index of drawSample(context, zset.size, sample, lengthAt)) zset.sample(index, visit)
    })
  },
})

export const zscan = defineCommand({
  name: 'zscan',
  arity: -3,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run: (context, args) => scanCollection(context, args, SortedSetValue, storedScore),
})
