import { GATE } from '../../../src/patterns/bloom/guard.js'
import { COMMAND_MS } from './recorder.js'

export const COPES_WITH = ['forgetting', 'volatile-lru', 'allkeys-lru']

const COMMIT_WITHIN_MS = 6000
const WRITE = { limitMs: 2 * COMMAND_MS, mayFail: ['UNAVAILABLE', 'CLOSED'] }
// Each of its three steps is tried for three timeouts, it may pause for writers, and it discards its draft.
const REBUILD = { limitMs: 3 * 5 * COMMAND_MS + 2000 + 2 * COMMAND_MS, mayFail: WRITE.mayFail }

/** Inserts rows, rebuilds and deletes their filter, and asks its guard about rows that exist and that do not. */
export function bloomCalls({ dice, recorder }) {
  const { history } = recorder
  const ttl = dice.pick([Infinity, Infinity, 20_000])
  const options = { capacity: 32, errorRate: 1e-6, commitWithin: COMMIT_WITHIN_MS, ttl }
  const filterOf = (app) => app.bloom('rows', options)
  let inserts = 0

  const insert = (app) =>
    recorder.call(app, 'add', WRITE, async (own, addedAt) => {
      const id = `row-${++inserts}`
      await filterOf(app).add(id)
      await own(app.sleep)(dice.pick([dice.lapse(5000), dice.between(0, 5000)]))
      // A transaction that takes longer than it promised is rolled back.
      const committedAt = recorder.now()
      if (committedAt - addedAt < COMMIT_WITHIN_MS * 0.98)
        history.rows.push({ id, process: app.name, addedAt, committedAt })
    })

  const rebuild = (app) =>
    recorder.call(app, 'rebuild', REBUILD, async (own) => {
      async function* source() {
        const ids = history.rows.map(({ id }) => id)
        await own(app.sleep)(dice.lapse(4000))
        yield* ids
      }
      await filterOf(app).rebuild(source())
    })

  const remove = (app) => recorder.call(app, 'delete', WRITE, () => filterOf(app).delete())

  // The gate is asked directly, since a cached row would keep a read from reaching it.
  const check = (app) =>
    recorder.call(app, 'guard', { limitMs: COMMAND_MS, mayFail: [] }, async (_own, startedAt) => {
      const ids = ['unknown', ...history.rows.map(({ id }) => id)]
      const verdicts = await Promise.all(ids.map((id) => filterOf(app)[GATE].check(id)))
      for (const id of ids.filter((_, index) => verdicts[index] !== 'pass'))
        history.refusals.push({ id, process: app.name, startedAt })
    })

  const calls = [...Array(5).fill(insert), ...Array(6).fill(check), rebuild, rebuild]
  return dice.chance(0.3) ? [...calls, remove] : calls
}
