import { createClient } from 'redis'
import { expect, onTestFinished, test, vi } from 'vitest'
import { createEngine } from '../../src/server/index.js'
import { Generator } from './rig/generator.js'
import { describeAgainstRedis, normalised } from './rig/index.js'
import { encodeCommand, show } from './rig/wire.js'

const key = (g) => g.pick('a', 'a1', 'b', 'b1', 'c')

const READS = [
  (g) => [g.pick('GET', 'EXISTS', 'STRLEN', 'TYPE', 'LLEN', 'TOUCH'), key(g)],
  (g) => ['MGET', key(g), key(g)],
  (g) => [
    g.pick('EVAL', 'EVAL_RO'),
    g.pick("return redis.call('exists', KEYS[1])", 'return 1'),
    2,
    key(g),
    key(g),
  ],
]
const WRITES = [
  (g) => [g.pick('SET', 'SETNX', 'APPEND', 'RPUSH', 'GETSET'), key(g), 1],
  (g) => [g.pick('DEL', 'INCR', 'LPOP', 'PERSIST', 'GETDEL'), key(g)],
  // RENAME invalidates its target first here, so no one reads that.
  (g) => g.pick(['COPY', key(g), key(g)], ['RENAME', key(g), 'a2']),
  (g) => ['MSET', key(g), 1, key(g), 2],
  (g) => ['EXPIRE', key(g), g.pick(0, 1000)],
  (g) => ['EVAL', "return redis.call('set', KEYS[1], 1)", 1, key(g)],
  (g) => ['SELECT', g.int(0, 1)],
]
const read = (g) => g.pick(...READS)(g)
const write = (g) => g.pick(...WRITES)(g)

function tracking(g) {
  const prefixes = g.repeat(0, 2, () => ['PREFIX', g.pick('a', 'a1', 'b', 'c', '')])
  const mode = g.pick([], [], 'OPTIN', 'OPTOUT', ['BCAST', prefixes], ['BCAST', prefixes])
  return [
    'CLIENT',
    'TRACKING',
    'ON',
    mode,
    g.maybe('NOLOOP'),
    g.rarely(g.pick('OPTIN', 'BCAST', 'x', prefixes)),
  ]
}

const pickOut = (command, pattern) =>
  normalised(command, (reply) => ({ ...reply, value: reply.value.match(pattern).join() }))
const figures = pickOut('INFO', /tracking_\w+:\d+/g)

/** Sends the commands in one piece, and gives all that follows as `[engine, redis]`. Broadcasts come a turn later. */
async function exchange(client, ...commands) {
  if (commands.length > 0) client.send(...commands)
  const [first, second] = [await client.arrived(), await client.arrived()]
  return first.map((replies, side) => [...replies, ...second[side]].map(show))
}

async function expectSame(client, ...commands) {
  const [engine, redis] = await exchange(client, ...commands)
  expect(engine, JSON.stringify(commands)).toEqual(redis)
  return redis
}

/** Each server has its own id for the target. */
async function redirect(client, target, ...options) {
  const ids = await Promise.all([target.engine.call('CLIENT', 'ID'), target.redis.call('CLIENT', 'ID')])
  await target.same('SUBSCRIBE __redis__:invalidate')
  for (const [side, wire] of [client.engine, client.redis].entries())
    expect(await wire.call('CLIENT', 'TRACKING', 'ON', 'REDIRECT', ids[side], ...options)).toBe('OK')
  return ids
}

