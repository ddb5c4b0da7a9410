import { vi } from 'vitest'
import { seededRandom } from '../../../src/base/random.js'

/** A process with a table, its filter, and a guarded read. `audits` fixes the guard's dice. */
export async function openShop(
  world,
  { audits = undefined, rows = ['row'], options = {}, durable = false } = {},
) {
  const dice = audits === undefined ? {} : { fraction: () => (audits ? 0 : 0.5) }
  const app = await world.connect({
    timeout: '500ms',
    durable,
    random: { ...seededRandom(world.random.hex(8)), ...dice },
  })
  const warnings = []
  app.on('warning', ({ code }) => warnings.push(code))
  app.on('outage', () => {})
  const filter = app.bloom('rows', { capacity: 1000, errorRate: 1e-6, ...options })
  const query = vi.fn(async (id) => (rows.includes(id) ? { id } : null))
  const read = (id) =>
    app.cacheAside(`row:${id}`, () => query(id), { ttl: '1m', guard: { filter, item: id } })
  return { app, filter, query, read, warnings }
}

export const RESTARTS = { exclusive: true, only: ['engine', 'redis'] }
