import { describe, expect, test, vi } from 'vitest'
import { Target } from '../../../src/engine/effects.js'
import { bytesOf, encodingOf } from '../../../src/engine/keyspace/value.js'
import { dumpValue } from '../../../src/engine/rdb/payload.js'
import { HashValue } from '../../../src/engine/structures/hash.js'
import { Generator } from '../../compat/rig/generator.js'
import { range, recordEffects, startEngine, useFakeTime } from '../engine/harness.js'
import { startingData, THRESHOLDS, writeCommands } from './random-writes.js'

useFakeTime()

/** Is stopped at once, for memory. */
const STOP = "string.rep('x', 2 ^ 30)"
const STOPPED = { message: expect.stringMatching(/^ERR Script killed/) }

/** A script that calls the commands, whatever they answer, and then runs `ending`. */
function scriptOf(commands, ending) {
  const argvs = commands.map((command) => (typeof command === 'string' ? command.split(' ') : command))
  const body = `
    local at, replies = 1, {}
    while at <= #ARGV do
      replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
      at = at + ARGV[at] + 1
    end
    ${ending}`
  return ['EVAL', body, 0, ...argvs.flatMap((argv) => [argv.length, ...argv])]
}
const stopped = (...commands) => scriptOf(commands, STOP)

/** Gives a function that finishes the snapshot. Its lines are in the order of the rows, and show that of the elements. */
function beginSnapshot({ keyspace, settings }, steps = 0) {
  const lines = []
  const snapshot = keyspace.snapshot((db, key, value, deadline) =>
    lines.push([db, key, deadline, encodingOf(value), bytesOf(value), dumpValue(value, settings)].join(' ')),
  )
  snapshot.step(steps)
  return () => (snapshot.step(Infinity), lines)
}

const stateOf = ({ engine }) => ({
  entries: beginSnapshot(engine)(),
  bytes: engine.memory.used,
  changes: engine.keyspace.changes,
})

test('a stopped script of random writes changes nothing, whichever write commands it calls', () => {
  const [server, twin] = range(2, () => {
    const started = startEngine({ ...THRESHOLDS, 'enable-debug-command': 'yes' })
    // A stopped script does use up random numbers.
    started.engine.random.fraction = () => 0.4
    return started
  })
  const { client, engine } = server
  const commands = writeCommands(server)
  const effects = recordEffects(engine, Target.log | Target.replicas)
  const neverUndone = new Set(commands.map(({ name }) => name))
  const run = engine.dispatcher.call.bind(engine.dispatcher)
  let isStopping = false
  engine.dispatcher.call = (context, command, argv) => {
    const { changes } = engine.keyspace
    const reply = run(context, command, argv)
    if (isStopping && engine.keyspace.changes > changes) neverUndone.delete(command.name)
    return reply
  }

  for (let seed = 0; seed < Number(process.env.FUZZ_SEEDS ?? 16); seed++) {
    const g = new Generator(seed)
    const data = startingData(g)
    for (const each of [server, twin]) each.client.call(...data)
    // Most keys would not outlive many of these.
    const allowed = commands.filter(({ name }) => seed % 4 === 0 || !/^(flush|swapdb)/.test(name))
    const writes = (most) =>
      g.repeat(1, most, () => (g.chance(0.01) ? ['SELECT', g.int(0, 1)] : g.pick(...allowed).make(g)))

    for (let round = 0; round < 3; round++) {
      vi.setSystemTime(Date.now() + 2)
      // The digest is slow, and sees less than `stateOf` does.
      const digestOf = (each) => round === 1 && each.client.call('DEBUG DIGEST')
      const digest = digestOf(server)
      expect(digest, `seed ${seed}`).toBe(digestOf(twin))
      const before = stateOf(server)
      const finishSnapshot = beginSnapshot(engine, g.int(0, 12))
      effects.length = 0
      isStopping = true
      expect(client.call(stopped(...writes(200)))).toMatchObject(STOPPED)
      isStopping = false
      expect(effects, `seed ${seed}`).toEqual([])
      expect(digestOf(server), `seed ${seed}`).toBe(digest)
      expect(stateOf(server), `seed ${seed}`).toEqual(before)

      // What was restored must also go on as if nothing had happened.
      const kept = scriptOf(writes(60), 'return replies')
      expect(client.call(kept), `seed ${seed}`).toEqual(twin.client.call(kept))
      expect(finishSnapshot().sort(), `seed ${seed}`).toEqual(before.entries.toSorted())
    }
    expect(stateOf(server).entries, `seed ${seed}`).toEqual(stateOf(twin).entries)
  }
  expect([...neverUndone], 'random-writes.ts never made these commands write').toEqual([])
})

