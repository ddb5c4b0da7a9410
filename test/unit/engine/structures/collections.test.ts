import { describe, expect, test } from 'vitest'
import { Settings } from '../../../../src/engine/settings/settings.js'
import { Deque } from '../../../../src/engine/structures/deque.js'
import { HashValue } from '../../../../src/engine/structures/hash.js'
import { ListValue } from '../../../../src/engine/structures/list.js'
import { SetValue } from '../../../../src/engine/structures/set.js'
import { SortedSetValue } from '../../../../src/engine/structures/sorted-set.js'
import { Generator } from '../../../compat/rig/generator.js'

const settings = new Settings()
/** Sizes on both sides of each change of form. */
const SIZES = [8, 100, 1500]

/** Grows and then shrinks: `step` is told whether to add. `check` runs now and then. */
function exercise(size, step, check) {
  const g = new Generator(size)
  for (let turn = 0; turn < 6 * size; turn++) {
    step(g, g.chance(turn < 3 * size ? 0.8 : 0.2))
    if (turn % Math.ceil(size / 4) === 0) check(g)
  }
}

function expectSameAsClone(value, list) {
  const clone = value.clone()
  expect(list(clone)).toEqual(list(value))
  expect(clone.encoding).toBe(value.encoding)
}

function scanAll(value, between) {
  const seen = new Set()
  let cursor = 0
  do {
    cursor = value.scan(cursor, 7, (name) => seen.add(name))
    between()
  } while (cursor !== 0)
  return seen
}

describe.each(SIZES)('with about %i items', (size) => {
  test('a deque behaves as an array', () => {
    const deque = new Deque()
    const model = []
    exercise(
      size,
      (g, adds) => {
        const method = adds ? g.pick('push', 'push', 'unshift') : g.pick('pop', 'shift', 'shift')
        const item = g.int(0, 1e6)
        const results = [deque[method](item), model[method](item)]
        if (!adds) expect(results[0]).toBe(results[1])
      },
      () => expect(deque.slice(0, deque.length)).toEqual(model),
    )
  })

  test('a list behaves as an array, and counts its bytes as a fresh one does', () => {
    const list = new ListValue()
    const model = []
    exercise(
      size,
      (g, adds) => {
        const item = 'x'.repeat(g.int(0, 40))
        const end = g.pick('LEFT', 'RIGHT')
        const index = g.int(0, model.length)
        if (adds && g.chance(0.3)) {
          list.insert(index, item)
          model.splice(index, 0, item)
        } else if (adds) {
          list.push(end, item)
          model[end === 'LEFT' ? 'unshift' : 'push'](item)
        } else if (g.chance(0.3)) {
          for (let removed = list.remove(item, end, 2); removed > 0; removed--) {
            model.splice(end === 'LEFT' ? model.indexOf(item) : model.lastIndexOf(item), 1)
          }
        } else if (model.length > 0) {
          expect(list.pop(end)).toBe(end === 'LEFT' ? model.shift() : model.pop())
        }
      },
      () => {
        expect([...list.values()]).toEqual(model)
        if (size < 100 || model.length > 200) expect(list.bytes).toBe(list.clone().bytes)
      },
    )
  })

  test('a hash behaves as a Map, and gives back the bytes of what it drops', () => {
    const hash = new HashValue()
    const model = new Map()
    exercise(
      size,
      (g, adds) => {
        const [field, value] = [`f${g.int(0, size)}`, 'v'.repeat(g.int(0, 40))]
        expect(hash.get(field)).toBe(model.get(field))
        if (!adds) return expect(hash.delete(field)).toBe(model.delete(field))
        expect(hash.set(field, value, settings)).toBe(!model.has(field))
        model.set(field, value)
      },
      () => {
        expect([...hash.entries()].sort()).toEqual([...model].sort())
        expectSameAsClone(hash, (each) => [...each.entries()])
      },
    )
    for (const field of model.keys()) hash.delete(field)
    const emptied = new HashValue()
    emptied.set('field', 'v'.repeat(hash.encoding === 'hashtable' ? 100 : 1), settings)
    emptied.delete('field')
    expect(hash.bytes).toBe(emptied.bytes)
  })

  test.for(['', 'm'])('a set of members like "%s7" behaves as a Set', (prefix) => {
    const set = new SetValue()
    const model = new Set()
    exercise(
      size,
      (g, adds) => {
        const member = prefix + (g.pick(0n, -(2n ** 62n), 2n ** 53n - 4n) + BigInt(g.int(0, size >> 1)))
        expect(set.has(member)).toBe(model.has(member))
        if (!adds) return expect(set.delete(member)).toBe(model.delete(member))
        expect(set.add(member, settings)).toBe(!model.has(member))
        model.add(member)
      },
      () => {
        const order = set.encoding === 'intset' ? (a, b) => Number(BigInt(a) - BigInt(b)) : undefined
        expect(order ? set.toArray() : set.toArray().sort()).toEqual([...model].sort(order))
        expectSameAsClone(set, (each) => each.toArray())
      },
    )
  })

  test('a sorted set keeps the order and the ranks of a sorted array', () => {
    const zset = new SortedSetValue()
    const model = new Map()
    exercise(
      size,
      (g, adds) => {
        const [member, score] = [`m${g.int(0, size)}`, g.int(-size, size) / 8 + 0]
        expect(zset.scoreOf(member)).toBe(model.get(member))
        if (!adds) return expect(zset.delete(member)).toBe(model.delete(member))
        expect(zset.set(member, score, settings)).toBe(!model.has(member))
        model.set(member, score)
      },
      (g) => {
        const sorted = [...model].sort((a, b) => a[1] - b[1] || (a[0] < b[0] ? -1 : 1))
        expect([...zset.entries()]).toEqual(sorted)
        expect(sorted.map(([member]) => zset.rankOf(member))).toEqual([...sorted.keys()])
        const count = g.int(0, sorted.length)
        const backwards = []
        zset.walk(count - 1, count, true, (...entry) => backwards.unshift(entry))
        expect(backwards).toEqual(sorted.slice(0, count))
        expectSameAsClone(zset, (each) => [...each.entries()])
      },
    )
  })
})

test.for([
  [HashValue, (hash, name) => hash.set(name, '', settings)],
  [SetValue, (set, name) => set.add(name, settings)],
  [SortedSetValue, (zset, name) => zset.set(name, 0, settings)],
])('a scan of a %o meets all that stays, while the rest comes and goes', ([Type, add]) => {
  const g = new Generator('scan')
  const value = new Type()
  for (let i = 0; i < 1000; i++) add(value, `${i % 2 ? 'stays' : 'goes'}${i >> 1}`)
  const seen = scanAll(value, () => {
    g.repeat(0, 12, () => value.delete(`goes${g.int(0, 600)}`))
    g.repeat(0, 6, () => add(value, `goes${g.int(0, 600)}`))
  })
  expect([...seen].filter((name) => name.startsWith('stays'))).toHaveLength(500)
})
