import { expect, test } from 'vitest'
import { parseDuration, parseLifetime } from '../../../src/base/duration.js'

test.each([
  [250, 250],
  ['250ms', 250],
  ['10m', 600_000],
  ['1.5 hours', 5_400_000],
  ['1.1s', 1100],
  ['40d', 3_456_000_000],
  ['10S', 10_000],
])('%j is %i ms', (value, expected) => {
  expect(parseDuration('wait', value)).toBe(expected)
})

test.each(['60', '', 'soon', '-5s', '0s', 0, -1, NaN, Infinity, '101y', null, undefined, 5n])(
  '%s is refused with the name of the argument',
  (value) => {
    expect(() => parseDuration('wait', value)).toThrow(/^wait must be a duration above zero/)
  },
)

test('zero and Infinity pass only where the rules allow them', () => {
  expect(parseDuration('wait', 0, { zero: true })).toBe(0)
  expect(parseDuration('wait', Infinity, { infinite: true })).toBe(Infinity)
})

test('a lifetime under 1000 needs its unit', () => {
  expect(() => parseLifetime('ttl', 60)).toThrow("'60s' or '60ms'")
  expect(parseLifetime('ttl', '60ms')).toBe(60)
  expect(parseLifetime('ttl', 1000)).toBe(1000)
})
