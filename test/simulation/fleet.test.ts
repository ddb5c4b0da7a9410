import { expect, test } from 'vitest'
import { simulate } from './fleet/simulate.js'

// `npm run simulate` runs hundreds more.
const SEEDS = Array.from({ length: 24 }, (_, index) => index + 1)

test.for(SEEDS)('every guarantee holds through the faults of seed %i', async (seed) => {
  expect((await simulate(seed)).violations).toEqual([])
})

test('a seed replays identically, whatever ran before it', async () => {
  const [first, other, again] = [await simulate(1), await simulate(2), await simulate(1)]
  expect(again.digest).toBe(first.digest)
  expect(again.commands).toEqual(first.commands)
  expect(other.digest).not.toBe(first.digest)
})
