import { beforeEach, describe, expect, test, vi } from 'vitest'
import { SnapshotEncoder } from '../../../src/engine/rdb/snapshot-encoder.js'
import { SnapshotLoader } from '../../../src/engine/rdb/snapshot-loader.js'
import { FEWEST_KEYS_TO_PREFETCH } from '../../../src/engine/session/read-ahead.js'
import { encodeCommand } from '../../compat/rig/wire.js'
import { range, recordEffects, startEngine as start } from './harness.js'

const MEGABYTE = 2 ** 20

// A quarter of this, 4 MB, is what the engine takes for its heap.
const heap = vi.hoisted(() => ({ heap_size_limit: 16 * 2 ** 20, used_heap_size: 0, external_memory: 0 }))
vi.mock('node:v8', () => ({ getHeapStatistics: () => heap }))
beforeEach(() => void (heap.used_heap_size = 0))

// The slow log would hold a little of the budget whenever the machine is slow.
const startEngine = (directives?) => start({ 'slowlog-log-slower-than': -1, ...directives })

const nameOf = (index) => String(index).padEnd(10_000, 'n')
const isRefusal = (reply) => reply instanceof Error && reply.message.startsWith('OOM')

/** How many commands were taken before the first `OOM`. */
function countUntilRefused(send) {
  for (let taken = 0; taken < 1000; taken++) if (isRefusal(send(taken))) return taken
  throw new Error('Nothing was refused')
}

describe('what clients keep without writing a key', () => {
  test.for([
    'WATCH ?',
    'SUBSCRIBE ?',
    'PSUBSCRIBE ?',
    'SSUBSCRIBE ?',
    'BLPOP ? 0',
    'XREAD BLOCK 0 STREAMS ? $',
    'CLIENT SETNAME ?',
    'HELLO 2 SETNAME ?',
  ])('%s is refused past the budget, which leaving clients give back', (command) => {
    const { engine, connect } = startEngine()
    const taken = countUntilRefused((index) => connect().call(command.replace('?', nameOf(index))))
    expect(taken).toBeGreaterThan(0)
    for (const session of engine.sessions.values()) session.close()
    expect(engine.memory.budget.held).toBe(0)
  })

  test.for(['SCRIPT LOAD ?', 'EVAL ? 0'])(
    '%s refuses new scripts until a flush, and runs known ones',
    (command) => {
      const { client } = startEngine()
      const load = (index) =>
        client.call(command.split(' ').map((word) => word.replace('?', `return '${nameOf(index)}'`)))
      const taken = countUntilRefused(load)
      expect(client.info('number_of_cached_scripts')).toBe(String(taken))
      expect(isRefusal(load(0))).toBe(false)
      client.call('SCRIPT FLUSH')
      expect(countUntilRefused(load)).toBe(taken)
    },
  )

  test('repeating a command costs nothing, and undoing it gives all back', () => {
    const { client, engine } = startEngine()
    const keep = ['HELLO 3 SETNAME me', 'WATCH a a', 'SUBSCRIBE a a', 'PSUBSCRIBE *a?*', 'SSUBSCRIBE a']
    client.call(...keep)
    const { held } = engine.memory.budget
    client.call(...keep, 'UNSUBSCRIBE other')
    expect(engine.memory.budget.held).toBe(held)
    client.call('RESET')
    expect(engine.memory.budget.held).toBe(0)
  })

  // Of many short names the request fits and the state does not. Of long ones the request is refused.
  const TOO_MANY = [{ names: range(15_000, String) }, { names: range(200, nameOf) }]

  test.for(TOO_MANY)('a transaction does not run after a refused WATCH', ({ names }) => {
    const { client } = startEngine()
    client.send(['WATCH', ...names], 'MULTI', 'SET k v', 'EXEC', 'EXISTS k')
    expect(client.replies()).toEqual([expect.any(Error), 'OK', 'QUEUED', null, 0])
  })

  test.for(TOO_MANY)('a refused SUBSCRIBE subscribes to nothing', ({ names }) => {
    const { client } = startEngine()
    expect(isRefusal(client.call(['SUBSCRIBE', ...names]))).toBe(true)
    expect(client.call('PUBSUB CHANNELS')).toEqual([])
  })

  test('a heap that the host program has filled leaves the least budget', () => {
    const count = ({ client }) => countUntilRefused((index) => client.call(['WATCH', nameOf(index)]))
    expect(count(startEngine())).toBe(311)
    heap.used_heap_size = 100 * MEGABYTE
    expect(count(startEngine())).toBe(20)
  })

  test.for([0, 1])('it is all allowed on an engine full of data, with maxmemory %i', (maxmemory) => {
    const { client } = startEngine({ maxmemory })
    countUntilRefused((index) => client.call(['SET', index, nameOf(index)]))
    client.send('WATCH k', 'CLIENT SETNAME me', ['EVAL', "return redis.call('DEL', 'k')", 0], 'SUBSCRIBE c')
    expect(client.replies()).toEqual(['OK', 'OK', 0, ['subscribe', 'c', 1]])
  })

  test('open transactions share one limit', () => {
    const { client, connect, engine } = startEngine()
    const queue = (each) => each.call('MULTI', ['ECHO', nameOf(0)])
    countUntilRefused(() => queue(connect()))
    for (const session of engine.sessions.values()) if (session !== client.session) session.close()
    expect([queue(client), client.call('EXEC'), engine.memory.budget.held]).toEqual([
      'QUEUED',
      [nameOf(0)],
      0,
    ])
  })

  test('a slow log of any length drops its oldest entries', () => {
    const { client } = startEngine({ 'slowlog-log-slower-than': 0, 'slowlog-max-len': 1e9 })
    client.call(...range(10_000, (index) => `ECHO ${index}`))
    expect(client.call('SLOWLOG GET 1')[0][3]).toEqual(['ECHO', '9999'])
    expect(client.call('SLOWLOG LEN')).toBeLessThan(7000)
  })
})

