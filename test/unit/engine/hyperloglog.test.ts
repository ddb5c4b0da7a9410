import { expect, test } from 'vitest'
import { range, recordEffects, startEngine } from './harness.js'

test('PFSELFTEST passes', () => {
  expect(startEngine().client.call('PFSELFTEST')).toBe('OK')
})

test('PFMERGE with no sources has its key, which Redis 7.0 overlooks', () => {
  expect(startEngine().client.call('COMMAND GETKEYS PFMERGE k')).toEqual(['k'])
})

test('a PFADD that meets damage halfway changes nothing', () => {
  const { client, engine } = startEngine()
  const halfOfTheRegisters = `${'HYLL\x01'.padEnd(16, '\0')}\x5f\xff`
  client.call(['SET', 'k', halfOfTheRegisters], 'COPY k other')
  const harmless = range(20).find((element) => client.call(`PFADD other ${element}`) === 1)
  const effects = recordEffects(engine)
  expect(client.call(['PFADD', 'k', harmless, ...range(20)]).message).toMatch(/^INVALIDOBJ/)
  expect([client.call('GET k'), effects]).toEqual([halfOfTheRegisters, []])
})
