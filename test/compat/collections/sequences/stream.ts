import { normalised } from '../../rig/commands.js'
import { inTransaction, keyCommands } from './common.js'

const LAST = '18446744073709551615'
// prettier-ignore
const ODD_IDS = [
  '0', '0-0', '-', '+', '$', '>', '', '1-', '-1', '1-2-3', '+3', '03-01', ' 2', '2 ', '2-x', '(', '(+', '1-*', '1-1-*', '-*',
  `5-${LAST}`, `${LAST}-${LAST}`, LAST, '18446744073709551616', '9007199254740993-1',
]
/** Far longer than a test takes, so whether an entry has been idle this long never depends on timing. */
const LONG_IDLE = 1_000_000

const key = (g) => (g.chance(0.9) ? g.pick('k0', 'k0', 'k1') : g.key())
const group = (g) => g.pick('g', 'g', 'g', 'f')
const consumer = (g) => g.pick('carol', 'alice', 'bob')
const id = (g) => (g.chance(0.06) ? g.pick(...ODD_IDS) : g.int(0, 8) + g.pick('', '-0', '-1', '-2', '-3'))
const start = (g) => g.pick('-', '-', id(g), `(${id(g)}`)
const end = (g) => g.pick('+', '+', id(g), `(${id(g)}`)
const count = (g) => g.maybe('COUNT', g.integer(-1, 4))
// For a huge count that is within its bound, Redis's reply depends on how much memory it can get.
const claimCount = (g) => g.maybe('COUNT', g.pick(g.int(-1, 4), g.int(1, 4), '576460752303423488', 'x'))
const text = (g) => g.pick('a', 'b', 7, -5000, 2 ** 40, '', 'x'.repeat(70))
const fields = (g) =>
  g.pick(
    ['a', text(g)],
    g.repeat(1, 3, () => [text(g), text(g)]),
  )
const minIdle = (g) => g.pick(0, 0, 0, -1, LONG_IDLE, 'x')
const entriesRead = (g) => g.rarely('ENTRIESREAD', g.pick(-2, -1, 0, 1, 5, 'x'))

const newCounters = (g) => [g.maybe('ENTRIESADDED', g.int(-1, 30)), g.maybe('MAXDELETEDID', id(g))]

const trim = (g) => [
  g.pick(
    ['MAXLEN', g.maybe(g.pick('~', '~', '=')), g.integer(-1, 12)],
    ['MINID', g.maybe(g.pick('~', '~', '=')), id(g)],
  ),
  g.rarely('LIMIT', g.integer(-1, 6)),
]

function streamsAndIds(g, special) {
  const keys = g.repeat(1, 2, () => key(g))
  return ['STREAMS', keys, keys.map(() => g.pick(special, special, id(g)))]
}

const read = (g, block = []) => ['XREAD', count(g), block, streamsAndIds(g, g.pick('$', 0))]
const readAsGroup = (g, block = []) => [
  'XREADGROUP',
  g.shuffle(['GROUP', group(g), consumer(g)], count(g), g.rarely('NOACK'), block),
  streamsAndIds(g, '>'),
]

const age = (ms) => ({ type: ':', value: ms < LONG_IDLE ? 'recent' : ms < 1e9 ? 'old' : 'ancient' })

/** Times become rough ages, and the count of nodes in Redis's own radix tree is left out. */
function withoutTimes(reply) {
  if (reply.type === ':' && reply.value > 1e12 && reply.value < 1e13) return age(Date.now() - reply.value)
  if (!Array.isArray(reply.value)) return reply
  const items = reply.value.map((item, i) => {
    const label = reply.value[i - 1]?.value
    if (label === 'radix-tree-nodes') return { ...item, value: '?' }
    return label === 'idle' ? age(item.value) : withoutTimes(item)
  })
  return { ...reply, value: items }
}

function withoutIdleTimes(reply) {
  if (!Array.isArray(reply.value) || reply.value[0]?.type === ':') return reply
  return {
    ...reply,
    value: reply.value.map((row) => ({ ...row, value: row.value.with(2, age(row.value[2].value)) })),
  }
}

// When a millisecond has no sequence number left, Redis picks its error by an errno that it never set.
const add = (...args) =>
  normalised(['XADD', args], (reply) =>
    /too large to be stored|equal or smaller/.test(reply.value)
      ? { ...reply, value: 'ERR no such id is left' }
      : reply,
  )