describeAgainstRedis('client tracking', (rig) => {
  test('generated modes, reads and writes give the same messages in the same order', async () => {
    const g = new Generator(rig.protocol)
    const client = await rig.connect()
    const step = () =>
      g.pick(
        () => [read(g), read(g)],
        () => [read(g), write(g), read(g)],
        () => [
          ['CLIENT', 'CACHING', g.pick('YES', 'NO', 'yes', 'x')],
          g.pick(read(g), 'CLIENT GETREDIR'),
          read(g),
        ],
        () => [
          ['CLIENT', 'CACHING', g.pick('YES', 'NO')],
          'MULTI',
          read(g),
          write(g),
          read(g),
          write(g),
          'EXEC',
        ],
        () =>
          g.chance(0.5) ? [g.pick('CLIENT TRACKING OFF', 'PING'), tracking(g)] : ['CLIENT TRACKINGINFO'],
        () => (g.chance(0.2) ? ['MULTI', g.pick('FLUSHALL', 'FLUSHDB'), read(g), 'EXEC'] : [write(g)]),
      )()
    let messages = 0
    for (let round = 0; round < 250; round++) {
      const own = await expectSame(client, ...step())
      await rig.same(write(g), ...(round % 10 === 0 ? [figures] : []))
      messages += [...own, ...(await expectSame(client))].filter((text) => text.includes('invalidate')).length
    }
    expect(messages > 50).toBe(rig.protocol === 3)
  })

  test.each([[[]], [['NOLOOP']], [['OPTOUT']], [['BCAST', 'PREFIX', 'a', 'PREFIX', 'b', 'NOLOOP']]])(
    'generated messages are redirected with %j',
    async (options) => {
      const g = new Generator(options.join() + rig.protocol)
      const [client, target] = [await rig.connect(), await rig.connect()]
      await redirect(client, target, ...options)
      let messages = 0
      for (let round = 0; round < 30; round++) {
        await expectSame(client, read(g), read(g), write(g))
        await rig.same(round % 15 === 14 ? 'FLUSHALL' : write(g))
        await rig.same('PING')
        messages += (await expectSame(target)).length
      }
      expect(messages).toBeGreaterThan(5)
    },
  )

  test('a redirect that breaks', async () => {
    const [client, target] = [await rig.connect(), await rig.connect()]
    const ids = await redirect(client, target)
    await client.same(
      'GET k',
      'CLIENT TRACKING ON REDIRECT 999999',
      'CLIENT TRACKING ON REDIRECT x',
      'CLIENT TRACKING ON REDIRECT',
    )
    await rig.same('CLIENT KILL TYPE pubsub', 'SET k v')
    const heard = await exchange(client, 'CLIENT GETREDIR', 'CLIENT TRACKINGINFO')
    const [engine, redis] = heard.map((texts, side) => texts.join().replaceAll(`:${ids[side]}`, ':id'))
    expect(engine).toBe(redis)
    expect(redis).toContain('broken_redirect')
    await client.same(pickOut('CLIENT INFO', /flags=\w+/), 'RESET', 'CLIENT TRACKINGINFO')
  })

  test('expiry and eviction invalidate', async () => {
    const [client, target] = [await rig.connect(), await rig.connect()]
    await redirect(client, target, 'NOLOOP')
    await client.same('SET gone v', 'SET evicted v', 'MULTI', 'PEXPIRE gone 5', 'MGET gone evicted', 'EXEC')
    expect((await target.receive())[0].at(-1)).toEqual(['gone'])
    await rig.configure({ 'maxmemory-policy': 'allkeys-random', maxmemory: 1 })
    await rig.same('PING')
    expect((await target.receive())[0].at(-1)).toEqual(['evicted'])
  })

  test('`tracking-table-max-keys` invalidates what it drops', async () => {
    const [client, target] = [await rig.connect(), await rig.connect()]
    await redirect(client, target)
    await client.same(['MGET', Array.from({ length: 30 }, (_, i) => `k${i}`)])
    await rig.configure({ 'tracking-table-max-keys': 10 })
    await vi.waitFor(() => rig.same(figures), { interval: 5 })
    expect((await exchange(target)).map((texts) => new Set(texts).size)).toEqual([20, 20])
  })

  test('SWAPDB, and a key that a script reads without declaring it, invalidate too', async () => {
    const [client, target] = [await rig.connect(), await rig.connect()]
    await redirect(client, target)
    await client.same(['EVAL', "return redis.call('get', 'hidden')", 0])
    rig.client.engine.write(encodeCommand(['SET', 'hidden', '1']) + encodeCommand(['SWAPDB', '0', '1']))
    const [first, second] = await target.engine.readMany(2)
    expect([show(first.value.at(-1)), show(second.value.at(-1))]).toEqual([
      '*[$"hidden"]',
      rig.protocol === 2 ? '$-1' : '_',
    ])
  })
})

test("node-redis's client-side cache serves hits itself, and follows writes, expiry and flushes", async () => {
  const engine = await createEngine()
  const { url } = await engine.listen()
  const cached = await createClient({ url, RESP: 3, clientSideCache: { ttl: 0, maxEntries: 0 } }).connect()
  onTestFinished(() => (cached.destroy(), engine.close()))
  const other = engine.client()
  const becomes = (value) =>
    vi.waitFor(async () => expect(await cached.get('k')).toBe(value), { interval: 2 })

  await other.set('k', 'first')
  expect([await cached.get('k'), await cached.get('k'), await cached.get('k')]).toEqual(
    Array(3).fill('first'),
  )
  expect(await other.info('commandstats')).toContain('cmdstat_get:calls=1,')
  await other.set('k', 'second')
  await becomes('second')
  await other.flushall()
  await becomes(null)
  await other.set('k', 'third')
  await becomes('third')
  await other.pexpire('k', 20)
  await becomes(null)
})
