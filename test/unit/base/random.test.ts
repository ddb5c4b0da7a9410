import { expect, test } from 'vitest'
import { randomBelow, seededRandom } from '../../../src/base/random.js'

test('a seed fixes the sequence', () => {
  expect(seededRandom(7).hex(40)).toBe(seededRandom(7).hex(40))
  expect(seededRandom(7).hex(40)).not.toBe(seededRandom(8).hex(40))
})

test('draws spread evenly', () => {
  const random = seededRandom(1)
  const counts = Array(10).fill(0)
  for (let draw = 0; draw < 100_000; draw++) counts[randomBelow(random, 10)]++
  for (const count of counts) expect(Math.abs(count - 10_000)).toBeLessThan(400)
})