export const info = (...args) => normalised(['XINFO', args], withoutTimes)

/** A mistake must not make a command depend on the clock. */
function allow(args) {
  const idle = /^x(auto)?claim$/i.test(args[0]) ? args[4] : /^idle$/i.test(args[3]) ? args[4] : 0
  return !(idle > 0 && idle < LONG_IDLE)
}

export const streamSequences = () => ({
  setup: (g) =>
    ['k0', 'k1'].flatMap((name) => [['XGROUP', 'CREATE', name, 'g', 0, 'MKSTREAM'], ...adds(g, name)]),
  inspect: ['k0', 'k1'].map((name) => info('STREAM', name, 'FULL', 'COUNT', 0)),
  allow,
  commands: [
    (g) => (g.chance(0.3) ? g.pick(...keyCommands)(g) : ['XLEN', key(g)]),
    (g) => ({ steps: adds(g, key(g)) }),
    (g) =>
      add(
        key(g),
        g.shuffle(g.rarely('NOMKSTREAM'), g.maybe(trim(g))),
        g.pick(id(g), `${g.int(4, 8)}-*`),
        fields(g),
      ),
    (g) => ['XTRIM', key(g), trim(g), g.rarely(trim(g))],
    (g) => ['XDEL', key(g), g.repeat(1, 4, () => id(g))],
    (g) =>
      g.pick(
        ['XRANGE', key(g), start(g), end(g), count(g)],
        ['XREVRANGE', key(g), end(g), start(g), count(g)],
      ),
    // Redis loses entries that are added behind deleted ones, so the last id moves back only in a copy.
    (g) => ({
      steps: g.chance(0.2)
        ? [['XSETID', key(g), '9-0', newCounters(g)]]
        : [
            ['COPY', key(g), 'copy'],
            ['XSETID', 'copy', id(g), newCounters(g), g.rarely('junk')],
            info('STREAM', 'copy'),
            'DEL copy',
          ],
    }),
    (g) => read(g),
    (g) => readAsGroup(g),
    (g) => readAsGroup(g),
    (g) => inTransaction(g.pick(read, readAsGroup)(g, ['BLOCK', g.pick(0, 10, -1, 'x')])),
    (g) =>
      g.pick(
        ['XGROUP', 'CREATE', key(g), group(g), g.pick('$', id(g)), g.maybe('MKSTREAM'), entriesRead(g)],
        ['XGROUP', 'SETID', key(g), group(g), g.pick('$', 0, id(g)), entriesRead(g)],
        ['XGROUP', g.pick('CREATECONSUMER', 'DELCONSUMER'), key(g), group(g), consumer(g)],
        ['XGROUP', 'DESTROY', key(g), 'f'],
      ),
    (g) => ['XACK', key(g), group(g), g.repeat(1, 4, () => id(g))],
    (g) =>
      normalised(
        [
          'XPENDING',
          key(g),
          group(g),
          g.maybe(g.rarely('IDLE', minIdle(g)), start(g), end(g), g.integer(-1, 9), g.maybe(consumer(g))),
        ],
        withoutIdleTimes,
      ),
    (g) => [
      'XCLAIM',
      key(g),
      group(g),
      consumer(g),
      minIdle(g),
      g.repeat(1, 5, () => id(g)),
      g.shuffle(
        g.maybe('FORCE'),
        g.maybe('JUSTID'),
        g.rarely('IDLE', g.pick(5 * LONG_IDLE, -5, 'x')),
        g.rarely('TIME', g.pick(5, -5, 2 ** 50)),
        g.rarely('RETRYCOUNT', g.int(-1, 5)),
        g.rarely('LASTID', id(g)),
      ),
    ],
    (g) => [
      'XAUTOCLAIM',
      key(g),
      group(g),
      consumer(g),
      minIdle(g),
      start(g),
      claimCount(g),
      g.maybe('JUSTID'),
    ],
    (g) => g.pick(info('STREAM', key(g), g.maybe('FULL', count(g))), info('CONSUMERS', key(g), group(g))),
    (g) => info('GROUPS', key(g)),
  ],
})

function adds(g, name) {
  let milliseconds = g.int(0, 6)
  return g.repeat(1, 8, () => add(name, `${(milliseconds += g.pick(0, 0, 1))}-*`, fields(g)))
}
