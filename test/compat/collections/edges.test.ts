import { expect, test } from 'vitest'
import { describeAgainstRedis, shapeOnly } from '../rig/index.js'
import { EXTENDED_COMMANDS } from '../rig/later.js'
import { info } from './sequences/stream.js'

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i))

describeAgainstRedis('collections', (rig) => {
  test.for([
    ['hash', 512, (i) => ['HSET', 'k', i, 'v']],
    ['set', 512, (i) => ['SADD', 'k', i]],
    ['sorted set', 128, (i) => ['ZADD', 'k', 0, i]],
  ])('a %s changes its encoding after %i items, and does not change back', async ([, most, add]) => {
    const compact = await rig.same(...times(most, add), 'OBJECT ENCODING k')
    expect(await rig.same(add(most), 'OBJECT ENCODING k')).not.toBe(compact)
    await rig.same(
      ...times(most, (i) => ['HDEL', 'SREM', 'ZREM'].map((name) => [name, 'k', i])).flat(),
      'OBJECT ENCODING k',
    )
  })

  test('a text of more than 64 bytes ends the compact form', async () => {
    for (const text of ['x'.repeat(64), 'x'.repeat(65)]) {
      await rig.same(['HSET', 'a', text, 'v'], ['HSET', 'b', 'f', text], ['ZADD', 'c', 0, text])
      await rig.same('OBJECT ENCODING a', 'OBJECT ENCODING b', 'OBJECT ENCODING c')
    }
  })

  test('a list that turns onto itself keeps its expiry', async () => {
    expect(await rig.same('RPUSH k a', 'EXPIRE k 100', 'RPOPLPUSH k k', 'TTL k')).toBeGreaterThan(0)
  })

  test('a stored result drops the expiry of what it replaces', async () => {
    await rig.same('SADD from 1 2')
    for (const store of ['SUNIONSTORE k from', 'ZUNIONSTORE k 1 from', 'SORT from STORE k']) {
      expect(await rig.same('SET k text EX 100', store, 'TTL k')).toBe(-1)
    }
  })

  test('LPOS takes the lowest integer as a rank', async () => {
    await rig.same('RPUSH k a b a', 'LPOS k a RANK -9223372036854775808')
  })

  test('samples with values refuse a count that would overflow when doubled', async () => {
    await rig.same(
      'HRANDFIELD k -4611686018427387904 WITHVALUES',
      'ZRANDMEMBER k -4611686018427387904 WITHSCORES',
    )
  })

  test('ZSCAN shows scores as they are stored', async () => {
    await rig.same('ZADD k -0 a 1e17 b 4611686018427387904 c 5e18 d 0.1 e -inf f', 'ZSCAN k 0')
  })

  test('SORT refuses a number that is out of range', async () => {
    await rig.same('RPUSH a 1e309', 'SORT a', 'RPUSH b 1e-320', 'SORT b')
  })

  test('SORT gives a script the members of an unsorted set in a fixed order', async () => {
    await rig.same('SADD k d b 10 a 9 c', ['EVAL', `return redis.call('SORT', 'k', 'BY', 'nosort')`, 0])
  })

  test('XADD counts on from a last id that lies in the future', async () => {
    await rig.same(
      shapeOnly('XADD k * a b'),
      'XADD k 99999999999999-18446744073709551614 a b',
      'XADD k * a b',
    )
    await rig.same('XADD k * a b')
  })

  test('a stream is trimmed by the same blocks at the default sizes', async () => {
    const add = (i) => [
      'XADD',
      'k',
      `${1 + i * i}-${i % 200}`,
      i % 7 ? 'name' : 'other',
      i % 3 ? 'x'.repeat(i % 300) : i ** 3,
    ]
    await rig.same(...times(1500, add), ['XADD', 'k', 1e7, 'big', 'x'.repeat(5000)], info('STREAM', 'k'))
    await rig.same(...times(30, (i) => `XTRIM k MAXLEN ~ ${1450 - 50 * i}`))
  })

  test('the commands describe themselves in the same way', async () => {
    const lists = []
    for (const group of ['hash', 'list', 'set', 'sortedset', 'stream']) {
      lists.push(await rig.client.redis.call('COMMAND', 'LIST', 'FILTERBY', 'ACLCAT', group))
    }
    // Some key specifications end in a note, in Redis's own words.
    const withoutNotes = (value) =>
      Array.isArray(value) ? value.slice(value[0] === 'notes' ? 2 : 0).map(withoutNotes) : value
    for (const name of lists.flat().filter((each) => !EXTENDED_COMMANDS.includes(each))) {
      const [engine, redis] = [rig.client.engine, rig.client.redis].map((wire) =>
        wire.call('COMMAND', 'INFO', name),
      )
      expect.soft(withoutNotes(await engine)).toEqual(withoutNotes(await redis))
    }
    await rig.same(
      'COMMAND GETKEYS SORT a BY store LIMIT 0 1 STORE b STORE c',
      'COMMAND GETKEYS XREAD STREAMS a b 0 0',
    )
  })
})
