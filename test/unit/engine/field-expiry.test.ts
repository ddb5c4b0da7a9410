import { describe, expect, test, vi } from 'vitest'
import { Target } from '../../../src/engine/effects.js'
import { SnapshotEncoder } from '../../../src/engine/rdb/snapshot-encoder.js'
import { SnapshotLoader } from '../../../src/engine/rdb/snapshot-loader.js'
import { Generator } from '../../compat/rig/generator.js'
import { range, recordEffects, START, startEngine, useFakeTime } from './harness.js'

useFakeTime()

/** Moves the clock and fires no timer, so that only a command can find what has expired. */
const jump = (ms) => vi.setSystemTime(Date.now() + ms)

/** `h` has the field `gone`, which expires after 10 ms, and the field `kept`. */
function startWithHash() {
  const started = startEngine({ 'enable-debug-command': 'yes' })
  started.client.call('HSET h gone 5 kept 1', 'HPEXPIRE h 10 FIELDS 1 gone', 'RPUSH l h')
  return { ...started, effects: recordEffects(started.engine) }
}

function readAll(encoder) {
  const slices = []
  for (let slice; (slice = encoder.read());) slices.push(Buffer.from(slice))
  return Buffer.concat(slices)
}

function startFrom(file) {
  const started = startEngine({ 'enable-debug-command': 'yes' })
  const loader = new SnapshotLoader(started.engine)
  loader.push(file)
  loader.commit()
  return started
}

const READS = [
  ['HGET h gone', null],
  ['HMGET h gone kept', [null, '1']],
  ['HEXISTS h gone', 0],
  ['HSTRLEN h gone', 0],
  ['HLEN h', 1],
  ['HKEYS h', ['kept']],
  ['HVALS h', ['1']],
  ['HGETALL h', ['kept', '1']],
  ['HRANDFIELD h', 'kept'],
  ['HRANDFIELD h -3 WITHVALUES', ['kept', '1', 'kept', '1', 'kept', '1']],
  ['HSCAN h 0', ['0', ['kept', '1']]],
  ['HTTL h FIELDS 2 gone kept', [-2, -1]],
  ['SORT_RO l BY nosort GET *->gone', [null]],
]

describe('an expired field', () => {
  test.for([
    ...READS,
    ['HSETNX h gone 1', 1],
    ['HSET h gone 1', 1],
    ['HINCRBY h gone 1', 1],
    ['HINCRBYFLOAT h gone 1', '1'],
    ['HDEL h gone', 0],
    ['HPERSIST h FIELDS 1 gone', [-2]],
    ['HEXPIRE h 9 FIELDS 1 gone', [-2]],
  ])('is absent to %s, and its deletion is the first effect', ([command, reply]) => {
    const { client, effects } = startWithHash()
    jump(11)
    expect(client.call(command)).toEqual(reply)
    expect(effects[0]).toMatch(/^(MULTI; )?HDEL h gone/)
  })

  test.for(READS)('is absent to %s on a replica, which keeps it', ([command, reply]) => {
    const { client, effects, engine } = startWithHash()
    engine.keyspace.isReplica = true
    vi.advanceTimersByTime(1000)
    expect(client.call(command)).toEqual(reply)
    expect(effects).toEqual([])
    engine.keyspace.isReplica = false
    vi.advanceTimersByTime(1000)
    expect(effects).toEqual(['HDEL h gone'])
  })

  test('is still there for a command from the primary', () => {
    const { client, engine } = startWithHash()
    engine.keyspace.isReplica = true
    jump(11)
    const primary = engine.internalSession('primary')
    for (const line of ['HINCRBY h gone 1', 'HPERSIST h FIELDS 1 gone', 'HPEXPIREAT h 1 FIELDS 1 kept'])
      primary.execute(line.split(' '))
    expect(client.call('HGETALL h')).toEqual(['gone', '6'])
    primary.execute('HPERSIST h FIELDS 1 kept'.split(' '))
    expect(client.call('HLEN h')).toBe(2)
  })

  test('is absent to a write on a writable replica', () => {
    const { client, engine } = startWithHash()
    engine.keyspace.isReplica = true
    jump(11)
    expect(client.call('HINCRBY h gone 1')).toBe(1)
  })

  test.for([
    ['RENAME h to', 'to'],
    ['MOVE h 1', 'h'],
  ])('goes along with %s on a writable replica, and is deleted after a promotion', ([command, key]) => {
    const { client, effects, engine } = startWithHash()
    client.call('DEL l', 'HDEL h kept')
    engine.keyspace.isReplica = true
    jump(11)
    client.call(command)
    engine.keyspace.isReplica = false
    vi.advanceTimersByTime(1000)
    expect(effects.slice(2)).toEqual([command, `HDEL ${key} gone`])
    expect(engine.keyspace.bytes).toBe(0)
  })

  test('that was the last is announced under NOLOOP to the client whose read finds it', () => {
    const { client } = startWithHash()
    client.call('HDEL h kept', 'HELLO 3', 'CLIENT TRACKING ON BCAST NOLOOP')
    jump(11)
    client.send('HGET h gone')
    expect(client.replies()).toEqual([null, ['invalidate', ['h']]])
  })

  test('breaks a WATCH from its deadline on', () => {
    const { client } = startWithHash()
    jump(10)
    expect(client.call('WATCH h', 'MULTI', 'HPTTL h FIELDS 1 gone', 'EXEC')).toEqual([[0]])
    client.call('WATCH h')
    jump(1)
    expect(client.call('MULTI', 'EXEC')).toBe(null)
  })

  test('in a dump is deleted after the RESTORE', () => {
    const { client, effects } = startWithHash()
    const dump = client.call('DUMP h')
    jump(11)
    client.call(['RESTORE', 'copy', 0, dump])
    expect(effects).toEqual([`MULTI; RESTORE copy 0 ${dump}; HDEL copy gone; EXEC`])
  })
})

