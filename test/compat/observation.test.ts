import { expect, test } from 'vitest'
import { Generator } from './rig/generator.js'
import { describeAgainstRedis, normalised } from './rig/index.js'
import { show } from './rig/wire.js'

/** The arguments and the client's name of each entry. */
const slowlog = normalised('SLOWLOG GET -1', (reply) => ({
  ...reply,
  value: reply.value.flatMap(({ value }) => [value[3], value[5]]),
}))
const withoutSource = (reply) => show(reply).replace(/^\+\d+\.\d{6} (\[\d+) (?:(lua)|\S+)\]/, '$1 $2]')

const COMMANDS = [
  // Those that go to replicas in another form.
  (g) => g.pick(['SET', g.key(), 1, 'EX', 100], ['EXPIRE', g.key(), g.pick(0, 100)], ['GETDEL', g.key()]),
  (g) => g.pick(['INCRBYFLOAT', 'float', 1], ['GETSET', g.key(), 1], ['SPOP', 'none', 2]),
  (g) => ['ECHO', g.pick(g.string(), 'x'.repeat(g.int(127, 130)))],
  (g) => ['EXISTS', g.repeat(30, 33, () => g.key())],
  (g) =>
    g.pick('MULTI', 'EXEC', 'EXEC', 'DISCARD', 'NOSUCH', 'GET', ['SELECT', g.int(0, 2)], 'CLIENT SETNAME me'),
  (g) => [
    g.pick('EVAL', 'EVAL_RO'),
    g.pick("redis.call('select', 3) return redis.call('get', 'k')", 'x x'),
    g.int(0, 1),
  ],
  (g) => g.pick(['EVALSHA', 'ab', 0], ['SCRIPT', 'EXISTS', 'ab'], 'CONFIG GET hz', 'ACL WHOAMI'),
  (g) =>
    g.pick('AUTH secret', 'AUTH nobody secret', [
      'HELLO',
      2,
      g.maybe('SETNAME', 'auth'),
      'AUTH',
      'nobody',
      'secret',
    ]),
  (g) => ['ACL', 'SETUSER', 'u', g.maybe('>secret', 'on')],
  (g) => ['CONFIG', 'SET', g.maybe('masterauth', 'masteruser'), 'masteruser', g.pick('masterauth', '')],
  (g, port) => [
    'MIGRATE',
    '127.0.0.1',
    port,
    '',
    0,
    1,
    g.pick(['AUTH', 'keys'], ['AUTH2', 'u', 'p'], []),
    'KEYS',
    'auth',
    'none',
  ],
]

describeAgainstRedis('SLOWLOG, MONITOR and RESET', (rig) => {
  test('generated commands are logged and shown the same', async () => {
    const g = new Generator(rig.protocol)
    const [client, monitor] = [await rig.connect(), await rig.connect()]
    await rig.configure({ 'slowlog-log-slower-than': 0, 'slowlog-max-len': 1000 })
    await rig.same('SLOWLOG RESET')
    await monitor.same('MONITOR')
    await client.same(...g.repeat(300, 300, () => g.pick(...COMMANDS)(g, rig.servers.redis.port)), 'RESET')
    await rig.same(slowlog)
    const [engine, redis] = (await monitor.arrived()).map((lines) => lines.map(withoutSource))
    expect(engine).toEqual(redis)
    expect(redis.length).toBeGreaterThan(100)
  })

  test('a blocked command is logged when it is served, and not when it times out', async () => {
    const waiter = await rig.connect()
    await rig.configure({ 'slowlog-log-slower-than': 0 })
    for (const [blocking, waking] of [
      ['BLPOP list 0', 'RPUSH list a'],
      ['BLMOVE from to LEFT LEFT 0', 'RPUSH from a'],
      ['BZPOPMIN zset 0', 'ZADD zset 1 a'],
      ['XREAD BLOCK 0 STREAMS stream $', 'XADD stream 1-1 a b'],
    ]) {
      await waiter.block(blocking)
      await rig.same('SLOWLOG RESET', waking)
      await waiter.receive()
      expect(await rig.same(slowlog)).toHaveLength(3)
    }
    expect(await rig.same('SLOWLOG RESET', 'BLPOP none 0.001', slowlog)).toHaveLength(1)
  })

  test('a monitor sees its own commands after their replies', async () => {
    const monitor = await rig.connect()
    await monitor.same('MONITOR')
    monitor.send('ECHO a', 'MONITOR', 'GET k', 'MULTI', 'ECHO b', 'EXEC', 'RESET', 'ECHO c')
    const [engine, redis] = (await monitor.arrived()).map((lines) => lines.map(withoutSource))
    expect(engine).toEqual(redis)
  })

  test('RESET undoes every generated state', async () => {
    const g = new Generator(rig.protocol)
    const info = normalised('CLIENT INFO', (reply) => ({
      ...reply,
      value: reply.value.match(/\b(name|flags|db|p?s?sub|multi|user|redir|resp)=\S*/g).join(),
    }))
    const states = [
      ...[
        'SELECT 3',
        'CLIENT SETNAME me',
        'CLIENT NO-EVICT ON',
        'CLIENT TRACKING ON BCAST',
        'AUTH u x',
        'WATCH k',
      ],
      ...['MULTI', 'SUBSCRIBE a', 'PSUBSCRIBE b', 'SSUBSCRIBE c', 'RESET x'],
    ]
    await rig.same('ACL SETUSER u on nopass ~* &* +@all')
    for (let round = 0; round < 20; round++) {
      const client = await rig.connect()
      await client.same(...g.shuffle(...states).slice(0, 4), 'RESET', info, 'CLIENT TRACKINGINFO')
      await rig.same('SET k 1')
      await client.same('MULTI', 'EXEC')
      client.send(['CLIENT', 'REPLY', g.pick('OFF', 'SKIP')], 'RESET', 'ECHO a')
      await client.drain()
    }
    await rig.same('PUBSUB NUMPAT', 'ACL DELUSER u')
  })
})
