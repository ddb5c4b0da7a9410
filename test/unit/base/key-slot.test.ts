import { expect, test } from 'vitest'
import { slotOfText } from '../../../src/base/key-slot.js'
import { KeyLayout } from '../../../src/client/keys.js'

test('the slot is the check value of the cluster specification', () => {
  expect(slotOfText('123456789')).toBe(0x31c3)
})

test('only a first, non-empty pair of braces is a hash tag', () => {
  expect(slotOfText('a{user}b{other}')).toBe(slotOfText('user'))
  expect(slotOfText('a{{user}}')).toBe(slotOfText('{user'))
  expect(slotOfText('{}user}')).not.toBe(slotOfText('user'))
})

const NAMES = ['plain', 'a}b', 'q:{}', '{}x}', 'a{b', '{tag}x', '{tag}y', '}{', 'größe}', '{']

test.each([
  ['', 'hf:', 'hf:lock:'],
  ['app:', 'hf:', ''],
  ['{app}:', 'hf:', 'mutex:'],
])('with prefixes %j, %j and %j, each lock has companions of its own in its slot', (...prefixes) => {
  const keys = new KeyLayout(...prefixes)
  const companions = NAMES.map((name) => keys.beside(keys.lock(name), 'queue'))
  expect(companions.map(slotOfText)).toEqual(NAMES.map((name) => slotOfText(keys.lock(name))))
  expect(new Set(companions).size).toBe(NAMES.length)
})

test('a prefix that would scatter a script over slots is refused', () => {
  expect(() => new KeyLayout('', 'a{}:', 'a{}:lock:')).toThrow(/^prefix must be/)
  expect(() => new KeyLayout('', '{a}:', '')).toThrow(/^lockPrefix must be/)
})
