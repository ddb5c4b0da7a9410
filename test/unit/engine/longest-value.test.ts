import { expect, test } from 'vitest'
import { RdbInput } from '../../../src/engine/rdb/input.js'
import { RdbOutput } from '../../../src/engine/rdb/output.js'
import {
  contentOf,
  LONGEST_VALUE,
  MutableString,
  textOf,
} from '../../../src/engine/structures/mutable-string.js'

test('a bitmap of 2^32 bits, which no string can hold, is written to a snapshot and read back', () => {
  const bitmap = new MutableString()
  bitmap.write(LONGEST_VALUE - 3, 'end')
  expect(() => textOf(bitmap)).toThrow(/GETRANGE/)

  const output = new RdbOutput(true)
  output.string(contentOf(bitmap))
  const input = new RdbInput(Infinity)
  for (const chunk of output.take()) input.feed(chunk)
  const loaded = input.tryStringValue()
  expect([loaded.length, loaded.slice(LONGEST_VALUE - 4)]).toEqual([LONGEST_VALUE, '\0end'])
})
