import { test } from 'vitest'
import { describeAgainstRedis } from '../rig/index.js'
import { hashSequences } from './sequences/hash.js'
import { listSequences } from './sequences/list.js'
import { setSequences } from './sequences/set.js'
import { sortSequences } from './sequences/sort.js'
import { lexSequences, sortedSetSequences } from './sequences/sorted-set.js'
import { streamSequences } from './sequences/stream.js'

const SMALL_SORTED_SETS = { 'zset-max-listpack-entries': 4, 'zset-max-listpack-value': 1 }

const CASES = [
  ['compact hashes', hashSequences({ isCompact: true }), { 'hash-max-listpack-value': 10_000 }],
  ['hashes that outgrow the compact form', hashSequences(), { 'hash-max-ziplist-entries': 5 }],
  ['short lists', listSequences(), {}],
  ['long lists', { ...listSequences({ isLong: true }), seeds: 2 }, {}],
  ['sets of integers', setSequences({ isCompact: true }), {}],
  ['sets of anything', setSequences(), { 'set-max-intset-entries': 12 }],
  ['compact sorted sets', sortedSetSequences(), {}],
  ['sorted sets that outgrow the compact form', sortedSetSequences(), SMALL_SORTED_SETS],
  ['ranges of text in compact sorted sets', lexSequences(), {}],
  ['ranges of text in skip lists', lexSequences(), { 'zset-max-listpack-entries': 0 }],
  ['streams', streamSequences(), {}],
  ['streams in blocks of three entries', streamSequences(), { 'stream-node-max-entries': 3 }],
  ['streams in blocks of few bytes', streamSequences(), { 'stream-node-max-bytes': 100 }],
  // Redis looks the weights up in its hash table's order, so its misses come in no set order.
  ['SORT', { ...sortSequences(), notifications: 'An' }, {}],
]

describeAgainstRedis('seeded sequences give the same replies, notifications and WATCH results', (rig) => {
  test.for(CASES)('on %s', async ([, sequences, settings]) => {
    await rig.configure(settings)
    await rig.fuzz({ seeds: 4, notifications: 'Anm', watch: true, ...sequences })
  })
})
