import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { Crc64 } from '../../../src/engine/rdb/crc64.js'
import { RdbInput } from '../../../src/engine/rdb/input.js'
import { readListpack, writeListpack } from '../../../src/engine/rdb/listpack.js'
import { compress, decompress } from '../../../src/engine/rdb/lzf.js'
import { RdbOutput } from '../../../src/engine/rdb/output.js'

const SEEDED = { seed: 11, numRuns: 200 }
const latin1 = fc.uint8Array({ maxLength: 90 }).map((bytes) => Buffer.from(bytes).toString('latin1'))
const repetitive = fc
  .array(fc.tuple(latin1, fc.integer({ min: 1, max: 200 })), { maxLength: 5 })
  .map((runs) => runs.map(([text, times]) => text.repeat(times)).join(''))

describe('CRC-64', () => {
  test('gives the check value of the Jones polynomial', () => {
    const digest = new Crc64().update(Buffer.from('123456789')).digest()
    expect(digest.readBigUInt64LE()).toBe(0xe9c6d914c4b8d9can)
  })

  test('does not depend on how the bytes are split', () => {
    fc.assert(
      fc.property(fc.uint8Array({ maxLength: 99 }), fc.nat(99), (bytes, cut) => {
        const split = new Crc64().update(bytes.subarray(0, cut)).update(bytes.subarray(cut))
        expect(split.digest()).toEqual(new Crc64().update(bytes).digest())
      }),
      SEEDED,
    )
  })
})

describe('LZF', () => {
  test('shrinks what repeats, and gives up on what does not', () => {
    const target = Buffer.alloc(1000)
    expect(compress(Buffer.from('ab'.repeat(500)), 0, 1000, target, 996)).toBeLessThan(20)
    expect(compress(Buffer.from('abcdefghijklmnopqrstuvwxyz'), 0, 26, target, 22)).toBe(0)
  })

  test.each([
    ['a literal that runs past the input', [5, 97], 6],
    ['a match before the start', [0, 97, 0x20, 1], 4],
    ['a match without its distance', [0, 97, 0xe0, 1], 11],
    ['more output than declared', [0, 97, 0x20, 0], 3],
    ['less output than declared', [0, 97, 0x20, 0], 5],
  ])('refuses %s', (_, bytes, length) => {
    expect(() => decompress(Buffer.from(bytes), 0, bytes.length, Buffer.alloc(99), length)).toThrow('damaged')
  })
})

test('strings come back as they were written, however the bytes arrive', () => {
  const text = fc.oneof(latin1, repetitive, fc.integer().map(String), fc.double().map(String))
  fc.assert(
    fc.property(fc.array(text, { maxLength: 6 }), fc.integer({ min: 1, max: 300 }), (texts, chunkSize) => {
      const output = new RdbOutput(true)
      for (const each of texts) output.string(each)
      const bytes = Buffer.concat(output.take())
      const input = new RdbInput(Infinity)
      const read = []
      for (let at = 0; at < bytes.length; at += chunkSize) {
        if (!input.feed(bytes.subarray(at, at + chunkSize))) continue
        for (let each; (each = input.tryString()) !== undefined;) read.push(each)
      }
      expect(read).toEqual(texts)
    }),
    SEEDED,
  )
})

test('lengths and times keep their values at each change of width', () => {
  const lengths = [0n, 63n, 64n, 16_383n, 16_384n, 2n ** 32n - 1n, 2n ** 32n, 2n ** 64n - 1n]
  const times = [0, -1, 2 ** 32, 1_700_000_000_123, 2 ** 53 - 1, 2 ** 63 - 1024]
  const output = new RdbOutput(false)
  for (const length of lengths) output.length(length)
  for (const time of times) output.time(time)
  const input = new RdbInput(Infinity)
  input.feed(Buffer.concat(output.take()))
  expect(lengths.map(() => input.bigLength().next().value)).toEqual(lengths)
  expect(times.map(() => input.tryTime())).toEqual(times)
})

test('a listpack gives back its strings and integers', () => {
  const integer = fc.oneof(
    fc.integer({ min: -5000, max: 5000 }),
    fc.integer(),
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  )
  fc.assert(
    fc.property(fc.array(fc.oneof(latin1, repetitive, integer)), (elements) => {
      expect(readListpack(writeListpack(elements))).toEqual(elements.map(String))
    }),
    SEEDED,
  )
})