describe('the budget', () => {
  const stalled = (client) => Object.assign(client, { isSlow: true })
  const watchMuch = (client, count) => client.call(...range(count, (index) => ['WATCH', nameOf(index)]))

  test('drops the largest holder for a smaller one, and refuses the largest', () => {
    const { client, connect } = startEngine()
    const [large, middling] = [connect(), connect()]
    expect([watchMuch(large, 200), watchMuch(middling, 50), watchMuch(client, 100)]).toEqual([
      'OK',
      'OK',
      'OK',
    ])
    expect([large.state, middling.state]).toEqual(['destroyed', 'open'])
    countUntilRefused((index) => client.call(['WATCH', nameOf(index)]))
    expect([client.state, middling.state]).toEqual(['open', 'open'])
  })

  test('gives way to the data', () => {
    const { client, connect } = startEngine()
    const holder = connect()
    watchMuch(holder, 300)
    expect(countUntilRefused((index) => client.call(['SET', index, nameOf(index)]))).toBeGreaterThan(230)
    expect(holder.state).toBe('destroyed')
  })

  test.for([1000, 65_536, Infinity])('refuses a large request cut every %d bytes, and reads on', (size) => {
    const { client, engine } = startEngine()
    const requests = [
      ['PING'],
      ['SET', 'k', 'x'.repeat(2 * MEGABYTE), 'NX'],
      ['DEL', ...range(30_000, String)],
      ['DBSIZE'],
    ]
    const bytes = requests.map(encodeCommand).join('')
    for (let at = 0; at < bytes.length; at += size) client.feed(bytes.slice(at, at + size))
    const [first, set, del, last] = client.replies()
    expect([first, isRefusal(set), isRefusal(del), last]).toEqual(['PONG', true, true, 0])
    expect(engine.memory.budget.held).toBe(0)
  })

  test('a refused request keeps its place among requests that are read ahead', () => {
    const { client } = startEngine()
    client.call(...range(FEWEST_KEYS_TO_PREFETCH, (index) => ['SET', index, index]))
    client.send('GET 1', 'GET 2', ['SET', 'k', 'x'.repeat(2 * MEGABYTE)], 'GET 3')
    expect(client.replies()).toEqual(['1', '2', expect.any(Error), '3'])
  })

  test('a refused request fails its transaction', () => {
    const { client } = startEngine()
    const reply = client.call('MULTI', 'SET a 1', ['SET', 'b', 'x'.repeat(2 * MEGABYTE)], 'EXEC')
    expect([reply.message, client.call('DBSIZE')]).toEqual([expect.stringMatching(/^EXECABORT/), 0])
  })

  test('a half-sent request gives way with an error, and its client goes on', () => {
    const { client, connect } = startEngine()
    const bytes = encodeCommand(['ECHO', 'x'.repeat(1.5 * MEGABYTE)])
    client.feed(bytes.slice(0, 1000))
    expect(watchMuch(connect(), 50)).toBe('OK')
    client.feed(bytes.slice(1000))
    client.send('PING')
    expect(client.replies()).toEqual([expect.any(Error), 'PONG'])
  })

  test.for([10_000, 200_000])('a read of too many values of %i bytes gets an error', (length) => {
    const { client } = startEngine()
    client.send(['SET', 'k', 'x'.repeat(length)], 'PING', ['MGET', ...range(1000, () => 'k')], 'PING')
    expect(client.replies()).toEqual(['OK', 'PONG', expect.any(Error), 'PONG'])
  })

  test('a transaction runs whole, with errors for the reads that do not fit', () => {
    const { client } = startEngine()
    client.call(['SET', 'k', nameOf(0)])
    const replies = client.call('MULTI', ...range(1000, () => 'GET k'), 'INCR n', 'EXEC')
    expect([replies[0], isRefusal(replies[999]), replies[1000]]).toEqual([nameOf(0), true, 1])
  })

  test('a write is never answered with an error for the size of its reply', () => {
    const { client, connect } = startEngine()
    client.call(['SET', 'k', nameOf(0)])
    const script = "redis.call('INCR', 'n') return redis.call('GET', 'k')"
    client.send('MULTI', ...range(1000, () => ['EVAL', script, 0]), 'EXEC')
    expect([client.state, connect().call('GET n')]).toEqual(['destroyed', '1000'])
  })

  test.for(['SUBSCRIBE c', 'MONITOR'])(
    'stalled readers of %s are dropped, and a live one gets all',
    (command) => {
      const { client, connect } = startEngine()
      const [live, ...others] = range(20, connect)
      for (const reader of [live, ...others]) reader.call(command)
      others.forEach(stalled)
      for (let index = 0; index < 100; index++) client.call(['PUBLISH', 'c', nameOf(index)])
      expect(live.replies()).toHaveLength(100)
      expect(others.filter(({ state }) => state === 'open').length).toBeLessThan(8)
    },
  )

  test('a slow reader gets every byte in order', () => {
    const { client, connect } = startEngine()
    const reader = connect()
    reader.call('SUBSCRIBE c')
    stalled(reader)
    const messages = range(200, (index) => String(index).padEnd(index % 7 === 0 ? 20_000 : 300))
    for (const message of messages) client.call(['PUBLISH', 'c', message])
    reader.isSlow = false
    reader.session.drained()
    expect(reader.replies().map((push) => push[2])).toEqual(messages)
  })

  test('what a client leaves unread after QUIT still counts', () => {
    const { client, connect } = startEngine()
    client.call(['SET', 'k', nameOf(0)])
    const quitters = range(20, () => stalled(connect()))
    for (const each of quitters) each.send(['MGET', ...range(50, () => 'k')], 'QUIT')
    expect(watchMuch(client, 30)).toBe('OK')
    expect(quitters.map(({ state }) => state)).toContain('destroyed')
  })
})

