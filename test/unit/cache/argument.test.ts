import { parse } from 'node:querystring'
import { isDeepStrictEqual } from 'node:util'
import { runInNewContext } from 'node:vm'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { keyOfCall, snapshotOf } from '../../../src/patterns/cache/argument.js'

const SEEDED = { seed: 20, numRuns: 1500 }
/** As Redis gets it. */
const keyOf = (argument) => Buffer.from(keyOfCall('f', argument)).toString()

/** Few, and made of the encoding's own marks, so that near misses are common. */
const text = fc.string({
  unit: fc.constantFrom(...'a1n=#:,"\\()[]', 'null', 'true', '\ud800', '\ud801', '\ufffd', 'x'.repeat(195)),
  maxLength: 3,
})
const { argument } = fc.letrec((tie) => ({
  argument: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false, 0, -0, 1, 11, 1.1, Infinity, 1n, 11n, new Date(0), new Date(1)),
    text,
    fc.array(tie('argument'), { maxLength: 2 }),
    fc.dictionary(fc.oneof(text, fc.constant('__proto__')), fc.option(tie('argument'), { nil: undefined }), {
      maxKeys: 2,
    }),
  ),
}))

/** What the manual calls equal, as a value for `isDeepStrictEqual`. */
function meaningOf(value, isWhole = true) {
  if (isWhole && ['number', 'bigint'].includes(typeof value)) return String(value)
  if (Array.isArray(value)) return value.map((member) => meaningOf(member, false))
  if (typeof value !== 'object' || value === null || value instanceof Date) return value === 0 ? 0 : value
  const fields = Object.entries(value).filter(([, member]) => member !== undefined)
  return new Map(fields.map(([field, member]) => [field, meaningOf(member, false)]))
}

function reordered(value) {
  if (Array.isArray(value)) return value.map(reordered)
  if (typeof value !== 'object' || value === null || value instanceof Date) return value
  return Object.fromEntries(
    Object.entries(value)
      .map(([field, member]) => [field, reordered(member)])
      .reverse(),
  )
}

test('keys are equal exactly when arguments are', () => {
  const drawn = fc.sample(argument, { ...SEEDED, numRuns: 500 })
  // A string that spells another argument's key is the likeliest to be mistaken for it.
  const lookalikes = drawn.slice(0, 100).flatMap((each) => [keyOf(each).slice(2), keyOf(each).slice(3)])
  const all = [...drawn, ...drawn.slice(0, 100).map(reordered), ...lookalikes]
  const cases = all.map((each) => ({ key: keyOf(each), meaning: meaningOf(each) }))
  const faults = cases.flatMap((one, index) =>
    cases
      .slice(0, index)
      .filter((other) => (one.key === other.key) !== isDeepStrictEqual(one.meaning, other.meaning))
      .map((other) => [one, other]),
  )
  expect(faults).toEqual([])
  expect(cases.filter(({ key }) => key.startsWith('f:=#')).length).toBeGreaterThan(5)
})

test('no two of many arguments share a key unless they are equal, and no order of fields parts them', () => {
  const meanings = new Map()
  const property = fc.property(argument, (each) => {
    const key = keyOf(each)
    if (!meanings.has(key)) meanings.set(key, meaningOf(each))
    const isSame = isDeepStrictEqual(meanings.get(key), meaningOf(each))
    return isSame && key === keyOf(reordered(each)) && key === keyOf(snapshotOf(each)) && key.length <= 202
  })
  expect(fc.check(property, { ...SEEDED, numRuns: 10_000 }).counterexample).toBe(null)
})

test.each([
  [7, 'f:7'],
  ['7', 'f:7'],
  [7n, 'f:7'],
  ['/a b:c?d', 'f:/a b:c?d'],
  [true, 'f:=true'],
  ['=true', 'f:="=true"'],
  [{ shop: 'a', page: 2, sort: undefined }, 'f:=(page:2,shop:"a")'],
  [[new Date(0), 1n], 'f:=[1970-01-01T00:00:00.000Z,1n]'],
  [parse('page=2'), 'f:=(page:"2")'],
  [runInNewContext('({ at: [new Date(0)] })'), 'f:=(at:[1970-01-01T00:00:00.000Z])'],
])('%o is %s', (given, key) => expect(keyOf(given)).toBe(key))

const circular = {}
circular.self = circular

test.each([
  [NaN, ' must'],
  [{ filter: { price: NaN } }, '.filter.price must'],
  [{ 'a b': [1, () => {}] }, '["a b"][1] must'],
  [[undefined], '[0] must'],
  [{ id: new (class Id {})() }, '.id must'],
  [{ ids: new Set() }, '.ids must'],
  [{ day: new (class ZonedDate extends Date {})(0) }, '.day must'],
  [{ day: Object.assign(new Date(0), { zone: 'UTC' }) }, '.day must'],
  [{ ids: new (class Ids extends Array {})() }, '.ids must'],
  [{ ids: Object.assign([1], { shop: 'a' }) }, '.ids must'],
  [{ [Symbol('or')]: 1 }, ' must'],
  [{ at: new Date(NaN) }, '.at must be a valid Date'],
  [circular, '.self must be at most 32 levels'],
])('%o is refused, with its path', (given, start) => {
  const message = expect.stringContaining(`f's argument${start}`)
  expect(() => keyOf(given)).toThrow(expect.objectContaining({ code: 'BAD_ARGUMENT', message }))
})
