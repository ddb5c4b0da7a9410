import { usesLaterSyntax } from '../../rig/later.js'
import {
  inTransaction,
  isNotScan,
  keyCommands,
  KEYS,
  keysWithCount,
  sampleSize,
  scanOptions,
  timeout,
  wholeScan,
} from './common.js'

const inspect = KEYS.map((key) => ['ZRANGE', key, 0, -1, 'WITHSCORES'])
const limit = (g) => g.maybe('LIMIT', g.integer(-1, 3), g.integer(-1, 4))
const withScores = (g) => g.maybe('WITHSCORES')
const scoreBound = (g) => g.pick('', '', '(') + g.pick(g.float(), g.float(), '-inf', '+inf')
const lexBound = (g) =>
  g.chance(0.3) ? g.pick('-', '+', '-', '+', '', 'a', '+a') : g.pick('[', '(') + g.string()
const multiPop = (g) => [keysWithCount(g), g.pick('MIN', 'MAX'), g.maybe('COUNT', g.integer(0, 4))]

function combination(g) {
  const [count, keys] = keysWithCount(g)
  const weights = g.maybe(
    'WEIGHTS',
    keys.map(() => g.float()),
  )
  return [count, keys, g.shuffle(weights, g.maybe('AGGREGATE', g.pick('SUM', 'MIN', 'MAX')))]
}

const rangeOrStore = (g) => (g.chance(0.7) ? ['ZRANGE', g.key()] : ['ZRANGESTORE', g.key(), g.key()])

export const sortedSetSequences = () => ({
  inspect,
  allow: (args) => isNotScan(args) && !usesLaterSyntax(args),
  commands: [
    ...keyCommands,
    (g) => ['ZADD', g.key(), g.repeat(1, 8, () => [g.int(-5, 5), g.string()])],
    (g) => ['ZADD', g.key(), g.repeat(1, 3, () => [g.float(), g.string()])],
    (g) => [
      'ZADD',
      g.key(),
      g.repeat(1, 3, () => g.pick('NX', 'XX', 'GT', 'LT', 'CH', 'INCR')),
      g.repeat(1, 2, () => [g.float(), g.string()]),
    ],
    (g) => ['ZINCRBY', g.key(), g.float(), g.string()],
    (g) => [g.pick('ZREM', 'ZMSCORE'), g.key(), g.repeat(1, 4, g.string)],
    (g) => g.pick([g.pick('ZSCORE', 'ZRANK', 'ZREVRANK'), g.key(), g.string()], ['ZCARD', g.key()]),
    (g) => [
      rangeOrStore(g),
      g.integer(),
      g.integer(),
      g.shuffle(g.maybe('REV'), withScores(g), g.rarely(limit(g))),
    ],
    (g) => [
      'ZREVRANGE',
      g.key(),
      g.integer(),
      g.integer(),
      withScores(g),
      g.rarely(g.pick('REV', 'BYSCORE')),
    ],
    (g) => [
      rangeOrStore(g),
      scoreBound(g),
      scoreBound(g),
      g.shuffle('BYSCORE', g.maybe('REV'), withScores(g), limit(g)),
    ],
    (g) => [
      g.pick('ZRANGEBYSCORE', 'ZREVRANGEBYSCORE'),
      g.key(),
      scoreBound(g),
      scoreBound(g),
      withScores(g),
      limit(g),
    ],
    (g) => [g.pick('ZCOUNT', 'ZREMRANGEBYSCORE'), g.key(), scoreBound(g), scoreBound(g)],
    (g) => ['ZREMRANGEBYRANK', g.key(), g.integer(), g.integer()],
    (g) => [g.pick('ZPOPMIN', 'ZPOPMAX'), g.key(), g.maybe(g.integer(-1, 3))],
    (g) =>
      g.pick(
        ['ZMPOP', multiPop(g)],
        inTransaction(['BZMPOP', timeout(g), multiPop(g)]),
        inTransaction([g.pick('BZPOPMIN', 'BZPOPMAX'), g.repeat(1, 3, g.key), timeout(g)]),
      ),
    (g) => [g.pick('ZUNION', 'ZINTER'), combination(g), 'WITHSCORES'],
    (g) => [g.pick('ZUNIONSTORE', 'ZINTERSTORE'), g.key(), combination(g), g.rarely('WITHSCORES')],
    (g) => [
      g.pick('ZDIFF', ['ZDIFFSTORE', g.key()]),
      keysWithCount(g),
      g.rarely(g.pick('WITHSCORES', ['AGGREGATE', 'MIN'])),
    ],
    (g) => ['ZINTERCARD', keysWithCount(g), g.maybe('LIMIT', g.integer(-1, 3))],
    (g) =>
      g.pick(
        ['SADD', 'k2', g.repeat(1, 5, g.string)],
        ['ZRANDMEMBER', g.key(), g.maybe(sampleSize(g), withScores(g))],
      ),
    (g) => wholeScan(['ZSCAN', g.key(), 0, scanOptions(g)], 2),
  ],
})

/** Ranges of text are specified only where all scores are the same. */
export const lexSequences = () => ({
  inspect,
  allow: ([name]) => !/^zadd$/i.test(name),
  commands: [
    ...keyCommands,
    (g) => ['ZADD', g.key(), g.repeat(1, 10, () => [0, g.string()])],
    (g) => [
      rangeOrStore(g),
      lexBound(g),
      lexBound(g),
      g.shuffle('BYLEX', g.maybe('REV'), g.rarely('WITHSCORES'), limit(g)),
    ],
    (g) => [
      g.pick('ZRANGEBYLEX', 'ZREVRANGEBYLEX'),
      g.key(),
      lexBound(g),
      lexBound(g),
      limit(g),
      g.rarely('WITHSCORES'),
    ],
    (g) => [g.pick('ZLEXCOUNT', 'ZREMRANGEBYLEX'), g.key(), lexBound(g), lexBound(g)],
  ],
})