describe('a stopped script', () => {
  test('publishes and announces nothing, while one that ends does so in order', () => {
    const { client, connect } = startEngine({ 'notify-keyspace-events': 'EA' })
    const listener = connect()
    listener.call('PSUBSCRIBE *', 'SSUBSCRIBE shard')
    const commands = ['PUBLISH news a', 'SET k v', 'SPUBLISH shard b']
    expect(client.call(stopped(...commands))).toMatchObject(STOPPED)
    expect(listener.replies()).toEqual([])
    expect(client.call(scriptOf(commands, 'return replies'))).toEqual([1, 'OK', 1])
    expect(listener.replies().map((message) => message.at(-1))).toEqual(['a', 'k', 'b'])
  })

  test('tells no other node of a cluster', () => {
    const { client, engine } = startEngine()
    engine.mode = 'cluster'
    const onPublish = (engine.pubsub.onPublish = vi.fn())
    client.call(stopped('PUBLISH news a'), scriptOf(['PUBLISH news b'], ''))
    expect(onPublish.mock.calls).toEqual([['news', 'b', false]])
  })

  test('wakes no client, and fails no transaction that would have run', () => {
    const { client, connect } = startEngine()
    const [waiter, reader, watcher, touched] = range(4, connect)
    client.call('XGROUP CREATE stream g $ MKSTREAM')
    waiter.send('BLPOP list 0')
    reader.send('XREADGROUP GROUP g c BLOCK 0 STREAMS stream >')
    watcher.call('WATCH k')
    touched.call('WATCH k other')
    client.call('SET other 1', stopped('RPUSH list a', 'SET k v', 'DEL stream other', 'FLUSHALL'))
    expect([...waiter.replies(), ...reader.replies()]).toEqual([])
    expect(watcher.call('MULTI', 'EXEC')).toEqual([])
    expect(touched.call('MULTI', 'EXEC')).toBe(null)
  })

  test('leaves no key cached and untracked in its client, under NOLOOP', () => {
    const { client } = startEngine()
    client.call('SET k old', 'HELLO 3', 'CLIENT TRACKING ON NOLOOP', 'GET k')
    client.send(stopped('SET k new'))
    expect(client.replies()).toMatchObject([STOPPED, ['invalidate', ['k']]])
  })

  test('leaves the fields that it found expired to active expiry', () => {
    const { client, engine } = startEngine()
    client.call('HSET h f v', 'HPEXPIRE h 10 FIELDS 1 f')
    const effects = recordEffects(engine)
    vi.setSystemTime(Date.now() + 11)
    client.call(stopped('HGET h f', 'SET h text'))
    vi.advanceTimersByTime(1000)
    expect([effects, engine.keyspace.bytes]).toEqual([['HDEL h f'], 0])
  })

  test('leaves the rest of its transaction in place', () => {
    const { client, connect, engine } = startEngine()
    const effects = recordEffects(engine)
    const waiter = connect()
    waiter.send('BLPOP list 0')
    const replies = client.call(
      'MULTI',
      'INCR n',
      'RPUSH list a',
      stopped('INCR n', 'DEL list'),
      'INCR n',
      'EXEC',
    )
    expect(replies).toMatchObject([1, 1, STOPPED, 2])
    expect(effects).toEqual(['MULTI; INCR n; RPUSH list a; INCR n; EXEC', 'LPOP list'])
    expect(waiter.replies()).toEqual([['list', 'a']])
  })

  test('leaves deadlines that still pass', () => {
    const { client, engine } = startEngine()
    client.call('SET a 1 PX 500', 'SET b 1', 'SET c 1 PX 900', stopped('DEL a', 'PERSIST c', 'PEXPIRE b 1'))
    vi.advanceTimersByTime(700)
    expect(engine.keyspace.databases[0].size).toBe(2)
    vi.advanceTimersByTime(400)
    expect([engine.keyspace.databases[0].size, client.call('GET b')]).toEqual([1, '1'])
  })

  test('hides no key from a SCAN that is under way', () => {
    const { client } = startEngine()
    client.call(...range(30, (at) => `SET k${at} v`))
    const [cursor, first] = client.call('SCAN 0 COUNT 10')
    client.call(stopped('DEL k0 k1 k2'))
    expect(new Set([...first, ...client.call(`SCAN ${cursor} COUNT 99`)[1]]).size).toBe(30)
  })

  test('is undone when it is stopped while its reply is made, or as a function', () => {
    const { client } = startEngine({ 'lua-time-limit': 2 })
    const endless = 'local t = {} for i = 1, 99 do t = {t, t} end return t'
    expect(client.call(scriptOf(['SET k v'], endless))).toMatchObject(STOPPED)
    const code = `#!lua name=l\nredis.register_function('f', function() redis.call('SET', 'k', 'v') ${STOP} end)`
    expect(client.call(['FUNCTION', 'LOAD', code], 'FCALL f 0')).toMatchObject(STOPPED)
    expect(client.call('DBSIZE')).toBe(0)
  })
})

test('a command that the heap has no room for stops a script that has written, pcall or not', () => {
  const { client, engine } = startEngine()
  client.call('SET balance 10', `SETRANGE large ${2 ** 21} x`)
  vi.spyOn(engine.memory.budget.bounds, 'size').mockReturnValue(0)
  expect(client.call(scriptOf(['COPY large copy'], 'return replies[1]')).message).toMatch(/^OOM /)
  expect(client.call(scriptOf(['DECR balance', 'COPY large copy'], ''))).toMatchObject(STOPPED)
  expect(client.call('GET balance')).toBe('10')
})

test.each(["error('no')", "redis.call('NOSUCH')", 'local function f() f() f() end f()'])(
  'the error of %s keeps the writes and the messages before it',
  (ending) => {
    const { client, connect, engine } = startEngine()
    const effects = recordEffects(engine)
    const listener = connect()
    listener.call('SUBSCRIBE news')
    expect(client.call(scriptOf(['SET k v', 'PUBLISH news a'], ending))).toBeInstanceOf(Error)
    expect([client.call('GET k'), effects, listener.replies().length]).toEqual(['v', ['SET k v'], 1])
  },
)

test('a write to a large hash saves only the rows that it changes, each once', () => {
  const { client, engine } = startEngine()
  client.call(['HSET', 'h', ...range(5000, (at) => [at, at]).flat()])
  const { table } = engine.keyspace.databases[0].read('h', HashValue)
  const keyAt = vi.spyOn(table, 'keyAt')
  const onRollBack = vi.spyOn(engine.keyspace.undo, 'onRollBack')
  client.call(['EVAL', "for i = 1, 100 do redis.call('HSET', 'h', '7', i) end", 0])
  expect(keyAt.mock.calls.length).toBeLessThan(110)
  expect(onRollBack.mock.calls.length).toBeLessThan(10)
})
