import { expect, test } from 'vitest'
import { describeAgainstRedis } from '../rig/index.js'
import { damagedHyperLogLogSequences, hyperLogLogSequences } from './sequences/hyperloglog.js'

const dense = (fill) => 'HYLL'.padEnd(15, '\0') + '\x80' + fill.repeat(12288 / fill.length)

describeAgainstRedis('HyperLogLog', (rig) => {
  test.for([
    ['sparse values', hyperLogLogSequences(), 3000],
    ['values that turn dense', hyperLogLogSequences(), 200],
    ['crowded and damaged values', damagedHyperLogLogSequences(), 20_000],
  ])('seeded sequences on %s give the same bytes', async ([, sequences, maxBytes]) => {
    await rig.configure({ 'hll-sparse-max-bytes': maxBytes })
    await rig.fuzz({ seeds: 1, notifications: 'Anm', watch: true, ...sequences })
  })

  test('a growing count is the same at every size', async () => {
    for (let added = 0; added < 10_000; added = 2 * added + 1) {
      const elements = Array.from({ length: added + 1 }, (_, at) => `user:${added + at}`)
      await rig.same(['PFADD', 'k', elements], 'PFCOUNT k', 'GET k')
    }
    await rig.same('PFDEBUG GETREG k')
  })

  test('registers that no elements are likely to give', async () => {
    // Every register is 32, 50, 51 and 63, and then a mixture.
    for (const fill of ['\x20\x08\x82', '\xb2\x2c\xcb', '\xf3\x3c\xcf', '\xff', '\xf3\x00\x41'])
      await rig.same(['SET', 'k', dense(fill)], 'PFCOUNT k', 'GET k', 'PFMERGE other k', 'GET other')
  })

  test('a dump of one server counts on in the other', async () => {
    const { engine, redis } = rig.client
    await rig.same('PFADD k a b c')
    await engine.call('RESTORE', 'crossed', 0, await redis.call('DUMP', 'k'))
    await redis.call('RESTORE', 'crossed', 0, await engine.call('DUMP', 'k'))
    expect(await rig.same('PFADD crossed c d', 'GET crossed', 'PFCOUNT crossed')).toBe(4)
  })
})
