import { MAX_TTL_MS } from './fleet.js'
import { COMMAND_MS, ownError } from './recorder.js'

export const COPES_WITH = ['forgetting', 'volatile-lru', 'allkeys-lru']

/** Outlasts the 30 s for which a restarted Redis grants nothing. */
const PAST_THE_PAUSE_MS = 35_000
const NEW_SERVER_DELAY_MS = 2000

/** Calls `once` on a few keys at a time, and stands for leader. Work goes on whatever its signal says. */
export function onceCalls({ dice, fleet, recorder }) {
  const { attempts, results, holds } = recorder.history
  const refusals = fleet.policy === 'allkeys-lru' ? ['MISCONFIGURED'] : []
  const mayFail = ['OWN', 'LOCK_TIMEOUT', 'UNAVAILABLE', 'CLOSED', ...refusals]
  const keepsRecords = !fleet.forgets && fleet.policy !== 'allkeys-lru'
  const open = new Set()
  let newestKey = 0
  if (fleet.forgets) fleet.startWitness()

  /** Records a hold as valid until the returned function is called, or until its signal fires. */
  function enter(app, name, askedAt, { signal, token }) {
    // No event reaches a stopped process. What counts for it is what it would see first on waking.
    for (const other of open) if (other.app.isStopped) void other.signal.aborted
    if (signal.aborted) return () => {}
    const from = recorder.now()
    const hold = {
      process: app.name,
      name,
      mode: 'exclusive',
      owner: from,
      token,
      askedAt,
      from,
      until: Infinity,
    }
    const entry = { app, signal }
    const leave = () => open.delete(entry) && (hold.until = recorder.now())
    holds.push(hold)
    open.add(entry)
    signal.addEventListener('abort', leave)
    return leave
  }

  function once(app) {
    if (dice.chance(0.25)) newestKey++
    const key = `job-${dice.chance(0.3) ? dice.between(0, newestKey) : newestKey}`
    const wait = dice.pick([0, 500, 3000, 8000, ...(fleet.forgets ? [PAST_THE_PAUSE_MS] : [])])
    const options = { keep: '1h', ttl: dice.pick([1000, 2000, MAX_TTL_MS]), wait }
    // Beyond a lock's four commands: the read and the mark, each with a repeat, and the record.
    const limitMs = wait + 9 * COMMAND_MS + (fleet.forgets ? NEW_SERVER_DELAY_MS : 0)
    return recorder.call(app, 'once', { limitMs, mayFail }, async (own, askedAt) => {
      let hasRun = false
      async function work(context) {
        const { mayHaveRun } = context
        const attempt = {
          process: app.name,
          key,
          id: attempts.length,
          mayHaveRun,
          askedAt,
          from: recorder.now(),
        }
        attempts.push(attempt)
        hasRun = true
        const leave = enter(app, `once ${key}`, askedAt, context)
        await app.sleep(dice.lapse(6000))
        leave()
        if (dice.chance(0.25)) throw ownError()
        attempt.isCompleted = true
        return attempt.id
      }
      const id = await app.once(key, own(work), options)
      // The caller whose work ran may get the result ahead of the record.
      const isFinalFrom = keepsRecords && !hasRun ? recorder.now() : Infinity
      results.push({ process: app.name, key, id, isFinalFrom })
    })
  }

  function lead(app) {
    return recorder.call(
      app,
      'lead',
      { limitMs: 2 * COMMAND_MS, mayFail: ['CLOSED'] },
      async (own, askedAt) => {
        async function work(context) {
          enter(app, 'leader', askedAt, context)
          await app.sleep(dice.lapse(2000))
          if (dice.chance(0.2)) throw ownError()
        }
        const leader = app.lock.lead('leader', own(work), { ttl: dice.pick([1000, MAX_TTL_MS]) })
        await own(app.sleep)(dice.lapse(6000))
        await leader.stop()
      },
    )
  }

  return dice.chance(0.5) ? [once] : [once, once, once, lead]
}
