import { describe, expect, onTestFinished, test } from 'vitest'
import { connect } from '../../../src/index.js'
import { has } from '../../support/programs.js'
import { startRedis } from '../../support/redis-server.js'
import { shareOf } from './items.js'

const MILLION = 1_000_000

/** Keys that differ only in their last digits, which a weak hash would bunch together. */
function* ids(from, count) {
  for (let id = from; id < from + count; id++) yield `customer:${100 * MILLION + id}`
}

const TARGETS = [
  { name: 'engine', start: async () => ({ url: 'memory://', stop() {} }) },
  { name: 'redis', start: startRedis },
]

describe.each(TARGETS)('on $name', ({ name, start }) => {
  test.runIf(name === 'engine' || has('redis-server'))(
    'a million items measure under the rate, with no false negative',
    { timeout: 240_000 },
    async () => {
      const server = await start()
      onTestFinished(() => server.stop())
      await using holdfast = connect(server.url, { timeout: '20s' })
      const filter = holdfast.bloom('customers', { capacity: MILLION, errorRate: 0.01 })
      await filter.rebuild(ids(0, MILLION))

      expect(shareOf(await filter.hasMany(ids(0, MILLION)))).toBe(1)
      expect(shareOf(await filter.hasMany(ids(MILLION, 100_000)))).toBeLessThanOrEqual(0.01)
    },
  )
})
