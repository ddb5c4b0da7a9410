import { expect, test } from 'vitest'
import { Settings } from '../../../../src/engine/settings/settings.js'
import { StreamValue } from '../../../../src/engine/structures/stream.js'
import { IdMap } from '../../../../src/engine/structures/stream/id-map.js'
import { Generator } from '../../../compat/rig/generator.js'

const settings = new Settings()
const idsOf = (items) => [...items].map(({ id }) => id)

test('an IdMap behaves as a sorted array, in whatever order its items come and go', () => {
  const g = new Generator('ids')
  const map = new IdMap()
  const model = new Set()
  for (let turn = 0; turn < 12_000; turn++) {
    const id = BigInt(g.int(0, 2000))
    expect(map.get(id)?.id).toBe(model.has(id) ? id : undefined)
    if (model.delete(id)) map.delete(id)
    else if (turn < 4000) map.add({ id }, model.add(id))
    if (turn % 400 > 0) continue
    const sorted = [...model].sort((a, b) => Number(a - b))
    expect(idsOf(map.ascending(id))).toEqual(sorted.filter((other) => other >= id))
    expect(idsOf(map.descending(id))).toEqual(sorted.filter((other) => other <= id).reverse())
    expect([map.size, map.first?.id, map.last?.id]).toEqual([sorted.length, sorted[0], sorted.at(-1)])
  }
})

test('a stream behaves as an array through appends, deletions and trims', () => {
  const g = new Generator('stream')
  const stream = new StreamValue()
  const emptyBytes = stream.bytes
  let model = []
  for (let round = 0; round < 60; round++) {
    g.repeat(0, 150, () => {
      stream.append(stream.lastId + BigInt(g.int(1, 3)), ['field', 'v'.repeat(g.int(0, 90))], settings)
      model.push(stream.lastId)
    })
    const someId = () => BigInt(g.int(0, Number(stream.lastId)))
    for (const id of g.repeat(0, 60, someId)) {
      expect(stream.delete(id)).toBe(model.includes(id))
      model = model.filter((other) => other !== id)
    }
    const keep = g.pick({ length: g.int(0, 900) }, { from: someId() })
    const approximate = g.chance(0.5)
    const excess =
      'length' in keep ? Math.max(0, model.length - keep.length) : model.filter((id) => id < keep.from).length
    const trimmed = stream.trim({ keep, approximate, limit: Infinity })
    expect(excess - trimmed).toSatisfy((left) => left >= 0 && left <= (approximate ? 100 : 0))
    model = model.slice(trimmed)

    const from = someId()
    expect(idsOf(stream.ascending(from))).toEqual(model.filter((id) => id >= from))
    expect(idsOf(stream.descending(from))).toEqual(model.filter((id) => id <= from).reverse())
    expect([stream.size, stream.firstId]).toEqual([model.length, model[0] ?? 0n])
  }
  stream.trim({ keep: { length: 0 }, approximate: false, limit: Infinity })
  expect(stream.bytes).toBe(emptyBytes)
})

test('a clone shares no group, and a deleted group gives its bytes back', () => {
  const stream = new StreamValue()
  stream.append(1n, ['a', 'b'], settings)
  const withoutGroup = stream.bytes
  const group = stream.addGroup('g', 1n, 1)
  group.setPending({ id: 1n, consumer: group.addConsumer('alice', 0), deliveryTime: 5, deliveryCount: 1 })
  const clone = stream.clone()
  expect(clone.bytes).toBe(stream.bytes)

  stream.deleteGroup('g')
  expect(stream.bytes).toBe(withoutGroup)
  expect(idsOf(clone.groups.get('g').consumers.get('alice').pending.ascending())).toEqual([1n])
  clone.deleteGroup('g')
  expect(clone.bytes).toBe(withoutGroup)
})

test('an entry can be found after the last id was moved back behind an emptied block', () => {
  const stream = new StreamValue()
  for (const id of [10n, 20n]) stream.append(id, ['a', 'b'], settings)
  stream.delete(20n)
  stream.trim({ keep: { from: 15n }, approximate: false, limit: Infinity })
  stream.append(5n, ['a', 'b'], settings)
  expect(stream.get(5n)).toEqual({ id: 5n, fields: ['a', 'b'] })
})
