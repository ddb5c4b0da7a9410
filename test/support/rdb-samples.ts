// Values in the layouts that Redis 7.0 does not write, put together byte by byte from the format's description.
import { Crc64 } from '../../src/engine/rdb/crc64.js'
import { writeListpack } from '../../src/engine/rdb/listpack.js'

/** Numbers are single bytes, strings are latin1, and arrays are flattened. */
export function bytes(...parts) {
  const toBuffer = (part) => (typeof part === 'number' ? Buffer.of(part) : Buffer.from(part, 'latin1'))
  return Buffer.concat(parts.flat(Infinity).map(toBuffer))
}

export function littleEndian(value, size) {
  const buffer = Buffer.alloc(8)
  buffer.writeBigInt64LE(BigInt(value))
  return buffer.subarray(0, size)
}

/** An RDB string of up to 16,383 bytes. */
export function string(...parts) {
  const content = bytes(parts)
  const { length } = content
  return bytes(length < 64 ? length : [0x40 | (length >> 8), length & 255], content)
}

const withChecksum = (content) => bytes(content, new Crc64().update(content).digest())

export const payload = (version, ...value) => withChecksum(bytes(value, version, 0))

export function rdbFile(version, ...records) {
  const content = bytes(`REDIS${String(version).padStart(4, '0')}`, records, 0xff)
  return version >= 5 ? withChecksum(content) : content
}

/** Each entry is given as its encoding and content. */
function ziplist(...entries) {
  let previous = 0
  const body = bytes(
    entries.map((entry) => {
      const whole = bytes(previous < 254 ? previous : [0xfe, littleEndian(previous, 4)], entry)
      previous = whole.length
      return whole
    }),
  )
  const header = [littleEndian(body.length + 11, 4), littleEndian(body.length + 10 - previous, 4)]
  return string(header, littleEndian(entries.length, 2), body, 0xff)
}

const LONG = 'x'.repeat(300)
const EVERY_ENTRY = ziplist(
  string('a'),
  string(LONG),
  0xf1,
  0xfd,
  [0xfe, 0x80],
  [0xc0, littleEndian(-300, 2)],
  [0xf0, littleEndian(-70_000, 3)],
  [0xd0, littleEndian(2 ** 31 - 1, 4)],
  [0xe0, littleEndian(-(2n ** 63n), 8)],
  [0x80, 0, 0, 0, 2, 'hi'],
)
const ENTRY_TEXTS = `a ${LONG} 0 12 -128 -300 -70000 2147483647 -9223372036854775808 hi`.split(' ')

const rawId = (ms) => bytes(Buffer.alloc(7), ms, Buffer.alloc(8))
const NODE = [string(rawId(1)), string(writeListpack([2, 0, 1, 'f', 0, 2, 0, 0, 'v', 4, 2, 1, 0, 'w', 4]))]
const PENDING = [1, rawId(1), littleEndian(1000, 8), 3]
const streamSample = {
  read: ['XINFO', 'STREAM', 'key', 'FULL'],
  // prettier-ignore
  holds: [
    'length', 2, 'radix-tree-keys', 1, 'radix-tree-nodes', 2, 'last-generated-id', '2-0',
    'max-deleted-entry-id', '0-0', 'entries-added', 2, 'recorded-first-entry-id', '1-0',
    'entries', [['1-0', ['f', 'v']], ['2-0', ['f', 'w']]],
    'groups', [[
      'name', 'g', 'last-delivered-id', '1-0', 'entries-read', 1, 'lag', 1,
      'pel-count', 1, 'pending', [['1-0', 'c', 1000, 3]],
      'consumers', [['name', 'c', 'seen-time', 2000, 'pel-count', 1, 'pending', [['1-0', 1000, 3]]]],
    ]],
  ],
}

/** `version` is the first RDB version with the layout. */
export const SAMPLES = [
  {
    name: 'a sorted set with scores as text',
    version: 1,
    type: 3,
    value: [3, string('a'), string('1.5'), string('b'), 254, string('c'), 255],
    read: ['ZRANGE', 'key', 0, -1, 'WITHSCORES'],
    holds: ['c', '-inf', 'a', '1.5', 'b', 'inf'],
  },
  {
    name: 'a zipmap',
    version: 2,
    type: 9,
    value: string(2, 1, 'a', 2, 3, 'xy', '???', 1, 'b', 1, 0, 'z', 0xff),
    read: ['HMGET', 'key', 'a', 'b'],
    holds: ['xy', 'z'],
  },
  {
    name: 'a ziplist list',
    version: 2,
    type: 10,
    value: EVERY_ENTRY,
    read: ['LRANGE', 'key', 0, -1],
    holds: ENTRY_TEXTS,
  },
  {
    name: 'a ziplist sorted set',
    version: 2,
    type: 12,
    value: ziplist(string('a'), 0xf2, string('b'), string('2.5')),
    read: ['ZRANGE', 'key', 0, -1, 'WITHSCORES'],
    holds: ['a', '1', 'b', '2.5'],
  },
  {
    name: 'a ziplist hash',
    version: 4,
    type: 13,
    value: ziplist(string('a'), 0xf2, 0xf3, string('b')),
    read: ['HMGET', 'key', 'a', '2'],
    holds: ['1', 'b'],
  },
  {
    name: 'a quicklist of ziplists',
    version: 7,
    type: 14,
    value: [2, EVERY_ENTRY, ziplist(string('end'))],
    read: ['LRANGE', 'key', 0, -1],
    holds: [...ENTRY_TEXTS, 'end'],
  },
  {
    name: 'a stream of Redis 5',
    version: 9,
    type: 15,
    value: [
      1,
      NODE,
      2,
      [2, 0],
      1,
      string('g'),
      [1, 0],
      PENDING,
      1,
      string('c'),
      littleEndian(2000, 8),
      1,
      rawId(1),
    ],
    ...streamSample,
  },
  {
    name: 'a quicklist with a plain node',
    version: 10,
    type: 18,
    value: [2, 1, string('plain'), 2, string(writeListpack(['packed']))],
    read: ['LRANGE', 'key', 0, -1],
    holds: ['plain', 'packed'],
  },
  {
    name: 'a listpack set',
    version: 11,
    type: 20,
    value: string(writeListpack(['a', 7])),
    read: ['SMISMEMBER', 'key', 'a', '7', 'b'],
    holds: [1, 1, 0],
  },
  ...[
    [22, [2, 0, string('a'), string('1'), 0x81, littleEndian(9e12, 8).reverse(), string('b'), string('2')]],
    [23, string(writeListpack(['b', 2, 9e12, 'a', 1, 0]))],
    [24, [littleEndian(9e12 - 4, 8), 2, 0, string('a'), string('1'), 5, string('b'), string('2')]],
    [25, [littleEndian(9e12, 8), string(writeListpack(['b', 2, 9e12, 'a', 1, 0]))]],
  ].map(([type, value]) => ({
    name: `a hash whose fields expire, of type ${type}`,
    version: 12,
    type,
    value,
    read: ['HPEXPIRETIME', 'key', 'FIELDS', 2, 'a', 'b'],
    holds: [-1, 9e12],
  })),
  {
    name: 'a stream of Redis 7.2',
    version: 11,
    type: 21,
    value: [
      [1, NODE, 2, [2, 0], [1, 0], [0, 0], 2],
      [1, string('g'), [1, 0], 1, PENDING],
      [1, string('c'), littleEndian(2000, 8), littleEndian(1500, 8), 1, rawId(1)],
    ],
    ...streamSample,
  },
]
