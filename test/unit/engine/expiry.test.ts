import { expect, test, vi } from 'vitest'
import { systemClock } from '../../../src/base/clock.js'
import { range, recordEffects, START, startEngine, useFakeTime } from './harness.js'

useFakeTime()

/** Moves the time of day alone, so that no cycle of active expiry runs. */
const jump = (milliseconds) => vi.setSystemTime(Date.now() + milliseconds)

test('a key lives through the millisecond of its deadline', () => {
  const { client } = startEngine()
  client.call('SET k v PX 100')
  jump(100)
  expect([client.call('PTTL k'), client.call('GET k')]).toEqual([0, 'v'])
  jump(1)
  expect([client.call('KEYS *'), client.call('GET k'), client.call('DBSIZE')]).toEqual([[], null, 0])
})

test('a slow command moves the time for those pipelined behind it', () => {
  const { client, engine } = startEngine()
  function run() {
    vi.advanceTimersByTime(2)
    return null
  }
  engine.commands.add('server', [{ name: 'slow', arity: 1, flags: [], run }])
  client.send('SET k v PX 3', 'SLOW', 'PTTL k', 'SLOW', 'GET k')
  expect(client.replies()).toEqual(['OK', null, 1, null, null])
})

test('keys that nobody asks for are removed, announced and sent on, and then no timer is left', () => {
  const { client, connect, engine } = startEngine({ 'notify-keyspace-events': 'Ex' })
  const subscriber = connect()
  subscriber.call('PSUBSCRIBE *')
  client.call('SET late v EX 500', 'SELECT 3', 'SET soon v EX 1')
  const effects = recordEffects(engine)
  vi.advanceTimersByTime(1100)
  expect(subscriber.replies()).toEqual([['pmessage', '*', '__keyevent@3__:expired', 'soon']])
  vi.advanceTimersByTime(499_000)
  expect([effects, client.info('expired_keys'), vi.getTimerCount()]).toEqual([
    ['DEL soon', 'DEL late'],
    '2',
    0,
  ])
})

test('a mass expiry is done in slices, with clients served between', () => {
  let reads = 0
  const { client } = startEngine({}, { ...systemClock, monotonic: () => reads++ })
  client.call(...range(2000, (i) => `SET k${i} v PX 1000`))
  vi.advanceTimersToNextTimer()
  expect(client.call('DBSIZE')).toBeGreaterThan(1000)
  expect(client.call('DBSIZE')).toBeLessThan(2000)
  vi.advanceTimersByTime(20)
  expect(client.call('DBSIZE')).toBe(0)
})

test('a watched key that expires fails the transaction, unless it had expired before', () => {
  const { client } = startEngine()
  client.call('SET a v PX 10', 'SET b v PX 10', 'WATCH a')
  jump(11)
  expect(client.call('MULTI', 'PING', 'EXEC')).toBeNull()
  expect(client.call('WATCH b', 'GET b', 'MULTI', 'PING', 'EXEC')).toEqual(['PONG'])
})

test('time stands still within a transaction', () => {
  let now = START
  const { client } = startEngine({}, { ...systemClock, now: () => (now += 1000) })
  expect(client.call('MULTI', 'SET k v PX 1', 'PTTL k', 'EXEC')).toEqual(['OK', 1])
})

test('a replica hides an expired key, but keeps it for its primary until it is promoted', () => {
  const { client, engine } = startEngine()
  engine.keyspace.isReplica = true
  const primary = engine.internalSession('primary')
  primary.execute(['SET', 'k', '1', 'PXAT', String(START + 10)])
  vi.advanceTimersByTime(1000)
  expect([client.call('GET k'), client.call('DBSIZE'), primary.execute(['INCR', 'k'])]).toEqual([null, 1, 2])
  engine.keyspace.isReplica = false
  vi.advanceTimersByTime(100)
  expect(client.call('DBSIZE')).toBe(0)
})

test('a log replays as it was written, however late, and causes no effects', () => {
  const { client, engine } = startEngine()
  const effects = recordEffects(engine)
  const loader = engine.internalSession('loader')
  engine.keyspace.isLoading = true
  for (const line of ['SET k 1', 'PEXPIREAT k 5', 'MULTI', 'INCR k', 'PERSIST k', 'EXEC'])
    loader.execute(line.split(' '))
  expect(client.call('GET k').message).toMatch(/^LOADING/)
  engine.keyspace.isLoading = false
  expect([client.call('GET k'), effects]).toEqual(['2', []])
})

test('nothing expires during CLIENT PAUSE', () => {
  const { client } = startEngine()
  client.call('SET k v PX 10', 'CLIENT PAUSE 1000 WRITE')
  vi.advanceTimersByTime(999)
  expect([client.call('GET k'), client.call('DBSIZE')]).toEqual([null, 1])
  vi.advanceTimersByTime(101)
  expect(client.call('DBSIZE')).toBe(0)
})