describe('what is stored can be loaded again', () => {
  function nearlyFull() {
    const started = startEngine()
    const { client } = started
    client.call(...range(100, (index) => ['ZADD', 'z', 0, nameOf(index)]))
    client.call(...range(60, (index) => ['SADD', 's', nameOf(index)]), 'SETRANGE t 600000 x')
    return started
  }

  test('a write is weighed with its own size, and evicts for it', () => {
    const { client, engine } = nearlyFull()
    const set = () => client.call(['SET', 'k', 'x'.repeat(300_000)])
    expect(isRefusal(set())).toBe(true)
    client.call('CONFIG SET maxmemory-policy allkeys-random')
    expect([set(), engine.memory.used <= engine.memory.limit]).toEqual(['OK', true])
  })

  test.for([
    'SETRANGE k 2000000 x',
    'SETBIT k 16000000 1',
    'BITFIELD k SET u8 16000000 1',
    'APPEND t x',
    'BITOP NOT k t',
    'COPY t k',
    'SUNIONSTORE k s',
    'ZUNIONSTORE k 1 z',
    'ZRANGESTORE k z 0 -1',
    'SORT s ALPHA STORE k',
  ])('%s is weighed by its result', (command) => {
    const { client, engine } = nearlyFull()
    const { used } = engine.memory
    expect([isRefusal(client.call(command)), engine.memory.used]).toEqual([true, used])
  })

  test('a script is stopped before its data, or the transaction that logs it, is too large', () => {
    const { client, engine } = startEngine()
    const write = (key) =>
      client.call(['EVAL', `for i = 1, 500 do redis.call('SET', ${key}, ARGV[1]) end`, 0, nameOf(0)])
    expect(write("'k'")).toBe(null)
    recordEffects(engine)
    expect(write("'k'").message).toMatch(/not enough memory/)
    const { client: other } = startEngine()
    const fill = "for i = 1, 500 do redis.call('SETRANGE', i, 0, ARGV[1]) end"
    expect(other.call(['EVAL', fill, 0, nameOf(0)]).message).toMatch(/not enough memory/)
  })
})

