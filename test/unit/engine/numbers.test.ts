import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { compileGlob } from '../../../src/engine/glob.js'
import { formatDouble } from '../../../src/engine/numbers/doubles.js'
import { addLongDoubles, parseLongDouble } from '../../../src/engine/numbers/long-double.js'
import { HOLDFAST_VERSION } from '../../../src/engine/version.js'

test.each([
  [0.1, '0.10000000000000001'],
  [-1.5, '-1.5'],
  [1e16, '10000000000000000'],
  [1e17, '1e+17'],
  [0.0001, '0.0001'],
  [0.00001, '1.0000000000000001e-05'],
  [5e-324, '4.9406564584124654e-324'],
  [2 ** -25, '2.9802322387695312e-08'],
  [3 * 2 ** -25, '8.9406967163085938e-08'],
])('%d prints as C prints it with 17 digits', (value, text) => expect(formatDouble(value)).toBe(text))

test.each([
  ['0.1', '0.2', '0.3'],
  ['1', '-1', '0'],
  ['0', '-1e-20', '0'],
  ['17179869184', '1.5', '17179869185.5'],
  ['1e30', '1', '1000000000000000000000000000001'],
  ['1e4932', '1e4932', undefined],
  ['inf', '1', undefined],
])('%s + %s as long doubles is %s', (left, right, sum) => {
  expect(addLongDoubles(parseLongDouble(left), parseLongDouble(right))).toBe(sum)
})

// A matcher that backtracks would not finish these.
test('patterns built to backtrack are matched', () => {
  const text = 'a'.repeat(200_000)
  for (const pattern of [`${'a*'.repeat(5000)}b`, `*${'a'.repeat(50_000)}b*`, `*${'a?'.repeat(200)}b*`]) {
    const matches = compileGlob(pattern)
    expect([matches(text), matches(`${text}b`)]).toEqual([false, true])
  }
})

test('the version that INFO gives is that of the package', () => {
  expect(HOLDFAST_VERSION).toBe(JSON.parse(readFileSync('package.json', 'utf8')).version)
})
