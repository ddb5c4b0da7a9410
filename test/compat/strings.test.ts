import { test } from 'vitest'
import { describeAgainstRedis, near } from './rig/index.js'

const KEYS = ['k0', 'k1', 'k2', 'k3']
const FAR = 4_000_000_000
const setup = () => ['LPUSH k3 wrongtype']
const inspect = KEYS.flatMap((key) => [`GET ${key}`, `TTL ${key}`])

const BAD_TIMES = [0, -1, 'x', '9223372036854775807', '-9223372036854775808']
const expiry = (g) =>
  g.pick(
    ['EX', 1000],
    ['PX', 2e6],
    ['EXAT', FAR],
    ['PXAT', FAR * 1000],
    ['EXAT', 1],
    ['EX', g.pick(...BAD_TIMES)],
  )
const bytes = (g) => g.repeat(0, 5, () => g.pick('\0', '\xff', '\xff', '\x0f', '\x80', 'a')).join('')
const word = (g) => g.repeat(0, 12, () => g.pick(...'abc')).join('')
const unit = (g) => g.maybe(g.pick('BIT', 'BYTE'))
const field = (g) => [
  g.pick('i1', 'u1', 'i5', 'u8', 'i8', 'u31', 'i53', 'u63', 'i64', g.pick('u64', 'i0', 'I8', 'u08', 'i8')),
  g.pick(g.int(-1, 40), `#${g.int(0, 3)}`),
]
const operand = (g) => g.pick(g.int(-300, 300), g.int(-2, 2), '4611686018427387904', '-4611686018427387905')

// A spoiled command must not set a short expiry, which would race, nor ask for half a gigabyte.
const allow = ([name, ...args]) =>
  !/^p?setex$/i.test(name) &&
  !args.some((arg, i) => /^px$/i.test(arg) && args[i + 1]?.length < 6) &&
  !(/^(setrange|setbit)$/i.test(name) && args[1]?.length > 5)

describeAgainstRedis('strings', (rig) => {
  test('setting and getting', () =>
    rig.fuzz({
      setup,
      inspect,
      allow,
      commands: [
        (g) => [
          ['SET', g.key(), g.string()],
          g.shuffle(g.rarely('NX'), g.rarely('XX'), g.maybe('GET'), g.rarely('KEEPTTL'), g.maybe(expiry(g))),
        ],
        (g) => ['GETEX', g.key(), g.maybe(expiry(g)), g.rarely('PERSIST')],
        (g) => [g.pick('SETEX', 'PSETEX'), g.key(), g.pick(1e6, 1e6, ...BAD_TIMES), g.string()],
        (g) => [g.pick('SETNX', 'GETSET', 'APPEND'), g.key(), g.string()],
        (g) => [g.pick('GET', 'GETDEL', 'STRLEN', 'TTL'), g.key()],
        (g) => ['MGET', g.repeat(1, 3, g.key)],
        (g) => [g.pick('MSET', 'MSETNX'), g.repeat(1, 2, () => [g.key(), g.string()])],
        (g) => ['SETRANGE', g.key(), g.pick(g.int(-1, 9), g.int(0, 9), 536870912, 'x'), g.string()],
        (g) => [g.pick('GETRANGE', 'SUBSTR'), g.key(), g.integer(), g.integer()],
      ],
    }))

  test('counting', () =>
    rig.fuzz({
      setup,
      inspect,
      commands: [
        (g) => ['SET', g.key(), g.integer()],
        (g) => [g.pick('INCR', 'DECR'), g.key()],
        (g) => [g.pick('INCRBY', 'DECRBY'), g.key(), g.integer()],
        (g) => ['APPEND', g.key(), g.int(0, 9)],
        (g) => ['OBJECT', 'ENCODING', g.pick('k0', 'k1', 'k2')],
      ],
    }))

  // Only sums that come out the same in the long doubles of x86 and ARM64.
  test('counting with fractions', () =>
    rig.fuzz({
      setup,
      inspect,
      commands: [
        (g) => ['INCRBYFLOAT', g.key(), g.int(-999, 999) / 16],
        (g) => [
          'INCRBYFLOAT',
          g.key(),
          g.pick('inf', 'nan', '', ' 1', '1 ', '.5', '5.', '+3', '1E3', '0x1p4', '1e', '-0'),
        ],
        (g) => ['INCRBYFLOAT', g.key(), g.pick('1e5000', '1e-5000', '0e99999', '.', '0x')],
        (g) => ({ steps: ['SET k0 0.1', ['INCRBYFLOAT', 'k0', g.int(-9, 9) / 10], 'DEL k0'] }),
        (g) => ['SET', g.key(), g.string()],
      ],
    }))

  test('longest common subsequences', () =>
    rig.fuzz({
      setup,
      seeds: 4,
      commands: [
        (g) => ['SET', g.pick('k0', 'k1'), word(g)],
        (g) => ['LCS', g.key(), g.key(), g.rarely('LEN'), g.maybe('IDX'), g.maybe('WITHMATCHLEN')],
        (g) => ['LCS', 'k0', 'k1', g.maybe('IDX'), g.maybe('MINMATCHLEN', g.integer(-1, 3))],
      ],
    }))

  test('bitmaps', () =>
    rig.fuzz({
      setup,
      inspect,
      allow,
      commands: [
        (g) => ['SET', g.pick('k0', 'k1'), bytes(g)],
        (g) => ['SETBIT', g.key(), g.pick(g.int(-1, 50), g.int(0, 9), 2 ** 32), g.pick(0, 1, 1, 2)],
        (g) => ['GETBIT', g.key(), g.integer(0, 50)],
        (g) => ['BITCOUNT', g.key(), g.maybe(g.integer(-30, 30), g.integer(-30, 30), unit(g))],
        (g) => ['BITCOUNT', g.key(), g.integer(), g.integer()],
        (g) => ['BITPOS', g.key(), g.int(0, 1), g.maybe(g.integer(), g.maybe(g.integer(-30, 30), unit(g)))],
        (g) => ['BITOP', g.pick('AND', 'OR', 'XOR', 'NOT'), g.key(), g.repeat(1, 3, g.key)],
        (g) => ['DEL', g.key()],
      ],
    }))

  test('bit fields', () =>
    rig.fuzz({
      setup,
      inspect,
      allow: (args) => args.every((arg, i) => arg.length < 6 || !/^[iu]\d/.test(args[i - 1])),
      commands: [
        (g) => [
          [g.pick('BITFIELD', 'BITFIELD', 'BITFIELD', 'BITFIELD_RO'), g.key()],
          g.repeat(0, 3, () => [
            g.maybe('OVERFLOW', g.pick('WRAP', 'SAT', 'FAIL')),
            g.pick(['GET', field(g)], [g.pick('SET', 'INCRBY'), field(g), operand(g)]),
          ]),
        ],
        (g) => ['BITFIELD', g.key(), 'GET', field(g)],
      ],
    }))

  test('a value keeps every byte', async () => {
    const everyByte = String.fromCharCode(...Array(256).keys())
    await rig.same(
      ['SET', everyByte, everyByte.repeat(500)],
      ['APPEND', everyByte, everyByte],
      ['GET', everyByte],
    )
  })

  test('a change in place keeps the expiry, and a replacement drops it', async () => {
    for (const change of [
      'APPEND k 1',
      'INCR k',
      'SETBIT k 1 1',
      'SETRANGE k 0 2',
      'GETSET k 1',
      'MSET k 1',
    ]) {
      await rig.same('SET k 1 EX 1000', change, near('TTL k', 5))
    }
  })
})
