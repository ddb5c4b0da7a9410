import { describe, expect, test } from 'vitest'
import { randomBelow, seededRandom } from '../../../src/base/random.js'
import { RdbError, RdbTooLarge } from '../../../src/engine/rdb/format.js'
import { writeListpack } from '../../../src/engine/rdb/listpack.js'
import { dumpValue, restoreValue } from '../../../src/engine/rdb/payload.js'
import { SnapshotLoader } from '../../../src/engine/rdb/snapshot-loader.js'
import { Settings } from '../../../src/engine/settings/settings.js'
import { everyType, FAR_FUTURE, run } from '../../support/dataset.js'
import { bytes, littleEndian, payload, rdbFile, SAMPLES, string } from '../../support/rdb-samples.js'
import { openStored } from '../../support/stored-engine.js'

function load(engine, file) {
  const loader = new SnapshotLoader(engine)
  for (const byte of file) loader.push(Buffer.of(byte))
  loader.commit()
  return loader
}

const KEY = [0, string('key'), string('value')]

describe('an RDB file', () => {
  test.each(SAMPLES)('may hold $name', async ({ version, type, value, read, holds }) => {
    const { server, client } = await openStored()
    load(server.engine, rdbFile(version, type, string('key'), value))
    expect(await run(client, [read])).toEqual([holds])
  })

  test('may hold hints, expiries in seconds, empty collections and bytes after its end', async () => {
    const { server, client } = await openStored()
    const file = rdbFile(
      12,
      [250, string('repl-id'), string('abc'), 254, 0, 251, 2, 1, 244, 9, 2, 1],
      [253, littleEndian(2 ** 31 - 1, 4), 248, 5, KEY],
      [252, littleEndian(FAR_FUTURE, 8), 249, 200, 2, string('empty'), 0],
      [0, string('lasting'), 0xc1, littleEndian(-300, 2)],
    )
    const loader = load(server.engine, bytes(file, 'an end mark'))
    expect([loader.offset, loader.keys, loader.aux.get('repl-id')]).toEqual([file.length, 2, 'abc'])
    expect(await client.expiretime('key')).toBe(2 ** 31 - 1)
    expect([await client.get('lasting'), await client.ttl('lasting')]).toEqual(['-300', -1])
  })

  test('may have a checksum of zeros, which says that there is none', async () => {
    const { server } = await openStored()
    expect(load(server.engine, bytes('REDIS0010', KEY, 0xff, Buffer.alloc(8))).keys).toBe(1)
  })

  test.each([
    ['another kind of file', bytes('{"a": "json"}'), 0, 'does not start as an RDB file'],
    ['a later version', rdbFile(13), 0, 'RDB version 13 is not supported'],
    ["Valkey 9's format", bytes('VALKEY080', 0xff), 0, "Valkey's own format"],
    [
      'a field that expires too late',
      rdbFile(12, KEY, 24, string('h'), littleEndian(2 ** 48, 8), 1, 1, string('f'), string('v')),
      20,
      'deadline is out of range (key "h")',
    ],
    [
      "a module's value",
      rdbFile(9, 7, string('json')),
      9,
      'module\'s value (type 7) is not supported (key "json")',
    ],
    ["a module's data", rdbFile(9, 247), 9, "a module's own data"],
    ['a broken library', rdbFile(10, 245, string('#!lua')), 9, 'cannot be loaded: Invalid library metadata'],
    ['a library in an early form', rdbFile(10, 246, string('name')), 9, 'release candidate'],
    ['an unknown type', rdbFile(10, 99, string('k')), 9, 'type 99 is unknown'],
    [
      'a database past the last',
      rdbFile(10, 254, 16, KEY),
      9,
      'database 16 is used, and the "databases" setting is 16',
    ],
    ['a repeated key', rdbFile(10, KEY, KEY), 20, 'the key is repeated'],
    ['a wrong checksum', bytes('REDIS0010', KEY, 0xff, '12345678'), 21, 'checksum'],
    ['a missing end', rdbFile(10, KEY).subarray(0, 15), 9, 'ends too soon'],
  ])('is refused for %s, and the data stays', async (_, file, offset, reason) => {
    const { server, client } = await openStored()
    await client.set('before', 1)
    expect(() => load(server.engine, file)).toThrow(
      expect.objectContaining({ offset, message: expect.stringContaining(reason) }),
    )
    expect(await client.keys('*')).toEqual(['before'])
  })
})

