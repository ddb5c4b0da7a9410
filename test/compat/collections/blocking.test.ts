import { expect, test } from 'vitest'
import { seedsOf } from '../rig/fuzz.js'
import { Generator } from '../rig/generator.js'
import { describeAgainstRedis } from '../rig/index.js'

const end = (g) => g.pick('LEFT', 'RIGHT')
const keys = (g) => g.repeat(1, 3, g.key)
const counted = (list) => [list.length, list]
const streams = (list, id) => ['STREAMS', list, list.map(() => id)]

const waitForList = (g) =>
  g.pick(
    [g.pick('BLPOP', 'BRPOP'), keys(g), 0],
    ['BLMOVE', g.key(), g.key(), end(g), end(g), 0],
    ['BRPOPLPUSH', g.key(), g.key(), 0],
    ['BLMPOP', 0, counted(keys(g)), end(g), 'COUNT', g.int(1, 3)],
  )
const waitForSortedSet = (g) =>
  g.pick([g.pick('BZPOPMIN', 'BZPOPMAX'), keys(g), 0], ['BZMPOP', 0, counted(keys(g)), 'MAX', 'COUNT', 2])
const waitForStream = (g) =>
  g.pick(
    ['XREAD', g.maybe('COUNT', 1), 'BLOCK', 0, streams(keys(g), '$')],
    [
      'XREADGROUP',
      'GROUP',
      'g',
      g.pick('a', 'b'),
      g.maybe('COUNT', 1),
      g.rarely('NOACK'),
      'BLOCK',
      0,
      streams(keys(g), '>'),
    ],
  )

const push = (g) => ['RPUSH', g.key(), g.repeat(1, 3, g.string)]
const add = (g) => ['ZADD', g.key(), g.repeat(1, 3, () => [g.int(0, 3), g.string()])]
const append = (g) => ['XADD', g.key(), '1-*', 'field', g.string()]
const disturb = (g) =>
  g.pick(
    ['DEL', g.key()],
    ['RENAME', g.key(), g.key()],
    ['SET', g.key(), 'text'],
    ['XGROUP', 'DESTROY', g.key(), 'g'],
  )

const RUN_ALL = `for _, command in ipairs(cjson.decode(ARGV[1])) do redis.pcall(unpack(command)) end`
const asScript = (commands) => [
  'EVAL',
  RUN_ALL,
  0,
  JSON.stringify(commands.map((each) => each.flat(2).map(String))),
]

const KINDS = {
  lists: { waits: [waitForList], writes: [push] },
  'sorted sets': { waits: [waitForSortedSet], writes: [add] },
  streams: { waits: [waitForStream], writes: [append], hasGroups: true },
  'keys of any type': { waits: [waitForList, waitForSortedSet], writes: [push, add] },
}

