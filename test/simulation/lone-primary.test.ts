import { expect, test } from 'vitest'
import { connect } from '../../src/index.js'
import { inStep, simulate, sleep } from './replication-nodes.js'

test('by plain address, writes wait ten seconds for a silent replica, and wait again once it is back', () =>
  simulate(async ({ node, partitions }) => {
    const primary = await node('primary')
    const replica = await node('replica', { replicaof: primary.address })
    await inStep(primary, replica)
    const app = connect(primary.client())
    const write = () =>
      app.cache
        .update('k', () => {})
        .then(
          () => 'served',
          ({ code }) => code,
        )

    async function expectTenSecondsOfRefusals() {
      partitions.split(['replica'])
      const start = Date.now()
      let outcome
      while ((outcome = await write()) === 'UNAVAILABLE' && Date.now() - start < 20_000) await sleep(100)
      expect(outcome).toBe('served')
      // The doubt begins when the first WAIT gives up, and ends with one too.
      expect(Date.now() - start).toBeGreaterThanOrEqual(10_000)
      expect(Date.now() - start).toBeLessThan(12_000)
    }

    try {
      expect(await write()).toBe('served')
      await expectTenSecondsOfRefusals()

      const before = Date.now()
      for (let count = 0; count < 3; count++) expect(await write()).toBe('served')
      expect(Date.now()).toBe(before)

      partitions.heal()
      await inStep(primary, replica)
      await sleep(1500)
      expect(await write()).toBe('served')
      await expectTenSecondsOfRefusals()
    } finally {
      await app.close({ timeout: 0 })
    }
  }))