describe('users', () => {
  test('are refused past the shared room, which deleting them gives back', () => {
    const { client, engine } = startEngine()
    const add = (index) => client.call(['ACL', 'SETUSER', `u${index}`, `~${'k'.repeat(1000)}`])
    const taken = countUntilRefused(add)
    expect([taken > 5, add(0), client.call(`ACL GETUSER u${taken}`)]).toEqual([true, 'OK', null])
    client.call(['ACL', 'DELUSER', ...range(taken, (index) => `u${index}`)])
    expect(engine.memory.shared.bytes).toBe(0)
  })

  test.for([
    { kind: 'a long pattern', rules: [`~${'[a]'.repeat(20_000)}`] },
    { kind: 'many selectors', rules: range(1000, () => '(+@read)') },
    { kind: 'a selector of many words', rules: [`(${range(10_000, (index) => `~${index}`).join(' ')})`] },
  ])('are refused $kind before it is applied', ({ rules }) => {
    expect(startEngine().client.call(['ACL', 'SETUSER', 'u', ...rules]).message).toMatch(/^OOM the result/)
  })
})

test('the ACL log stays within the budget, however long it may be', () => {
  const { client, engine } = startEngine({ 'acllog-max-len': 1e9 })
  client.call(...range(2000, (index) => `AUTH u${index} wrong`))
  const entries = client.call('ACL LOG 2000')
  expect([entries.length < 1000, entries[0]]).toEqual([true, expect.arrayContaining(['u1999'])])
  client.call('ACL LOG RESET')
  expect(engine.memory.budget.held).toBe(0)
})

test.for(['DEL list', 'FLUSHDB'])(
  'after %s, a save lets go of the old data once the new needs its room',
  (command) => {
    const { client, engine } = startEngine()
    const push = (count) => client.call(...range(count, (index) => ['RPUSH', 'list', nameOf(index)]))
    push(200)
    const snapshot = new SnapshotEncoder(engine)
    engine.memory.retainers.add(snapshot)
    client.call(command)
    push(10)
    expect(snapshot.retainedBytes).toBeGreaterThan(2e6)
    expect([push(100), snapshot.retainedBytes, engine.memory.retainers.size]).toEqual([110, 0, 0])

    const other = startEngine()
    const loader = new SnapshotLoader(other.engine)
    for (let slice = snapshot.read(); slice; slice = snapshot.read()) loader.push(slice)
    loader.commit()
    expect(other.client.call('LLEN list')).toBe(200)
  },
)

test('connections are refused past what the heap bears', () => {
  const { connect, engine } = startEngine()
  const last = range(1000, () => connect()).at(-1)
  expect([last.replies()[0].message, engine.sessions.size]).toEqual([
    'ERR max number of clients reached',
    1000,
  ])
})

test('a library is weighed as it is compiled, and not by its text', () => {
  const { client } = startEngine()
  const code = `#!lua name=l\nredis.register_function('f', function(a) ${'a.b = a.c + a.d '.repeat(1000)} end)`
  const payload = client.call(['FUNCTION', 'LOAD', code], 'FUNCTION DUMP')
  client.call('FUNCTION FLUSH', 'SETRANGE k 2300000 x')
  expect(isRefusal(client.call(['FUNCTION', 'LOAD', code]))).toBe(true)
  expect(isRefusal(client.call(['FUNCTION', 'RESTORE', payload]))).toBe(true)
})

test('a value is restored from the log though a client would be refused it', () => {
  const { client, engine } = startEngine()
  const payload = client.call(`SETRANGE k ${MEGABYTE} x`, 'DUMP k')
  client.call(`SETRANGE other ${MEGABYTE / 2} x`)
  const restore = ['RESTORE', 'copy', '0', payload]
  expect(isRefusal(client.call(restore))).toBe(true)
  engine.internalSession('loader').execute(restore)
  expect(client.call('STRLEN copy')).toBe(MEGABYTE + 1)
})

