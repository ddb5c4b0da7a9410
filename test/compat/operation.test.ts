import { expect, test } from 'vitest'
import { Settings } from '../../src/engine/settings/settings.js'
import { anyOrder, describeAgainstRedis, normalised, shapeOnly } from './rig/index.js'

/** The lines of INFO that match, in any order and without timings. */
const infoLines = (section, wanted) =>
  normalised(['INFO', section], (reply) => {
    const lines = reply.value.split('\r\n').filter((line) => wanted.test(line))
    return {
      ...reply,
      value: lines
        .sort()
        .join()
        .replace(/(usec\w*|avg_ttl)=[\d.]+/g, ''),
    }
  })

const VALUES = ['0', '1', '-1', '600', 'x', '2mb', '3M', '1.5gb', 'KEA', 'Ag', 'AnKm', 'Elgn', 'ALLKEYS-lru']
// These would act on the test's own connections or data.
const NOT_TRIED = /^(requirepass|maxclients|timeout|databases|maxmemory)$/

describeAgainstRedis('operation', (rig) => {
  const names = new Settings().all().flatMap(({ name, aliases = [] }) => [name, ...aliases])

  test('each setting has the default of Redis', () => rig.same(...names.map((name) => `CONFIG GET ${name}`)))

  test('each setting takes and refuses what Redis does', async () => {
    for (const name of names.filter((each) => !NOT_TRIED.test(each))) {
      const [, original] = await rig.same(`CONFIG GET ${name}`)
      const tries = [...VALUES, original].flatMap((value) => [
        ['CONFIG', 'SET', name, value],
        `CONFIG GET ${name}`,
      ])
      await rig.same(...tries)
    }
  })

  test('CONFIG with several settings', async () => {
    await rig.configure({
      hz: 10,
      'lfu-log-factor': 10,
      'client-output-buffer-limit': 'replica 1mb 2 3 normal 0 0 0',
    })
    await rig.same(anyOrder('CONFIG GET lfu-* HZ hz nosuch hash-max-*-value client-output*', 2))
    for (const change of [
      'hz 20 lfu-log-factor x',
      'hz 20 HZ 30',
      'hz 20 nosuch 1',
      'hz 20 databases 1',
      'hz 20 hz',
    ]) {
      await rig.same(`CONFIG SET ${change}`, 'CONFIG GET hz')
    }
    await rig.same('CONFIG SET hz 20 lfu-log-factor 3', 'CONFIG GET hz', 'CONFIG GET lfu-log-factor')
  })

  test('INFO counts commands, errors, hits and keys', async () => {
    await rig.same(
      'CONFIG RESETSTAT',
      'SET a 1 EX 1000',
      'SET b x',
      'GET a',
      'GET none',
      'GET',
      'INCR b',
      'LPUSH a x',
    )
    await rig.same(
      'NOSUCH',
      'MULTI',
      'INCR b',
      'EXISTS a none',
      'EXEC',
      'MULTI',
      'GET',
      'EXEC',
      'CLIENT NOSUCH',
      'TTL a',
    )
    await rig.same(
      ['EVAL', "return redis.call('incr', 'b')", 0],
      ['EVAL', "return redis.pcall('incr', 'b')", 0],
    )
    await rig.same(
      ['EVAL', "redis.pcall('incr', 'b'); return redis.error_reply('MINE x')", 0],
      ['EVAL', "redis.call('get')", 0],
    )
    await rig.same(
      infoLines('commandstats', /^cmdstat/),
      infoLines('errorstats', /^errorstat/),
      infoLines('stats', /^(keyspace_|total_error|total_commands)/),
      infoLines('keyspace', /./),
      'INFO nosuch',
    )
  })

  test('SLOWLOG', async () => {
    const withoutTimes = (command) =>
      normalised(command, (reply) => ({
        ...reply,
        value: reply.value.flatMap(({ value }) => [value[3], value[5]]),
      }))
    await rig.configure({ 'slowlog-log-slower-than': 0, 'slowlog-max-len': 6 })
    await rig.same('SLOWLOG RESET', 'CLIENT SETNAME me', ['SADD', 's', 'x'.repeat(130), Array(40).fill('m')])
    await rig.same(
      'AUTH default pw',
      'MULTI',
      'GET k',
      'EXEC',
      ['EVAL', "return redis.call('ping')", 0],
      withoutTimes('SLOWLOG GET -1'),
    )
    await rig.same(
      'SLOWLOG LEN',
      shapeOnly('SLOWLOG GET 1'),
      'SLOWLOG GET -2',
      'SLOWLOG GET x',
      'SLOWLOG GET 1 2',
    )
  })

  test('MONITOR', async () => {
    const monitor = await rig.connect()
    await monitor.same('MONITOR')
    await rig.same(
      ['SET', 'k', 'a"\\\n\xff'.repeat(20_000)],
      'SELECT 2',
      'MULTI',
      'GET k',
      'EXEC',
      'AUTH default pw',
      'CONFIG GET hz',
    )
    await rig.same(['EVAL', "return redis.call('get', 'k')", 0])
    const [ours, theirs] = await Promise.all(
      [monitor.engine, monitor.redis].map(async (wire) =>
        (await wire.readMany(8)).map(({ value }) =>
          value.replace(/^\d+\.\d{6} (\[\d+) (?:(lua)|\S+)\]/, '$1 $2]'),
        ),
      ),
    )
    expect(ours).toEqual(theirs)
  })

  test('MEMORY USAGE, FUNCTION FLUSH, TIME and a locked DEBUG', () =>
    rig.same(
      ...[
        'SET k v',
        shapeOnly('MEMORY USAGE k SAMPLES 0'),
        'MEMORY USAGE none',
        'MEMORY USAGE k SAMPLES -1',
        'MEMORY USAGE k x',
      ],
      ...[
        'FUNCTION FLUSH',
        'FUNCTION FLUSH ASYNC',
        'FUNCTION FLUSH x',
        'FUNCTION FLUSH a b',
        'FUNCTION LIST',
      ],
      ...['TIME', 'DEBUG SLEEP 0'],
    ))
})
