import { Redis } from 'ioredis'
import { vi } from 'vitest'
import { seededRandom } from '../../src/base/random.js'

/** In the year 2200, so that stored samples never expire. */
export const FAR_FUTURE = 7_258_118_400_000

const range = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat()
const INTEGERS = [
  0,
  12,
  13,
  127,
  128,
  -1,
  -128,
  -129,
  4095,
  4096,
  -4096,
  -4097,
  32767,
  32768,
  -32769,
  2 ** 23,
]
  .concat(2 ** 31 - 1, 2 ** 31, -(2 ** 31), -(2 ** 31) - 1)
  .map(String)
  .concat('9223372036854775807', '-9223372036854775808')
const NEAR_INTEGERS = ['007', '-0', '+1', '1.0', ' 1', '1e3', '0x10', '9223372036854775808', '']
const EVERY_BYTE = Buffer.from(range(256, (byte) => byte))

/** Commands that make every type, in each of Redis's encodings, with the edge cases of each. */
export function everyType() {
  const noise = (length) => Buffer.from(seededRandom(length).hex(2 * length), 'hex')
  const texts = [...INTEGERS, ...NEAR_INTEGERS]
  return [
    ...texts.map((text) => ['SET', `string:${text}`, text]),
    ...[21, 63, 64, 16_383, 16_384].map((length) => ['SET', `noise:${length}`, noise(length)]),
    ['SET', EVERY_BYTE, EVERY_BYTE],
    ['SET', '', 'an empty name'],
    ['SET', 'compressible', 'abcabcabd'.repeat(2000)],
    ['SET', 'expiring', 'soon', 'PXAT', FAR_FUTURE],
    ['SETBIT', 'bitmap', 1000, 1],
    ['RPUSH', 'list:small', ...texts, 'x'.repeat(64), 'y'.repeat(4095), 'z'.repeat(4096)],
    ['RPUSH', 'list:large', ...range(600, (index) => `element ${index} of a long list`)],
    ['PEXPIREAT', 'list:large', FAR_FUTURE + 1],
    ['SADD', 'set:int16', 1, -2, 3],
    ['SADD', 'set:int32', 1, 70_000],
    ['SADD', 'set:int64', ...INTEGERS],
    ['SADD', 'set:large', ...range(200, (index) => `member:${index}`), ...texts],
    ['HSET', 'hash:small', ...texts.flatMap((text) => [text, text])],
    ['HSET', 'hash:large', ...range(200, (index) => [`field:${index}`, index]), 'binary', EVERY_BYTE],
    ['ZADD', 'zset:small', 1, 'a', 1.5, 'b', '-inf', 'c', 'inf', 'd', 1e-300, 'e', 0.1, 7, 2 ** 53, 'f'],
    ['ZADD', 'zset:large', ...range(200, (index) => [index / 7, `member:${index}`]), 'inf', 'top'],
    ...range(230, (index) => [
      [
        'XADD',
        'stream',
        `${1 + (index >> 1)}-${index % 2 ? 9 : 0}`,
        index % 7 ? 'n' : 'other',
        index,
        'same',
        'x',
      ],
    ]),
    ['XADD', 'stream', '18446744073709551615-18446744073709551614', 'a', 'x'.repeat(5000), 'b', 2, 'c', 3],
    ['XGROUP', 'CREATE', 'stream', 'workers', 0],
    ['XGROUP', 'CREATE', 'stream', 'idle', '50-0'],
    ['XGROUP', 'CREATECONSUMER', 'stream', 'idle', 'nobody'],
    ['XREADGROUP', 'GROUP', 'workers', 'ann', 'COUNT', 5, 'STREAMS', 'stream', '>'],
    ['XREADGROUP', 'GROUP', 'workers', 'bob', 'COUNT', 3, 'STREAMS', 'stream', '>'],
    ['XACK', 'stream', 'workers', '1-0'],
    ['XCLAIM', 'stream', 'workers', 'bob', 0, '2-0', 'TIME', 1_700_000_000_000, 'RETRYCOUNT', 7],
    ['XDEL', 'stream', '1-0', '60-9'],
    ['XADD', 'stream:emptied', '5-5', 'a', 1],
    ['XDEL', 'stream:emptied', '5-5'],
    ['XGROUP', 'CREATE', 'stream:unused', 'group', '$', 'MKSTREAM'],
    ['SELECT', 15],
    ['SET', 'expiring', 'in the last database', 'PXAT', FAR_FUTURE],
    ['SELECT', 0],
  ]
}