describe('a reply that would not fit', () => {
  test.for([
    ['SETRANGE k 10000 x', 'MGET', 'k'],
    ['RPUSH k ?', 'SORT_RO k BY nosort', 'GET #'],
    ['PING', 'COMMAND INFO', 'client'],
    ['PING', 'COMMAND DOCS', 'client'],
  ])('after %s, %s is refused when it repeats %s', ([prepare, command, part]) => {
    const { client } = startEngine()
    const repeat = (count) => client.call(`${command}${` ${part}`.repeat(count)}`)
    client.call(prepare.replace('?', nameOf(0)))
    expect([isRefusal(repeat(2)), repeat(500).message]).toEqual([
      false,
      expect.stringMatching(/^OOM the result/),
    ])
  })

  test.for([
    ['SADD k ?', 'SRANDMEMBER k #'],
    ['HSET k ? v', 'HRANDFIELD k #'],
    ['HSET k f ?', 'HRANDFIELD k # WITHVALUES'],
    ['ZADD k 1 ?', 'ZRANDMEMBER k #'],
    ['ZADD k 1 ?', 'ZRANDMEMBER k # WITHSCORES'],
  ])('after %s, %s is refused for many draws or long ones', ([add, sample]) => {
    const { client } = startEngine()
    const draw = (member, count) => client.call('DEL k', add.replace('?', member), sample.replace('#', count))
    const replies = [draw('m', -100_000), draw(nameOf(0), -1000), draw('m', -1000), draw('m', 1e9)]
    expect(replies.map(isRefusal)).toEqual([true, true, false, false])
  })

  test.for([
    'KEYS',
    'SCAN 0 MATCH',
    'SSCAN s 0 MATCH',
    'CONFIG GET',
    'FUNCTION LIST LIBRARYNAME',
    'PUBSUB CHANNELS',
    'COMMAND LIST FILTERBY PATTERN',
  ])('%s is refused a pattern that there is no room to compile', (command) => {
    const { client } = startEngine()
    expect(client.call('SADD s m', `${command} ${'?*'.repeat(100_000)}`).message).toMatch(/^OOM the result/)
  })

  test('a group read is refused whole if its effects could not be replayed', () => {
    const { client, engine } = startEngine()
    client.call('XGROUP CREATE s g 0 MKSTREAM', ...range(5500, () => 'XADD s * f v'))
    recordEffects(engine)
    expect(isRefusal(client.call('XREADGROUP GROUP g c STREAMS s >'))).toBe(true)
    expect(client.call('XREADGROUP GROUP g c COUNT 10 STREAMS s >', 'XPENDING s g')[0]).toBe(10)
  })

  test.for(['>', '0'])(
    'a group read from %s gives what it delivered, though a later stream does not fit',
    (id) => {
      const { client, engine } = startEngine()
      client.call('XGROUP CREATE a g 0 MKSTREAM', 'XGROUP CREATE s g 0 MKSTREAM', 'XADD a 1 f v')
      client.call(...range(5500, () => 'XADD s * f v'))
      if (id === '0') client.call('XREADGROUP GROUP g c STREAMS a s > >')
      recordEffects(engine)
      expect(client.call(`XREADGROUP GROUP g c STREAMS a s ${id} ${id}`)).toEqual([
        ['a', [['1-0', ['f', 'v']]]],
      ])
      expect(isRefusal(client.call(`XREADGROUP GROUP g c STREAMS s ${id}`))).toBe(true)
    },
  )

  test('a transaction is not told OOM for a script that has published', () => {
    const { client, engine } = startEngine()
    const script = "redis.call('PUBLISH', 'c', 'm') return string.rep('x', 900000)"
    client.send('MULTI', ...range(5, () => ['EVAL', script, 0]), 'EXEC')
    expect([client.replies().flat().some(isRefusal), engine.sessions.size]).toEqual([false, 0])
  })

  test('XPENDING is refused for the rows it would give, not for its count', () => {
    const { client } = startEngine()
    client.call(
      'XGROUP CREATE s g 0 MKSTREAM',
      ...range(5500, () => 'XADD s * f v'),
      'XREADGROUP GROUP g c STREAMS s >',
    )
    expect(client.call('XPENDING s g - + 1000000')).toHaveLength(5500)
    client.call(`SETRANGE other ${MEGABYTE} x`)
    expect(isRefusal(client.call('XPENDING s g - + 1000000'))).toBe(true)
    expect(client.call('XPENDING s g - + 10')).toHaveLength(10)
  })
})
