import fc from 'fast-check'
import { expect, test } from 'vitest'
import { encodeCommand } from '../../../src/engine/resp/encoder.js'
import { Backlog } from '../../../src/server/replication/backlog.js'
import { Sync } from '../../../src/server/replication/sync.js'

const ID = 'a'.repeat(40)
const MARK = 'm'.repeat(40)
const GREETINGS = '+PONG\r\n+OK\r\n+OK\r\n'
const UNITS = [['SET a 1'], ['MULTI', 'INCR a', 'SELECT 1', 'INCR b', 'EXEC'], ['PING'], ['DEL a']]
const encode = (lines) => lines.map((line) => encodeCommand(line.split(' '))).join('')
const STREAM = encode(UNITS.flat())

/** A replica that notes what it is made to do. Each `connect` is a new connection, fed the given chunks. */
function replica() {
  const state = { applied: [], recorded: '', snapshot: undefined, acknowledged: [], connect }
  function connect(...chunks) {
    const position = { id: ID, offset: state.recorded.length }
    const sync = new Sync(
      { user: '', password: '', ip: '', port: () => 1, position },
      {
        send() {},
        streamBegins() {},
        stage() {
          let staged = ''
          return { push: (bytes) => (staged += bytes), commit: () => (state.snapshot = staged) }
        },
        apply: (commands) => state.applied.push(commands.map((argv) => argv.join(' '))),
        record: (bytes) => (state.recorded += bytes),
        acknowledge: () => state.acknowledged.push(state.recorded.length),
      },
    )
    for (const chunk of chunks) sync.receive(Buffer.from(chunk, 'latin1'))
  }
  return state
}

test('after a cut at any byte, resuming from the offset applies each unit whole and once', () => {
  for (let cut = 0; cut <= STREAM.length; cut++) {
    const node = replica()
    node.connect(`${GREETINGS}+CONTINUE\r\n${STREAM.slice(0, cut)}`)
    node.connect(`${GREETINGS}+CONTINUE\r\n`, STREAM.slice(node.recorded.length))
    expect([node.applied, node.recorded]).toEqual([UNITS, STREAM])
  }
})

test.each([
  ['a length', ['$9\r\nsnap\nshot' + STREAM]],
  ['a mark', [`$EOF:${MARK}\r\nsnap\nshot${MARK}`, STREAM]],
])('a full sync framed by %s can be split at any byte', (_, [transfer, ...later]) => {
  const bytes = `${GREETINGS}\n+FULLRESYNC ${ID} 7\r\n\n\n${transfer}`
  for (let split = 0; split < bytes.length; split++) {
    const node = replica()
    node.connect(bytes.slice(0, split), bytes.slice(split), ...later)
    expect(node).toMatchObject({ snapshot: 'snap\nshot', applied: UNITS, recorded: STREAM })
  }
})

test('GETACK is answered with the offset just before it, and then counted', () => {
  const node = replica()
  const request = encode(['REPLCONF GETACK *'])
  node.connect(`${GREETINGS}+CONTINUE\r\n${STREAM}${request}`)
  expect([node.acknowledged, node.recorded]).toEqual([[0, STREAM.length], STREAM + request])
})

test('a backlog holds the end of the stream: its capacity at least, and under two blocks more', () => {
  const sizes = fc.array(fc.oneof(fc.nat(40_000), fc.constantFrom(16_383, 16_384, 1)), { maxLength: 12 })
  const property = fc.property(fc.nat(60_000), sizes, fc.nat(), (capacity, appends, wanted) => {
    const backlog = new Backlog(capacity)
    const pieces = appends.map((size, index) => ''.padEnd(size, `\xff${index}abcd`))
    for (const piece of pieces) backlog.append(piece)
    const stream = pieces.join('')
    expect(backlog.length).toBeGreaterThanOrEqual(Math.min(capacity, stream.length))
    expect(backlog.length).toBeLessThan(capacity + 2 * 16_384)
    for (const count of [0, wanted % (backlog.length + 1), backlog.length]) {
      expect([...backlog.tail(count)].join('') === stream.slice(stream.length - count)).toBe(true)
    }
  })
  fc.assert(property, { seed: 13, numRuns: 200 })
})
