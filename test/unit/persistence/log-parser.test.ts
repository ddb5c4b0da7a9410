import fc from 'fast-check'
import { expect, test } from 'vitest'
import { encodeCommand } from '../../../src/engine/resp/encoder.js'
import { LogParser } from '../../../src/server/persistence/log-parser.js'

test('commands come back whole, however the file is split', () => {
  const argument = fc.string({
    unit: fc.constantFrom('a', '\r\n', '*1', '$', '#', '\0', '\xff'),
    size: 'medium',
  })
  const commands = fc.array(fc.array(argument, { minLength: 1, maxLength: 4 }), { maxLength: 5 })
  fc.assert(
    fc.property(commands, fc.integer({ min: 1, max: 40 }), (written, chunkSize) => {
      const file = Buffer.from(written.map((argv) => `#TS:1\r\n${encodeCommand(argv)}`).join(''), 'latin1')
      const parser = new LogParser()
      const read = []
      for (let at = 0; at < file.length; at += chunkSize) {
        parser.feed(file.subarray(at, at + chunkSize))
        for (let argv = parser.next(); argv; argv = parser.next()) read.push(argv)
      }
      expect([read, parser.recordEnd]).toEqual([written, file.length])
    }),
    { seed: 11, numRuns: 200 },
  )
})