describeAgainstRedis('blocked clients', (rig) => {
  async function unblock(client, ids) {
    await rig.client.engine.call('CLIENT', 'UNBLOCK', ids[0])
    await rig.client.redis.call('CLIENT', 'UNBLOCK', ids[1])
    await client.receive()
  }

  test.for(Object.keys(KINDS))('wake in the same order, with the same notifications, on %s', async (kind) => {
    const { waits, writes, hasGroups } = KINDS[kind]
    const listener = await rig.connect()
    await rig.configure({ 'notify-keyspace-events': 'EA' })
    await listener.same('PSUBSCRIBE *')
    const clients = await Promise.all(Array.from({ length: 5 }, () => rig.connect()))
    const ids = await Promise.all(
      clients.map(({ engine, redis }) =>
        Promise.all([engine.call('CLIENT', 'ID'), redis.call('CLIENT', 'ID')]),
      ),
    )

    for (const seed of seedsOf({ seeds: 12 })) {
      const g = new Generator(`${seed}/${rig.protocol}`)
      const groups = hasGroups ? [0, 1, 2, 3].map((i) => `XGROUP CREATE k${i} g 0 MKSTREAM`) : []
      const waiting = clients.map(() => g.pick(...waits)(g))
      const changes = g.repeat(1, 3, () => {
        const commands = g.repeat(1, 4, () => (g.chance(0.2) ? disturb : g.pick(...writes))(g))
        return g.pick(commands, ['MULTI', ...commands, 'EXEC'], [asScript(commands)])
      })
      try {
        await rig.same('FLUSHALL', ...groups)
        for (const [i, client] of clients.entries()) {
          // Both commands arrive in one piece, so the reply to the first shows that the second has run.
          client.send('PING', waiting[i])
          await client.receive()
        }
        await rig.same(...changes.flat())
        for (const [i, client] of clients.entries()) await unblock(client, ids[i])
        await listener.drain()
      } catch (error) {
        error.message += `\nFUZZ_SEED=${seed}\nwaiting: ${JSON.stringify(waiting)}\nchanges: ${JSON.stringify(changes)}`
        throw error
      }
    }
  })

  test('get a null array when their time is up', async () => {
    await rig.same('XGROUP CREATE stream g 0 MKSTREAM')
    await rig.same(
      'BLPOP a 0.001',
      'BRPOPLPUSH a b 0.001',
      'BLMOVE a b LEFT LEFT 0.001',
      'BLMPOP 0.001 1 a LEFT',
      'BZPOPMIN a 0.001',
      'BZMPOP 0.001 1 a MIN',
      'XREAD BLOCK 1 STREAMS a 0',
      'XREADGROUP GROUP g c BLOCK 1 STREAMS stream >',
    )
  })

  test('wake for a value that is stored, copied, moved or swapped in', async () => {
    const client = await rig.connect()
    for (const [wait, ...writes] of [
      ['BLPOP k 0', 'RPUSH other 2 1', 'SORT other STORE k'],
      ['BZPOPMIN k 0', 'ZADD other 1 a', 'ZUNIONSTORE k 1 other'],
      ['BZPOPMAX k 0', 'ZADD other 1 a', 'ZRANGESTORE k other 0 -1'],
      ['XREAD BLOCK 0 STREAMS k 0', 'XADD other 1 a b', 'COPY other k'],
      ['BLPOP k 0', 'SELECT 1', 'RPUSH k a', 'MOVE k 0'],
      ['BLPOP k 0', 'RPUSH k a', 'SWAPDB 0 1'],
    ]) {
      await rig.same('FLUSHALL')
      await client.block(wait)
      await rig.same(...writes)
      await client.receive()
    }
  })

  test.for(['FLUSHALL', 'SWAPDB 0 1', 'PEXPIRE k 1', 'XGROUP DESTROY k g'])(
    'are told when %s takes their group away',
    async (command) => {
      const client = await rig.connect()
      await rig.same('XGROUP CREATE k g 0 MKSTREAM')
      await client.block('XREADGROUP GROUP g c BLOCK 0 STREAMS k >')
      await rig.same(command)
      expect(await client.receive()).toEqual([expect.any(Error)])
    },
  )

  test('get at most 1,000 entries if they gave no count', async () => {
    const client = await rig.connect()
    await client.block('XREAD BLOCK 0 STREAMS k $')
    await rig.same(['EVAL', `for i = 1, 1010 do redis.call('XADD', 'k', i, 'a', 'b') end`, 0])
    await client.receive()
  })

  test('cannot be made by a script', async () => {
    await rig.same(
      ['EVAL', `return redis.pcall('XREAD', 'BLOCK', 0, 'STREAMS', 'k', 0)`, 0],
      ['EVAL', `return redis.pcall('BLPOP', 'k', 0)`, 0],
      ['EVAL', `return redis.call('BLMPOP', 0, 1, 'k', 'LEFT')`, 0],
      ['EVAL', `return redis.call('BZMPOP', 0, 1, 'k', 'MIN')`, 0],
    )
  })
})
