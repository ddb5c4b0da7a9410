import { expect } from 'vitest'
import { contract } from '../../support/contract.js'

contract('300,000 adds at once are all served', { only: ['redis'], timeout: 60_000 }, async (world) => {
  const app = await world.connectUnobserved()
  const filter = app.bloom('ids', { capacity: 300_000, errorRate: 0.1 })
  const added = await Promise.all(Array.from({ length: 300_000 }, (_, id) => filter.add(id)))
  expect(added).toHaveLength(300_000)
  expect(app.stats().outage.count).toBe(0)
})

contract(
  '60,000 waiters on one lock are all served',
  { only: ['redis'], timeout: 120_000 },
  async (world) => {
    const app = await world.connectUnobserved({ durable: true })
    let served = 0
    await Promise.all(
      Array.from({ length: 60_000 }, () => app.lock.withLock('job', () => served++, { wait: '2m' })),
    )
    expect([served, app.stats().outage.count]).toEqual([60_000, 0])
  },
)