describe('active expiry', () => {
  test.for([
    ['RENAME h to', ['HDEL to gone']],
    ['COPY h to', ['HDEL h gone', 'HDEL to gone']],
    ['MOVE h 1', ['HDEL h gone']],
    ['SWAPDB 0 1', ['HDEL h gone']],
    ['HINCRBY h gone 1', ['HDEL h gone']],
    ['HSET h gone 1', []],
    ['HPERSIST h FIELDS 1 gone', []],
    ['SET h text', []],
    ['DEL h', []],
    ['FLUSHALL', []],
  ])('follows %s', ([command, expected]) => {
    const { client, effects } = startWithHash()
    client.call(command)
    vi.advanceTimersByTime(1000)
    expect(effects.slice(1).sort()).toEqual(expected)
  })

  test('takes a large hash in batches, and then its key', () => {
    const { client, engine } = startEngine({ 'notify-keyspace-events': 'EA' })
    const fields = range(2500)
    client.call(['HSET', 'h', ...fields.flatMap((field) => [field, 1])])
    client.call(['HEXPIRE', 'h', 100, 'FIELDS', fields.length, ...fields], 'PSUBSCRIBE *')
    vi.advanceTimersByTime(101_000)
    const events = client.replies().map((message) => message[2].split(':')[1])
    expect(events).toEqual(['hexpired', 'hexpired', 'hexpired', 'del'])
    expect(engine.keyspace.bytes).toBe(0)
  })
})

test('deadlines take memory only while they are there', () => {
  const { client, engine } = startEngine()
  client.call('HSET h a 1')
  const { bytes } = engine.keyspace
  client.call('HEXPIRE h 10 FIELDS 1 a')
  expect(engine.keyspace.bytes).toBeGreaterThan(bytes)
  client.call('HPERSIST h FIELDS 1 a')
  expect(engine.keyspace.bytes).toBe(bytes)
})

test('files and dumps are of version 12 only while a field has a deadline', () => {
  const { client, engine } = startWithHash()
  const versions = () => [
    readAll(new SnapshotEncoder(engine)).toString('latin1', 0, 9),
    client.call('DUMP h').at(-10).charCodeAt(0),
  ]
  expect(versions()).toEqual(['REDIS0012', 12])
  client.call('HPERSIST h FIELDS 1 gone')
  expect(versions()).toEqual(['REDIS0010', 10])
})

test('a snapshot in progress keeps the fields and deadlines of its start', () => {
  const { client, engine } = startWithHash()
  const encoder = new SnapshotEncoder(engine)
  vi.advanceTimersByTime(1000)
  client.call('HEXPIRE h 5 FIELDS 1 kept')
  vi.setSystemTime(START)
  expect(startFrom(readAll(encoder)).client.call('HPTTL h FIELDS 2 gone kept')).toEqual([10, -1])
})

test.for([1, 2, 3])('a replica that lags, and a snapshot, end up as their primary (seed %i)', (seed) => {
  const g = new Generator(seed)
  const [primary, replica] = range(2, () => startEngine({ 'enable-debug-command': 'yes' }))
  replica.engine.keyspace.isReplica = true
  const stream = []
  primary.engine.effects.subscribe(Target.replicas, (unit) => stream.push(...unit))
  const field = () => g.int(0, 20)
  const fields = () => ['FIELDS', 3, field(), field(), field()]
  for (let step = 0; step < 1000; step++) {
    primary.client.call(
      g.pick(
        ['HSET', g.key(), ...range(8, field)],
        [g.pick('HINCRBY', 'HINCRBYFLOAT', 'HSETNX', 'HDEL'), g.key(), field(), 1],
        ['HPEXPIRE', g.key(), g.int(0, 900), ...g.maybe(g.pick('NX', 'XX', 'GT', 'LT')), ...fields()],
        ['HPEXPIRE', g.key(), g.int(0, 900), ...fields()],
        g.pick(['HPERSIST', g.key(), ...fields()], ['COPY', g.key(), g.key(), 'REPLACE']),
      ),
    )
    vi.advanceTimersByTime(g.int(0, 9))
  }
  const session = replica.engine.internalSession('primary')
  for (const { argv } of stream) session.execute(argv)
  const loaded = startFrom(readAll(new SnapshotEncoder(primary.engine)))

  const contents = ({ client }) => [
    client.call('DEBUG DIGEST'),
    range(4, (at) => client.call(['HPTTL', `k${at}`, 'FIELDS', 21, ...range(21)])),
    range(4, (at) => client.call(`HLEN k${at}`)),
  ]
  expect(Math.max(...contents(primary)[1].flat())).toBeGreaterThan(0)
  expect(contents(replica)).toEqual(contents(primary))
  expect(contents(loaded)).toEqual(contents(primary))
  primary.client.call('DEL k0 k1 k2 k3')
  expect(primary.engine.keyspace.bytes).toBe(0)
})
