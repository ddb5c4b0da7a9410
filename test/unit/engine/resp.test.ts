import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { encodeCommand, encodeReply } from '../../../src/engine/resp/encoder.js'
import * as reply from '../../../src/engine/resp/reply.js'
import { ReplyParser } from '../../../src/engine/resp/reply-parser.js'
import { ProtocolError, RequestParser } from '../../../src/engine/resp/request-parser.js'
import { quote, splitArguments } from '../../../src/engine/resp/split-arguments.js'
import { Generator } from '../../compat/rig/generator.js'
import { startEngine } from './harness.js'

const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array).toString('latin1'))
const check = (...args) => fc.assert(fc.property(...args), { seed: 1 })

function parseInPieces(parser, text, size) {
  const parsed = []
  for (let at = 0; at < text.length; at += size) {
    parser.push(Buffer.from(text.slice(at, at + size), 'latin1'))
    for (let next = parser.next(); next !== undefined; next = parser.next()) parsed.push(next)
  }
  return parsed
}

const REPLIES = [
  ['a\r\n\xff', '$4\r\na\r\n\xff\r\n', '$4\r\na\r\n\xff\r\n'],
  [-(2n ** 63n), ':-9223372036854775808\r\n', ':-9223372036854775808\r\n'],
  [null, '$-1\r\n', '_\r\n'],
  [reply.NULL_ARRAY, '*-1\r\n', '_\r\n'],
  [true, ':1\r\n', '#t\r\n'],
  [[[], [1, ['']]], '*2\r\n*0\r\n*2\r\n:1\r\n*1\r\n$0\r\n\r\n', '*2\r\n*0\r\n*2\r\n:1\r\n*1\r\n$0\r\n\r\n'],
  [reply.status('a\r\nb'), '+a  b\r\n', '+a  b\r\n'],
  [new reply.ReplyError('ERR a\nb'), '-ERR a b\r\n', '-ERR a b\r\n'],
  [reply.double(-Infinity), '$4\r\n-inf\r\n', ',-inf\r\n'],
  [reply.bigNumber('12'), '$2\r\n12\r\n', '(12\r\n'],
  [reply.verbatim('a'), '$1\r\na\r\n', '=5\r\ntxt:a\r\n'],
  [reply.map([1, 2]), '*2\r\n:1\r\n:2\r\n', '%1\r\n:1\r\n:2\r\n'],
  [reply.set([1]), '*1\r\n:1\r\n', '~1\r\n:1\r\n'],
  [reply.pairs([1, 2]), '*2\r\n:1\r\n:2\r\n', '*1\r\n*2\r\n:1\r\n:2\r\n'],
  [reply.push([1]), '*1\r\n:1\r\n', '>1\r\n:1\r\n'],
]

describe('replies', () => {
  test('each type has its bytes in each protocol', () => {
    for (const [value, ...encoded] of REPLIES)
      expect([encodeReply(value, 2), encodeReply(value, 3)]).toEqual(encoded)
  })

  test.each([2, 3])('RESP%i is read back however it is cut up', (protocol) => {
    const stream = REPLIES.map((row) => row[protocol - 1]).join('')
    for (const size of [1, 2, 7, 1000]) {
      const parsed = parseInPieces(new ReplyParser(), `\n${stream}`, size)
      expect(parsed.map((each) => encodeReply(each, protocol)).join('')).toBe(stream)
    }
  })

  test.each(['?\r\n', '$x\r\n', '*-2\r\n', ':1.5\r\n', '*1\r\n'.repeat(200)])('%.12j is no reply', (text) => {
    expect(() => parseInPieces(new ReplyParser(), text, 1000)).toThrow(ProtocolError)
  })
})

describe('requests', () => {
  test('any bytes come through however they are cut up, and are counted', () =>
    check(
      fc.array(fc.array(bytes, { minLength: 1 })),
      fc.integer({ min: 1, max: 90 }),
      fc.boolean(),
      (requests, size, inline) => {
        const parser = new RequestParser()
        const stream = requests
          .map((argv) => (inline ? `${argv.map(quote).join(' ')}\r\n` : encodeCommand(argv)))
          .join('')
        expect(parseInPieces(parser, stream, size)).toEqual(requests)
        expect([parser.consumed, parser.pendingBytes]).toEqual([stream.length, 0])
      },
    ))

  test('the longest lines and long values can come in tiny pieces', () => {
    const line = `ECHO "${'\\a'.repeat(32_000)}"\n`
    expect(parseInPieces(new RequestParser(), line, 1)).toEqual([['ECHO', '\x07'.repeat(32_000)]])
    expect(splitArguments(`${'a'.repeat(64_000)}"${'\\'.repeat(1001)}`)).toBeUndefined()
    const value = 'v'.repeat(4_000_000)
    expect(parseInPieces(new RequestParser(), encodeCommand([value]), 100)[0][0] === value).toBe(true)
  })

  test('more arguments than an array can hold are refused at the header', () => {
    expect(() => parseInPieces(new RequestParser(), '*16777217\r\n', 100)).toThrow('invalid multibulk length')
  })

  test('damaged input gets the same answers however it is cut up, and harms no other client', () => {
    const g = new Generator(1)
    const { client, connect, logged } = startEngine()
    const valid =
      `${encodeCommand(['ECHO', 'world'])}ECHO "a b" \r\n${encodeCommand(['MGET', 'a', ''])}`.repeat(2)
    const noise = () => g.pick(...'*$\r\n"\'\\-0 9\0\xff', '', '\r\n', '99999999999', '*2\r\n')
    for (let run = 0; run < 2000; run++) {
      const input = [...valid].map((byte) => (g.chance(0.03) ? noise() : byte)).join('')
      const [whole, cut] = [connect(), connect()]
      whole.feed(input)
      for (let at = 0; at < input.length;) cut.feed(input.slice(at, (at += g.int(1, 9))))
      expect([cut.unread, cut.state]).toEqual([whole.unread, whole.state])
      for (const each of [whole, cut]) each.session.close()
    }
    expect([client.call('PING'), client.info('connected_clients'), logged]).toEqual(['PONG', '1', []])
  })
})

test('a command name is never taken for an earlier one that is much like it', () => {
  const letters = [...'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ']
  const requests = letters.flatMap((first) =>
    letters.flatMap((last) => [[first + last], [`${first}e${last}`]]),
  )
  expect(parseInPieces(new RequestParser(), requests.map(encodeCommand).join(''), 1000)).toEqual(requests)
})
