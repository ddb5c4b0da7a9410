import { describe, expect, test, vi } from 'vitest'
import { splitArguments } from '../../../src/engine/resp/split-arguments.js'
import { Flag } from '../../../src/engine/dispatch/command.js'
import { defineServerCommand } from '../../../src/engine/dispatch/server-command.js'
import { ReplyError } from '../../../src/engine/resp/reply.js'
import { range, startEngine, useFakeTime } from './harness.js'

useFakeTime()

const MEGABYTE = 1024 * 1024
const BIG = 'x'.repeat(MEGABYTE)

describe('output', () => {
  test('a pipeline is answered in one write', () => {
    const { client } = startEngine()
    client.send(...range(100, () => 'INCR n'))
    expect([client.writes, client.replies().length]).toEqual([1, 100])
  })

  test('a client that does not read is kept waiting, and loses nothing', () => {
    const { client, connect } = startEngine()
    const slow = Object.assign(connect(), { isSlow: true })
    client.call(['SET', 'big', BIG])
    slow.send(...range(40, () => 'GET big'), 'SET done 1')
    expect([Math.floor(slow.unread.length / MEGABYTE), client.call('GET done')]).toEqual([32, null])
    slow.unread = ''
    slow.session.drained()
    expect([slow.replies().length, client.call('GET done')]).toEqual([9, '1'])
  })

  test('a client that has not authenticated can pile up neither output nor input', () => {
    const { client } = startEngine({ requirepass: 'secret' })
    client.isSlow = true
    client.send(...range(10_000, () => 'PING'))
    expect([client.unread.length < 70_000, client.isPaused]).toEqual([true, true])
  })

  test.each([
    ['hard', 'pubsub 2mb 0 0', 0],
    ['soft', 'pubsub 0 1mb 5', 5001],
  ])('a subscriber past the %s limit is closed', (_, limit, delayMs) => {
    const { client, connect, logged } = startEngine({ 'client-output-buffer-limit': limit })
    const slow = Object.assign(connect(), { isSlow: true })
    slow.call('SUBSCRIBE c')
    client.call(['PUBLISH', 'c', BIG])
    expect(slow.state).toBe('open')
    vi.advanceTimersByTime(delayMs)
    client.call(['PUBLISH', 'c', BIG])
    expect([slow.state, client.call('PUBLISH c m')]).toEqual(['destroyed', 0])
    expect(logged.join()).toContain('client-output-buffer-limit')
  })

  test('held replies go out in order, and QUIT waits for them', () => {
    const { client, engine } = startEngine()
    const first = engine.holdReplies()
    client.send('INCR n')
    const second = engine.holdReplies()
    client.send('INCR n', 'QUIT')
    second.release()
    expect([client.unread, client.state]).toEqual(['', 'open'])
    first.release()
    expect([client.replies(), client.state]).toEqual([[1, 2, 'OK'], 'ended'])
  })

  test('a hold that is aborted closes those who wait, unanswered', () => {
    const { client, connect, engine } = startEngine()
    const other = connect()
    const hold = engine.holdReplies()
    client.send('INCR n')
    hold.abort()
    expect([client.unread, client.state, other.call('PING')]).toEqual(['', 'destroyed', 'PONG'])
  })
})

describe('limits', () => {
  test('a client past maxclients is told so', () => {
    const extra = startEngine({ maxclients: 1 }).connect()
    expect([extra.unread, extra.state]).toEqual(['-ERR max number of clients reached\r\n', 'ended'])
  })

  test('input past the limit closes the client, also when it is queued in a transaction', () => {
    const { client } = startEngine({ 'client-query-buffer-limit': '2mb' })
    for (const command of ['MULTI', ['SET', 'a', BIG], ['SET', 'b', BIG]]) client.send(command)
    expect(client.state).toBe('destroyed')
  })

  test('idle clients are closed, but not those that wait or listen', () => {
    const { client, connect } = startEngine({ timeout: 2 })
    const [blocked, subscriber] = [connect(), connect()]
    blocked.send('BLPOP l 0')
    subscriber.send('SUBSCRIBE c')
    vi.advanceTimersByTime(3000)
    expect([client, blocked, subscriber].map(({ state }) => state)).toEqual(['destroyed', 'open', 'open'])
  })

  test('a closed engine leaves no timer', () => {
    const { client, engine } = startEngine({ timeout: 5 })
    client.send(
      'SET k v EX 5',
      'CONFIG SET maxmemory 1gb',
      'CLIENT PAUSE 100 WRITE',
      'XREAD BLOCK 500 STREAMS s $',
    )
    engine.close()
    expect([vi.getTimerCount(), client.state]).toEqual([0, 'destroyed'])
  })
})

