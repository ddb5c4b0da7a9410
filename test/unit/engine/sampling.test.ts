import { expect, test } from 'vitest'
import { seededRandom } from '../../../src/base/random.js'
import { sampleIndexes } from '../../../src/engine/commands/collections/sampling.js'
import { startEngine } from './harness.js'

const random = seededRandom('sampling')

test('a sample without repeats has different indexes, whatever share of the whole it is', () => {
  for (const count of [0, 1, 25, 49, 50, 51]) {
    const indexes = sampleIndexes(random, 50, count)
    expect(new Set(indexes).size).toBe(Math.min(count, 50))
    expect(indexes.filter((index) => !(index >= 0 && index < 50))).toEqual([])
  }
})

test.for([3, -3])('each index is as likely as any other for a count of %i', (count) => {
  const hits = new Array(10).fill(0)
  for (let round = 0; round < 10_000; round++)
    for (const index of sampleIndexes(random, 10, count)) hits[index]++
  for (const hit of hits) expect(Math.abs(hit - 3000)).toBeLessThan(200)
})

test('a sample with more repeats than a reply can hold is refused', () => {
  const { client } = startEngine()
  expect(client.call('SADD k m', ['SRANDMEMBER', 'k', -(2 ** 40)]).message).toMatch('out of range')
})
