import { expect, test } from 'vitest'
import { describeAgainstRedis, normalised, shapeOnly } from './rig/index.js'

const mapLeaves = (reply, change) =>
  Array.isArray(reply.value)
    ? { ...reply, value: reply.value.map((each) => mapLeaves(each, change)) }
    : change(reply)
const withoutFigures = (command) =>
  normalised(command, (reply) =>
    mapLeaves(reply, (leaf) => (leaf.type === ':' ? { ...leaf, value: 'n' } : leaf)),
  )
const typeOnly = (command) => normalised(command, ({ type }) => ({ type, value: '' }))
const latencystats = normalised('INFO latencystats', (reply) => ({
  ...reply,
  value: reply.value
    .replace(/=\d+\.\d{3}/g, '')
    .split('\r\n')
    .sort()
    .join(),
}))

describeAgainstRedis(
  'diagnostics',
  (rig) => {
    test('LATENCY keeps the spikes past its threshold', async () => {
      await rig.same(
        'DEBUG SLEEP 0.01',
        'LATENCY LATEST',
        'LATENCY GRAPH command',
        typeOnly('LATENCY DOCTOR'),
      )
      await rig.configure({ 'latency-monitor-threshold': 5 })
      await rig.same('DEBUG SLEEP 0.01', 'CONFIG SET latency-monitor-threshold 0')
      // A stall of the machine may add a spike on either side.
      for (const wire of [rig.client.engine, rig.client.redis]) {
        const [, second, last, worst] = (await wire.call('LATENCY', 'LATEST')).find(
          ([event]) => event === 'command',
        )
        expect(worst).toBeGreaterThanOrEqual(9)
        expect((await wire.call('LATENCY', 'HISTORY', 'command')).at(-1)).toEqual([second, last])
        expect(await wire.call('LATENCY', 'GRAPH', 'command')).toContain(`command - high ${worst} ms`)
      }
      await rig.same(
        'LATENCY RESET none Command',
        'LATENCY HISTORY command',
        shapeOnly('LATENCY RESET'),
        'LATENCY LATEST',
      )
    })

    test('LATENCY HISTOGRAM and INFO latencystats follow each command', async () => {
      await rig.same('CONFIG RESETSTAT', 'SET k v', 'CLIENT GETNAME', latencystats)
      await rig.same(withoutFigures('LATENCY HISTOGRAM SET nosuch get client'), 'LATENCY HISTOGRAM client|id')
      await rig.same('DEBUG SLEEP 0.002', 'DEBUG SLEEP 0.002')
      const [, [, calls, , buckets]] = await rig.client.engine.call('LATENCY', 'HISTOGRAM', 'debug')
      expect([calls, buckets.at(-1), buckets[0] > 1000]).toEqual([2, 2, true])
      const [, median] = /debug:p50=([\d.]+)/.exec(await rig.client.engine.call('INFO', 'latencystats'))
      expect(Number(median)).toBeGreaterThan(buckets[0] / 2)
      expect(Number(median)).toBeLessThan(buckets[0] + 1)

      await rig.configure({ 'latency-tracking-info-percentiles': '0 12.5 100' })
      await rig.same('CONFIG RESETSTAT', latencystats)
      await rig.configure({ 'latency-tracking': 'no' })
      await rig.same(latencystats, 'CONFIG RESETSTAT', 'GET k', 'LATENCY HISTOGRAM')
    })

    test('writes count toward the save rules as in Redis', async () => {
      const changes = () =>
        Promise.all(
          [rig.client.engine, rig.client.redis].map(async (wire) =>
            Number(/since_last_save:(\d+)/.exec(await wire.call('INFO', 'persistence'))[1]),
          ),
        )
      for (const command of [
        ...[
          'RPUSH l a b a c d e f g h',
          'LREM l 0 a',
          'LTRIM l 2 -1',
          'LPOP l 2',
          'LMOVE l m LEFT LEFT',
          'RENAME m n',
          'MOVE n 1',
          'LMPOP 1 l LEFT COUNT 9',
        ],
        ...[
          'HSET h a 1 b 2',
          'HDEL h a b c',
          'SADD s a b c d e f a',
          'SREM s a b z',
          'SMOVE s t c',
          'SPOP s 2',
        ],
        ...[
          'ZADD z 1 a 2 b 3 c 4 d 5 e 6 f',
          'ZADD z 1 a',
          'ZREM z a b',
          'ZPOPMIN z 2',
          'ZREMRANGEBYRANK z 0 -1',
        ],
        ...['XADD x 1 a b', 'XADD x 2 a b', 'XDEL x 1 2', 'MSET a 1 b 2', 'DEL a b c'],
      ]) {
        const before = await changes()
        await rig.same(command)
        const [engine, redis] = (await changes()).map((after, side) => after - before[side])
        expect.soft(engine, command).toBe(redis)
      }
    })

    test('a key keeps its uses when it is renamed or moved', async () => {
      await rig.configure({ 'maxmemory-policy': 'allkeys-lfu', 'lfu-log-factor': 0, 'lfu-decay-time': 0 })
      await rig.same('SET a x', 'GET a', 'PERSIST a', 'OBJECT FREQ a', 'RENAME a b', 'OBJECT FREQ b')
      await rig.same('MOVE b 1', 'SELECT 1', 'OBJECT FREQ b')
    })

    test('a key that RESTORE, COPY or RENAME replaces is announced as new', async () => {
      await rig.same('MSET a x b y')
      const payload = await rig.same('DUMP a')
      await rig.configure({ 'notify-keyspace-events': 'EAn' })
      const listener = await rig.connect()
      await listener.same('PSUBSCRIBE *')
      await rig.same(['RESTORE', 'b', 0, payload, 'REPLACE'], 'COPY a b REPLACE', 'RENAME a b')
      await listener.receive(7)
    })

    test('what tools ask of a server', () =>
      rig.same(
        ...['LOLWUT', 'LOLWUT VERSION 7', 'LOLWUT VERSION x', 'MODULE LIST', 'MEMORY PURGE'],
        ...['MEMORY DOCTOR', 'MEMORY MALLOC-STATS'].map(typeOnly),
        ...['WITHCODE LIBRARYNAME a', 'LIBRARYNAME', 'x'].map((options) => `FUNCTION LIST ${options}`),
      ))

    test('INFO has the sections of Redis', () =>
      rig.same(
        ...['INFO', 'INFO everything'].map((command) =>
          normalised(command, (reply) => ({ ...reply, value: reply.value.match(/^# \w+/gm).join() })),
        ),
      ))

    test('CONFIG SET refuses paths, and bad values of ignored directives', () =>
      rig.same(
        ...[
          'dir x',
          'dbfilename x',
          'logfile x',
          'maxmemory-clients x',
          'oom-score-adj-values 1',
          'acllog-max-len -1',
          'repl-backlog-size 0',
        ].map((change) => `CONFIG SET ${change}`),
      ))
  },
  { config: { 'enable-debug-command': 'yes' } },
)
