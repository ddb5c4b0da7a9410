import { describe, expect, it } from 'vitest'
import { seededRandom, randomBelow } from '../../../src/base/random.js'
import { FEWEST_KEYS_TO_PREFETCH } from '../../../src/engine/session/read-ahead.js'
import { encodeCommand } from '../../compat/rig/wire.js'
import { range, startEngine, useFakeTime } from './harness.js'

useFakeTime()

const encode = (...commands) => commands.map((command) => encodeCommand(command.split(' '))).join('')

function startLargeEngine() {
  const started = startEngine()
  started.client.call(['MSET', ...range(FEWEST_KEYS_TO_PREFETCH, (n) => [`key:${n}`, n]).flat()])
  return started
}

describe('a pipeline on a database large enough to read ahead', () => {
  it('is answered as if it came byte by byte, however it is cut', () => {
    const random = seededRandom(7)
    const key = () => `key:${randomBelow(random, 20)}`
    const kinds = [
      () => encode(`INCR ${key()}`),
      () => encode(`GET ${key()}`),
      () => encode(`SET new:${key()} x`),
      () => encode(`EVAL return(KEYS[1]) 1 ${key()}`),
      () => encode('MULTI', `INCR ${key()}`, `GET ${key()}`, 'EXEC'),
      () => encode('SELECT 1', `INCR ${key()}`, 'SELECT 0'),
      () => encode('GET', 'NOSUCH a'),
      () => `INCR ${key()}\r\n\r\n*0\r\n`,
    ]
    const bytes = range(1000, () =>
      kinds[randomBelow(random, randomBelow(random, 4) ? 4 : kinds.length)](),
    ).join('')
    const answer = (nextLength) => {
      const { client } = startLargeEngine()
      for (let at = 0; at < bytes.length;) client.feed(bytes.slice(at, (at += nextLength())))
      expect(client.session.pendingInputBytes).toBe(0)
      return client.unread
    }
    const expected = answer(() => 1)
    expect(answer(() => bytes.length)).toBe(expected)
    expect(answer(() => 1 + randomBelow(random, 1500))).toBe(expected)
  })

  it('runs what came before a protocol error, and nothing after it', () => {
    const { client, connect } = startLargeEngine()
    client.feed(`${encode('GET key:1', 'GET key:2')}*1\r\n$x\r\n${encode('DEL key:1')}`)
    expect(client.unread).toBe('$1\r\n1\r\n$1\r\n2\r\n-ERR Protocol error: invalid bulk length\r\n')
    expect(client.state).toBe('ended')
    expect(connect().call('GET key:1')).toBe('1')
  })

  it('parses what follows AUTH under the limits of an authenticated client', () => {
    const { client, connect } = startLargeEngine()
    client.call('CONFIG SET requirepass secret')
    expect(connect().call('GET key:1', 'AUTH secret', ['APPEND', 'long', 'x'.repeat(20_000)])).toBe(20_000)
  })

  it('keeps what follows a blocked command waiting, and counts it as input', () => {
    const { client, connect } = startLargeEngine()
    const other = connect()
    client.send('BLPOP list 0', 'INCR key:1', 'GET key:2')
    expect(client.session.pendingInputBytes).toBe(encode('INCR key:1', 'GET key:2').length)
    expect(other.call('GET key:1')).toBe('1')
    other.call('RPUSH list a')
    expect(client.replies()).toEqual([['list', 'a'], 2, '2'])
  })
})
