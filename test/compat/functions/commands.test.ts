import { expect, test } from 'vitest'
import { payload } from '../../support/rdb-samples.js'
import { describeAgainstRedis, normalised } from '../rig/index.js'
import { show } from '../rig/wire.js'

const load = (source, name = 'lib') => ['FUNCTION', 'LOAD', 'REPLACE', `#!lua name=${name}\n${source}`]
const register = (name, body, flags = []) =>
  `redis.register_function{function_name = '${name}', flags = {${flags.map((flag) => `'${flag}'`)}},
     callback = function(keys, args) ${body} end}\n`

/** Libraries and functions come in the order of Redis's hash tables. */
function sorted(reply) {
  if (!Array.isArray(reply.value)) return reply
  const items = reply.value.map(sorted)
  const areRecords = items.every(({ value }) => Array.isArray(value))
  return { ...reply, value: areRecords ? items.sort((a, b) => (show(a) < show(b) ? -1 : 1)) : items }
}
const list = (...options) => normalised(['FUNCTION', 'LIST', options], sorted)

const BODIES = [
  'return {keys, args}',
  "return redis.call('INCR', keys[1])",
  "return redis.pcall('GET', keys[1])",
  "redis.call('SET', keys[1], args[1]) error('late')",
  "redis.setresp(3) return redis.call('HGETALL', 'none')",
  "return redis.call('PUBLISH', 'channel', #args)",
  'calls = calls + 1 return calls',
  'return cjson.encode(args) .. math.floor(2.5)',
  'return KEYS',
  'return redis.replicate_commands()',
  "return redis.error_reply('MINE no')",
  "early.register_function('late', function() end)",
  'return early.call',
  'leak = 1',
  'return coroutine.wrap(function() coroutine.yield(#keys) end)()',
  "return loadstring('return type(redis.call)')()",
]
const FLAGS = ['no-writes', 'NO-WRITES', 'allow-oom', 'allow-stale', 'no-cluster', 'allow-cross-slot-keys']
const FUNCTION_NAMES = ['a', 'b', 'c', 'd']
const libraryName = (g) => g.pick('one', 'One', 'two', 'three')

function library(g) {
  const functions = [g.pick(...FUNCTION_NAMES), g.rarely(g.pick(...FUNCTION_NAMES))].flat().map((name) =>
    register(
      name,
      g.pick(...BODIES),
      g.repeat(0, 2, () => g.pick(...FLAGS)),
    ),
  )
  return `#!lua name=${libraryName(g)}\nlocal calls, early = 0, redis\n${functions.join('')}`
}

/** As FUNCTION DUMP would give it, without compression. */
function dumpOf(...codes) {
  const record = (code) => [245, 0x40 | (code.length >> 8), code.length & 255, ...Buffer.from(code)]
  return payload(10, ...codes.flatMap(record))
}

function fcall(g) {
  const keys = g.repeat(0, 2, g.key)
  const name = g.pick(...FUNCTION_NAMES, 'A')
  return [g.pick('FCALL', 'FCALL', 'FCALL_RO'), name, keys.length, keys, g.repeat(0, 2, g.string)]
}

/** Of several names that are taken, Redis reports whichever its hash table has first. */
const anyTakenName = (command) =>
  normalised(command, (reply) =>
    reply.type === '-'
      ? { ...reply, value: reply.value.replace(/Function \w already/, 'Function already') }
      : reply,
  )

