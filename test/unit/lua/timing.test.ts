import { expect, test } from 'vitest'
import { systemClock } from '../../../src/base/clock.js'
import { startEngine } from '../engine/harness.js'

/** Runs 160 INCRs in a script, on a clock by which each timed call takes 0.5 ms. */
function countUp(directives) {
  let readings = 0
  const { client } = startEngine(directives, { ...systemClock, monotonic: () => ++readings / 2 })
  client.call(['EVAL', "for i = 1, 160 do redis.call('INCR', 'n') end", 0])
  return { client, readings }
}

test("a script's fast commands are all counted, though few of them read the clock", () => {
  const { client, readings } = countUp({})
  expect(readings).toBeLessThan(40)
  expect(client.info('cmdstat_incr')).toMatch(/^calls=160,usec=80000,/)
})

test('under a fine threshold each of them is timed, and can enter the slow log', () => {
  const { client, readings } = countUp({ 'slowlog-log-slower-than': 400, 'slowlog-max-len': 1000 })
  expect(readings).toBeGreaterThan(320)
  expect(client.call('SLOWLOG LEN')).toBe(161)
})