describe('a RESTORE payload', () => {
  const settings = new Settings()
  const restore = (...value) => restoreValue(payload(10, value), settings, 1_000_000)
  const HUGE = [0x81, 0x7f, Buffer.alloc(7, 0xff)]
  const GIGABYTE_QUARTER = [0x80, 0x10, 0, 0, 0]

  test.each([
    ['a string longer than itself', [0, GIGABYTE_QUARTER, 'abc']],
    ['a string longer than any', [0, HUGE]],
    ['a compressed string longer than it can be', [0, 0xc3, 2, GIGABYTE_QUARTER, 0, 'a']],
    ['a list longer than itself', [1, HUGE, string('a')]],
    ['an intset longer than itself', [11, string(littleEndian(8, 4), littleEndian(2 ** 32 - 1, 4))]],
    ['an empty set', [2, 0]],
    ['a repeated member', [2, 2, string('a'), string('a')]],
    ['a field without a value', [16, string(writeListpack(['a']))]],
    ['a score that is no number', [5, 1, string('a'), Buffer.alloc(8, 0xff)]],
    ['a pending entry without a consumer', [15, 0, 0, 1, 0, 1, string('g'), 0, 0, 1, Buffer.alloc(24), 1, 0]],
  ])('is refused for %s', (_, value) => {
    expect(() => restore(value)).toThrow(RdbError)
    expect(() => restore(value)).not.toThrow(RdbTooLarge)
  })

  test('with the largest counters gives a value that can still be saved', () => {
    const largest = [0x81, Buffer.alloc(7, 0xff), 0xfe]
    const stream = restore(19, 0, 0, [1, 0], [0, 0], [0, 0], largest, 1, string('g'), [0, 0], largest, 0, 0)
    const saved = restoreValue(Buffer.from(dumpValue(stream, settings), 'latin1'), settings, Infinity)
    expect([saved.entriesAdded, saved.groups.get('g').entriesRead]).toEqual([2 ** 53 - 1, 2 ** 53 - 1])
  })

  test('is refused as soon as it expands past the memory that is left', () => {
    const match = [0xe0, 255, 0]
    const element = [0xc3, 32, [0x4a, 0x51], [0, 'a'], Array(10).fill(match)]
    expect(restore(1, 50, Array(50).fill(element)).at(0)).toBe('a'.repeat(2641))
    expect(() => restore(1, HUGE, Array(500).fill(element))).toThrow(RdbTooLarge)
  })

  test('may hold a stream entry that takes half of the memory that is left', async () => {
    const { client } = await openStored()
    await client.xadd('stream', '1-1', 'field', 'x'.repeat(50_000))
    expect(restoreValue(await client.dumpBuffer('stream'), settings, 100_000).size).toBe(1)
  })

  test('is refused before its packed elements or pending entries outgrow the memory that is left', () => {
    const restoreWithin =
      (room, ...value) =>
      () =>
        restoreValue(payload(10, value), settings, room)
    const pending = Array.from({ length: 60 }, (_, index) => [index, Buffer.alloc(23), 1])
    expect(restoreWithin(5000, 15, 0, 0, 1, 0, 1, string('g'), 0, 0, 60, pending, 0)).toThrow(RdbTooLarge)
    expect(restoreWithin(5000, 20, string(writeListpack(Array(100).fill(1))))).toThrow(RdbTooLarge)
  })

  test('with any bytes changed is either refused or gives a sound value', async () => {
    const { client } = await openStored({ rdbcompression: 'no' })
    await run(client, everyType())
    const keys = ['list:small', 'set:int64', 'hash:small', 'zset:small', 'stream', 'stream:emptied']
    const dumps = await Promise.all(keys.map((key) => client.dumpBuffer(key)))
    const originals = [...dumps, ...SAMPLES.map(({ type, value }) => payload(10, type, value))]
    const random = seededRandom('payloads')
    const outcomes = { refused: 0, restored: 0 }
    for (let round = 0; round < 2000; round++) {
      const changed = Buffer.from(originals[round % originals.length])
      for (let count = 1 + randomBelow(random, 3); count > 0; count--) {
        changed[randomBelow(random, changed.length - 10)] = randomBelow(random, 256)
      }
      let value
      try {
        value = restoreValue(changed, settings, 10_000_000)
      } catch (error) {
        if (!(error instanceof RdbError)) throw error
        outcomes.refused++
        continue
      }
      // What is let in must not spoil the next snapshot.
      const dumped = dumpValue(value, settings)
      expect(dumpValue(restoreValue(Buffer.from(dumped, 'latin1'), settings, Infinity), settings)).toBe(
        dumped,
      )
      outcomes.restored++
    }
    expect(Math.min(outcomes.refused, outcomes.restored)).toBeGreaterThan(200)
  })
})
