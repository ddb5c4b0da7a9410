import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { SERVERS, startWorkers } from '../../support/workers.js'
import { BURSTY } from './takes.js'

describe.each(SERVERS)('four processes with wrong clocks, on $name', ({ start }) => {
  let server
  let workers
  const flood = async (...args) => (await workers.all('flood', ...args)).reduce((sum, count) => sum + count)

  beforeAll(async () => {
    server = await start()
    workers = await startWorkers(4, new URL('./fleet.worker.js', import.meta.url), { url: server.url })
  })
  afterAll(async () => {
    await workers?.stop()
    await server?.stop()
  })

  test.each(BURSTY)('a %s of 100 admits exactly 100', async (algorithm) => {
    expect(await flood(algorithm, { limit: 100, per: '1d', algorithm }, 100)).toBe(100)
  })

  test('no more than burst + rate × time pass', async () => {
    const began = performance.now()
    let passed = 0
    for (let round = 0; round < 5; round++)
      passed += await flood('fast', { limit: 10, per: '1s', burst: 50 }, 30)
    expect(passed).toBeGreaterThanOrEqual(50)
    expect(passed).toBeLessThanOrEqual(50 + (performance.now() - began) / 100)
  })
})
