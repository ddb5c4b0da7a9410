import { inTransaction, keyCommands, KEYS, keysWithCount, timeout } from './common.js'

const end = (g) => (g.chance(0.03) ? 'UP' : g.pick('LEFT', 'RIGHT', 'left'))
const multiPop = (g) => [keysWithCount(g), end(g), g.maybe('COUNT', g.integer(0, 4))]
// What Redis does with the lowest integer here is undefined in C.
const rank = (g) => String(g.integer(-3, 3)).replace('-9223372036854775808', '-9223372036854775807')

/** `isLong`: the lists start with hundreds of items. */
export function listSequences({ isLong = false } = {}) {
  const index = (g) => (isLong && g.chance(0.7) ? g.int(-700, 700) : g.integer())
  return {
    setup: (g) => (isLong ? KEYS.map((key) => ['RPUSH', key, g.repeat(100, 700, g.string)]) : []),
    inspect: KEYS.map((key) => ['LRANGE', key, 0, -1]),
    commands: [
      ...keyCommands,
      (g) => [g.pick('LPUSH', 'RPUSH'), g.key(), g.repeat(1, isLong ? 200 : 8, g.string)],
      (g) => [g.pick('LPUSH', 'RPUSH', 'LPUSHX', 'RPUSHX'), g.key(), g.repeat(1, 3, g.string)],
      (g) => [g.pick('LPOP', 'RPOP'), g.key(), g.maybe(index(g))],
      (g) => g.pick(['LLEN', g.key()], ['LINDEX', g.key(), index(g)]),
      (g) => [g.pick('LRANGE', 'LRANGE', 'LTRIM'), g.key(), index(g), index(g)],
      (g) => ['LSET', g.key(), index(g), g.string()],
      (g) => ['LINSERT', g.key(), g.pick('BEFORE', 'AFTER'), g.string(), g.string()],
      (g) => ['LREM', g.key(), g.integer(-2, 2), g.string()],
      (g) => [
        'LPOS',
        g.key(),
        g.string(),
        g.shuffle(g.maybe('RANK', rank(g)), g.maybe('COUNT', g.integer(-1, 3)), g.maybe('MAXLEN', index(g))),
      ],
      (g) => g.pick(['LMOVE', g.key(), g.key(), end(g), end(g)], ['RPOPLPUSH', g.key(), g.key()]),
      (g) => ['LMPOP', multiPop(g)],
      (g) =>
        inTransaction(
          g.pick(
            [g.pick('BLPOP', 'BRPOP'), g.repeat(1, 3, g.key), timeout(g)],
            ['BLMOVE', g.key(), g.key(), end(g), end(g), timeout(g)],
            ['BRPOPLPUSH', g.key(), g.key(), timeout(g)],
            ['BLMPOP', timeout(g), multiPop(g)],
          ),
        ),
    ],
  }
}