const asText = (reply) =>
  Buffer.isBuffer(reply) ? reply.toString('latin1') : Array.isArray(reply) ? reply.map(asText) : reply

/** Pipelines the commands, and gives their replies with bytes as latin1 text. */
export async function run(client, commands) {
  return asText(await Promise.all(commands.map(([name, ...args]) => client.callBuffer(name, ...args))))
}

const READERS = {
  string: (key) => ['GET', key],
  list: (key) => ['LRANGE', key, 0, -1],
  set: (key) => ['SMEMBERS', key],
  hash: (key) => ['HGETALL', key],
  zset: (key) => ['ZRANGE', key, 0, -1, 'WITHSCORES'],
  stream: (key) => ['XINFO', 'STREAM', key, 'FULL', 'COUNT', 0],
}

function withoutFields(reply, names) {
  if (!Array.isArray(reply)) return reply
  return reply.map((item, at) => (names.includes(reply[at - 1]) ? null : withoutFields(item, names)))
}

function normalise(type, value, ignored) {
  if (type === 'set') return value.sort()
  if (type === 'hash') return range(value.length / 2, (at) => [value.slice(2 * at, 2 * at + 2)]).sort()
  return type === 'stream' ? withoutFields(value, ['radix-tree-keys', 'radix-tree-nodes', ...ignored]) : value
}

/** What Redis 7.0's log does not keep of a stream. */
export const NOT_LOGGED = ['seen-time', 'entries-read', 'lag']

/** All of a server's data, in a form that is the same on every server. `ignored` names fields of XINFO. */
export async function contentsOf(client, ignored = []) {
  const contents = {}
  for (const [, db] of (await client.info('keyspace')).matchAll(/db(\d+):/g)) {
    const [, names] = await run(client, [
      ['SELECT', db],
      ['KEYS', '*'],
    ])
    const keys = names.map((name) => Buffer.from(name, 'latin1'))
    const each = (command) => run(client, keys.map(command))
    const types = await each((key) => ['TYPE', key])
    const expiries = await each((key) => ['PEXPIRETIME', key])
    const values = await each((key, at) => READERS[types[at]](key))
    names.forEach((name, at) => {
      contents[`${db}/${name}`] = [types[at], expiries[at], normalise(types[at], values[at], ignored)]
    })
  }
  await client.select(0)
  return contents
}

/** Plain replies and no second tries, so that a test sees what the server did. */
export const ONE_TRY = {
  protocol: 2,
  retryStrategy: () => null,
  maxRetriesPerRequest: 0,
  enableReadyCheck: false,
}

export function clientOf({ host, port }) {
  return new Redis({ host, port, ...ONE_TRY }).on('error', () => undefined)
}

export async function persistenceInfo(client) {
  const lines = (await client.info('persistence')).split('\r\n')
  return Object.fromEntries(lines.map((line) => line.split(/:(.*)/)))
}

/** Resolves, with INFO's fields, once no save or rewrite runs. */
export function jobsDone(client) {
  return vi.waitUntil(
    async () => {
      const info = await persistenceInfo(client)
      return info.rdb_bgsave_in_progress === '0' && info.aof_rewrite_in_progress === '0' && info
    },
    { interval: 2, timeout: 20_000 },
  )
}