describeAgainstRedis('functions', (rig) => {
  const same = (...commands) => rig.same('FUNCTION FLUSH', ...commands)

  test('seeded sequences give the same replies', () =>
    rig.fuzz({
      seeds: 3,
      setup: () => ['FUNCTION FLUSH'],
      inspect: [list('WITHCODE'), 'MGET k0 k1 k2 k3'],
      allow: (args) =>
        args[0].toUpperCase() !== 'FUNCTION' || /^(load|restore|delete|flush|list)$/i.test(args[1]),
      commands: [
        ...[fcall, fcall, fcall, fcall],
        (g) => ({ steps: ['MULTI', fcall(g), 'FUNCTION STATS', 'EXEC'] }),
        (g) => anyTakenName(['FUNCTION', 'LOAD', g.maybe('REPLACE'), library(g)]),
        (g) => anyTakenName(['FUNCTION', 'LOAD', 'REPLACE', library(g)]),
        (g) =>
          anyTakenName([
            'FUNCTION',
            'RESTORE',
            dumpOf(library(g)),
            g.maybe(g.pick('APPEND', 'REPLACE', 'FLUSH')),
          ]),
        (g) =>
          g.chance(0.1) ? ['FUNCTION', 'FLUSH', g.maybe('ASYNC')] : ['FUNCTION', 'DELETE', libraryName(g)],
        (g) => list(g.shuffle(g.maybe('WITHCODE'), g.maybe('LIBRARYNAME', g.pick('*', 'ONE', 't*', '')))),
        (g) => g.pick('FUNCTION STATS', 'FUNCTION KILL', 'FLUSHALL', 'SCRIPT FLUSH'),
      ],
    }))

  test('the first line of a library', () =>
    same(
      ...[
        ...[
          '',
          'x',
          '#!lua',
          '#!lua\n',
          '#!\n',
          '#!x name=a\n',
          '#!x name=-\n',
          '#!LUA NAME=a\n',
          '#!lua name=\n',
        ],
        ...[
          '#!lua name=a name=b\n',
          '#!lua flags=x\n',
          '#!lua "name=a\n',
          '#!lua "name=a"\r\n',
          '#! lua name=a\n',
        ],
        ...['#!lua name=a\0\n', ' #!lua name=a\n', '#!lua name=\xe9\n'],
      ].flatMap((line) => [
        ['FUNCTION', 'LOAD', 'REPLACE', line + register('f', '').replaceAll('\n', ' ')],
        list(),
      ]),
    ))

  test('what a library can reach while it loads', () => {
    const names = '_G string math pairs error pcall cjson KEYS redis redis.call redis.sha1hex redis.REPL_ALL'
    const values = [
      'redis.LOG_WARNING',
      'redis.REDIS_VERSION_NUM > 0 and 1',
      "('x'):rep(2)",
      'redis[1]',
      'redis[{}]',
    ]
    const describing = (value) =>
      load(`redis.register_function{function_name = 'f', callback = redis.log, description = ${value}}`)
    return same(
      ...[...names.split(' '), ...values].flatMap((value) => [describing(value), list()]),
      ...['a = 1', 'redis.a = 1', 'local a = nil + 1', '+', '', 'redis.log()', 'return 1'].map((source) =>
        load(source),
      ),
      'FCALL f 0',
    )
  })

  test('the arguments of redis.register_function', () => {
    const named = "function_name = 'f', callback = f"
    const calls = [
      ...[
        '()',
        '(1)',
        "('f')",
        "('f', 1)",
        '({}, f)',
        "('f', f, 1)",
        '(1, f)',
        "('', f)",
        "('a-b', f)",
        "('a\\0', f)",
      ],
      ...[
        '{}',
        '{1}',
        '{[true] = 1}',
        "{function_name = 'f'}",
        '{callback = f}',
        '{function_name = f}',
        '{callback = 1}',
      ],
      ...['description = {}', 'description = 5', 'flags = 1', 'flags = {1}', 'flags = {{}}', 'other = 1'].map(
        (more) => `{${named}, ${more}}`,
      ),
      "{FUNCTION_NAME = 'f', Callback = f, flags = {'no-cluster', 'no-writes', nil, 'x'}}",
      "('f', f) redis.register_function('f', f)",
    ]
    return same(
      ...calls.flatMap((call) => [load(`local function f() end redis.register_function${call}`), list()]),
    )
  })

  test('a dump of either server is restored by the other', async () => {
    await same(
      load(register('a', `return '${'long '.repeat(40)}'`), 'one'),
      load(register('b', 'return 2'), 'two'),
    )
    for (const wire of [rig.client.engine, rig.client.redis]) {
      const dump = await wire.call('FUNCTION', 'DUMP')
      expect(await same(['FUNCTION', 'RESTORE', dump], list('WITHCODE'), 'FCALL a 0', 'FCALL b 0')).toBe(2)
    }
  })

  test('a restore that fails changes nothing', () => {
    const code = (name, function_) => load(register(function_, `return '${name}'`), name)[3]
    const dumps = [
      dumpOf(code('new', 'c'), code('new', 'd')),
      dumpOf(code('new', 'c'), code('newer', 'c')),
      dumpOf(code('new', 'c'), 'broken'),
      dumpOf(code('one', 'c'), code('new', 'b')),
      dumpOf(code('one', 'b'), code('two', 'a')).subarray(1),
      payload(10, 0, 1, 97),
      payload(10, 245, 60, 97),
      payload(99),
      dumpOf(),
      '',
    ]
    return same(
      ...['APPEND', 'REPLACE', 'FLUSH'].flatMap((policy) =>
        dumps.flatMap((dump) => [
          ['FUNCTION', 'RESTORE', dumpOf(code('one', 'a'), code('two', 'b')), 'FLUSH'],
          ['FUNCTION', 'RESTORE', dump, policy],
          list(),
        ]),
      ),
    )
  })

  test('flags decide what runs on a full server', async () => {
    const write = "return redis.call('SET', 'k', 'v')"
    await same(
      load(
        register('a', 'return 1') + register('b', write, ['allow-oom']) + register('c', write, ['no-writes']),
      ),
    )
    await rig.configure({ maxmemory: 1 })
    await rig.same(
      'FCALL a 0',
      'FCALL b 0',
      'FCALL c 0',
      'FCALL_RO a 0',
      'FCALL_RO c 0',
      load(''),
      'FUNCTION DELETE lib',
    )
  })
})
