import { expect, test } from 'vitest'
import { randomBelow, seededRandom } from '../../../src/base/random.js'
import { KeyTable } from '../../../src/engine/keyspace/key-table.js'
import { Dict } from '../../../src/engine/structures/dict.js'
import { hashOf } from '../../../src/engine/structures/hash-of.js'
import { range } from './harness.js'

test('a dictionary agrees with a Map while it grows over several pages and shrinks to nothing', () => {
  const random = seededRandom(1)
  const dict = new Dict()
  const model = new Map()
  let disagreements = 0
  for (const shareOfAdditions of [0.9, 0.1, 0.6]) {
    for (let step = 0; step < 40_000; step++) {
      const key = `k${randomBelow(random, 20_000)}`
      if (dict.get(key) !== model.get(key)) disagreements++
      if (random.fraction() < shareOfAdditions) {
        if (dict.set(key, step) === model.has(key)) disagreements++
        model.set(key, step)
      } else if (dict.delete(key) !== model.delete(key)) {
        disagreements++
      }
    }
  }
  expect([disagreements, dict.size]).toEqual([0, model.size])
  expect([...model.keys()].every((key) => dict.delete(key))).toBe(true)
  expect([dict.size, dict.has('k1'), dict.set('', 1), dict.get('')]).toEqual([0, false, true, 1])
})

test.each([0.1, 0.5, 0.9])(
  'a scan ends and misses no lasting key when %d of the changes are additions',
  (share) => {
    const random = seededRandom(share)
    const dict = new Dict()
    for (const key of range(2000, String)) dict.set(key, 0)
    const unseen = new Set(dict.keys())
    let cursor = 0
    do {
      cursor = dict.scan(cursor, 7, (key) => unseen.delete(key))
      for (let change = 0; change < 10 && dict.size > 0; change++) {
        const key = dict.keyAt(randomBelow(random, dict.size))
        if (random.fraction() < share) dict.set(random.hex(12), 0)
        else if (dict.delete(key)) unseen.delete(key)
      }
    } while (cursor !== 0)
    expect([...unseen]).toEqual([])
  },
)

test('keys that differ in one place spread evenly over the buckets', () => {
  for (const keyOf of [
    (i) => `user:${i}`,
    (i) => `${i}:user:profile`,
    (i) => '\0'.repeat(i % 64) + (i >> 6),
  ]) {
    const buckets = new Set(range(4096, (i) => hashOf(keyOf(i)) & 4095))
    // Chance fills 1 - 1/e of them: 2589, give or take 20.
    expect(buckets.size).toBeGreaterThan(2400)
  }
})

test('deadlines follow their keys as rows move, and come out soonest first', () => {
  const random = seededRandom(2)
  const table = new KeyTable()
  const model = new Map()
  for (let step = 0; step < 20_000; step++) {
    const key = `k${randomBelow(random, 1000)}`
    const row = table.has(key) ? table.indexOf(key) : table.append(key, 'v')
    const deadline = random.fraction() < 0.2 ? undefined : random.fraction()
    table.setDeadlineAt(row, deadline)
    model.set(key, deadline)
    if (random.fraction() < 0.3 && model.delete(key)) table.removeAt(row)
  }
  const order = []
  while (table.deadlines.size > 0) {
    const row = table.deadlines.rowAt(0)
    order.push([table.keyAt(row), table.deadlineAt(row)])
    table.removeAt(row)
  }
  expect(order).toEqual([...model].filter(([, deadline]) => deadline).sort((a, b) => a[1] - b[1]))
})