describe('waiting', () => {
  test('what follows a blocked command waits for its timeout', () => {
    const { client } = startEngine()
    client.send('BLPOP l 1.1', 'PING')
    vi.advanceTimersByTime(1099)
    expect(client.replies()).toEqual([])
    vi.advanceTimersByTime(1)
    expect(client.replies()).toEqual([null, 'PONG'])
  })

  test('a client that has left takes no element', () => {
    const { client, connect } = startEngine()
    const gone = connect()
    gone.send('BLPOP l 5')
    gone.session.close()
    expect([client.call('RPUSH l a', 'LLEN l'), vi.getTimerCount()]).toEqual([1, 0])
  })

  test('a suspended command is cleaned up once, however it ends', () => {
    const { client, engine } = startEngine()
    const cleanup = vi.fn()
    const run = ({ suspend }) => suspend({ timeoutMs: 10, timeoutReply: () => 'late', cleanup })
    engine.commands.add('server', [defineServerCommand({ name: 'later', arity: 1, flags: [], run })])
    client.send('LATER', 'LATER', 'MULTI', 'LATER', 'EXEC', 'LATER')
    client.session.resume('done')
    vi.advanceTimersByTime(10)
    client.session.close()
    expect(client.replies()).toEqual(['done', 'late', 'OK', 'QUEUED', ['late']])
    expect(cleanup).toHaveBeenCalledTimes(4)
  })
})

describe('what the server adds', () => {
  test('an admission check covers commands, transactions and scripts', () => {
    const { client, engine } = startEngine()
    client.call('MULTI', 'SET k v')
    engine.admission.add('state', ({ flags }) =>
      flags & Flag.write ? new ReplyError('READONLY no') : undefined,
    )
    expect(client.call('EXEC').message).toBe('EXECABORT Transaction discarded because of: READONLY no')
    expect(client.call('SET k v').message).toBe('READONLY no')
    expect(client.call(['EVAL', "return redis.call('set', 'k', 'v')", 0]).message).toMatch(/^READONLY no/)
    expect(client.call('GET k')).toBeNull()
  })

  test('a fault in a command is logged and fails that command alone', () => {
    const { client, engine, logged } = startEngine()
    engine.commands.add('server', [
      defineServerCommand({ name: 'faulty', arity: 1, flags: [], run: () => 'x'.repeat(-1) }),
    ])
    client.send('FAULTY', 'PING')
    expect(client.replies().map(String)).toEqual([expect.stringContaining('ERR internal error'), 'PONG'])
    expect(logged.join()).toContain('RangeError')
  })
})

test('INFO gives the commands of the last second, and the mean time to live', () => {
  const { client } = startEngine()
  client.call('SET a v EX 11', 'SET b v EX 21', 'SET c v')
  vi.advanceTimersByTime(1000)
  expect([client.info('instantaneous_ops_per_sec'), client.info('db0')]).toEqual([
    '3',
    'keys=3,expires=2,avg_ttl=15000',
  ])
})

test('MONITOR spells every byte of a long value so that it reads back', () => {
  const { client, connect } = startEngine()
  const monitor = connect()
  monitor.call('MONITOR')
  client.call(['ECHO', 'a "\\\n\x07\x00\x7f\xff'])
  expect(monitor.replies()[0]).toContain(String.raw`"ECHO" "a \"\\\n\a\x00\x7f\xff"`)
  const value = String.fromCharCode(...Array(256).keys()).repeat(100) + 'plain'.repeat(10_000)
  client.call(['ECHO', value])
  expect(splitArguments(monitor.replies()[0]).at(-1)).toBe(value)
})

test('MONITOR and SLOWLOG show no password', () => {
  const { client, connect } = startEngine({ 'slowlog-log-slower-than': 0 })
  const monitor = connect()
  monitor.call('MONITOR')
  client.call(
    'CONFIG SET hz 9 requirepass hunter2',
    'AUTH hunter2',
    'HELLO 2 AUTH default hunter2 SETNAME me',
  )
  const shown = monitor.unread + client.call('SLOWLOG GET').join()
  expect([shown.includes('hunter2'), shown.includes('SETNAME')]).toEqual([false, true])
})
