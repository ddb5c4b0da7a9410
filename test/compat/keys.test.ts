import { expect, test } from 'vitest'
import { anyOrder, describeAgainstRedis } from './rig/index.js'

const FAR = 4_000_000_000
const KEYS = ['k0', 'k1', 'k2', 'k3']
const create = (g) =>
  g.pick(
    ['SET', g.key(), g.string()],
    ['RPUSH', g.key(), 'a', 'b'],
    ['HSET', g.key(), 'f', g.string()],
    ['SADD', g.key(), 1],
  )
const conditions = (g) => g.repeat(0, 2, () => g.pick('NX', 'XX', 'GT', 'LT'))
const index = (g) => g.pick(0, 0, 1, 1, 1, g.integer(-1, 16))
const PATTERN_PARTS = [...'aabb**??[]^-\\c', '[a-b]', '[^a]', '[c-a]']
const pattern = (g) => g.repeat(0, 6, () => g.pick(...PATTERN_PARTS)).join('')

describeAgainstRedis(
  'keys',
  (rig) => {
    test('expiry', () =>
      rig.fuzz({
        inspect: KEYS.map((key) => `PEXPIRETIME ${key}`),
        // Absolute times, so that both servers compare the same deadlines.
        allow: ([name]) => name.endsWith('AT'),
        commands: [
          create,
          (g) => ['EXPIREAT', g.key(), g.pick(FAR + g.int(0, 3), FAR, g.int(-1, 1)), conditions(g)],
          (g) => ['PEXPIREAT', g.key(), FAR * 1000 + g.int(0, 4) * 499, conditions(g)],
          (g) => [
            g.pick('EXPIRE', 'PEXPIRE'),
            g.key(),
            g.pick(0, -5, 'x', '9223372036854775807'),
            conditions(g),
          ],
          (g) => [g.pick('EXPIRE', 'EXPIREAT'), g.key(), g.pick('9223372036854776', '-9223372036854776')],
          (g) => [g.pick('PERSIST', 'EXPIRETIME', 'PEXPIRETIME', 'TTL', 'PTTL', 'EXISTS'), g.key()],
        ],
      }))

    test('moving, copying and removing', () =>
      rig.fuzz({
        inspect: ['DEBUG DIGEST'],
        commands: [
          create,
          create,
          (g) => [g.pick('RENAME', 'RENAMENX'), g.key(), g.key()],
          (g) => ['COPY', g.key(), g.key(), g.shuffle(g.maybe('DB', index(g)), g.maybe('REPLACE'))],
          (g) => ['MOVE', g.key(), index(g)],
          (g) => g.pick(['SELECT', index(g)], ['SWAPDB', index(g), index(g)]),
          (g) => [g.pick('DEL', 'UNLINK', 'EXISTS', 'TOUCH'), g.repeat(1, 3, g.key)],
          (g) => [g.pick('TYPE', 'EXPIRETIME'), g.key()],
          (g) => ({ steps: [['EXPIREAT', g.key(), FAR]] }),
          (g) => ['OBJECT', g.pick('ENCODING', 'FREQ'), g.key()],
          (g) => g.pick('DBSIZE', 'RANDOMKEY', 'KEYS *', g.pick('DBSIZE', 'FLUSHDB ASYNC', 'FLUSHALL SYNC')),
        ],
      }))

    test('glob patterns', () =>
      rig.fuzz({
        setup: (g) =>
          g.repeat(60, 60, () => ['SET', g.repeat(0, 5, () => g.pick(...'aaabbc]-^\\*')).join(''), 1]),
        commands: [(g) => ['KEYS', pattern(g)]],
      }))

    test('SCAN filters and refuses as Redis does', async () => {
      await rig.same('MSET a1 x a2 x b1 x', 'SADD a3 x')
      for (const options of ['MATCH a*', 'TYPE SET', 'TYPE nothing', 'MATCH ?1 TYPE string']) {
        const scan = `SCAN 0 COUNT 100 ${options}`.split(' ')
        const [ours, theirs] = await Promise.all([
          rig.client.engine.call(...scan),
          rig.client.redis.call(...scan),
        ])
        expect([ours[0], ours[1].sort()]).toEqual([theirs[0], theirs[1].sort()])
      }
      await rig.same(
        'SCAN x',
        'SCAN 18446744073709551616',
        'SCAN 0 COUNT 0',
        'SCAN 0 COUNT x',
        'SCAN 0 MATCH',
      )
    })

    test('DEBUG DIGEST is that of Redis for every type', async () => {
      await rig.same(
        'SET s v EX 1000',
        'RPUSH l a b',
        'SADD e a b',
        'ZADD z 0.1 a 2 b',
        'HSET h f v',
        'XADD x 1-2 f v',
      )
      await rig.same(
        'DEBUG DIGEST-VALUE s l e z h x none',
        'DEBUG POPULATE 20 p 12',
        'DEBUG DIGEST',
        anyOrder('KEYS p*'),
      )
    })

    test('OBJECT REFCOUNT of a value that was set', () =>
      rig.same('MSET a 9999 b 10000 c x', ...[...'abcd'].map((key) => `OBJECT REFCOUNT ${key}`)))

    test('the frequency of a key can be read under an LFU policy', async () => {
      await rig.configure({ 'maxmemory-policy': 'allkeys-lfu', 'lfu-log-factor': 0, 'lfu-decay-time': 0 })
      await rig.same(
        'SET k v',
        'OBJECT FREQ k',
        'GET k',
        'GET k',
        'TYPE k',
        'OBJECT FREQ k',
        'OBJECT IDLETIME k',
      )
    })
  },
  { config: { 'enable-debug-command': 'yes' } },
)
