import { AsyncResource } from 'node:async_hooks'
import { MAX_TTL_MS } from './fleet.js'
import { COMMAND_MS, ownError } from './recorder.js'

export const COPES_WITH = ['forgetting', 'volatile-lru', 'allkeys-lru']

const PERMITS = 2
/** Outlasts the 30 s for which a restarted Redis grants nothing. */
const PAST_THE_PAUSE_MS = 35_000
const NEW_SERVER_DELAY_MS = 2000
const MAY_FAIL = ['OWN', 'LOCK_TIMEOUT', 'LOCK_LOST', 'UNAVAILABLE', 'CLOSED']

/** Takes locks in every mode, on one Redis or on the RedLock. Holders work on whatever their signal says. */
export function lockCalls({ dice, fleet, recorder }, kind) {
  const names = ['x', 'y'].slice(0, dice.between(1, 2))
  const lockOf = (app) => (kind === 'redlock' ? app.redlock : app.lock)
  const open = new Set()
  const mayForget = kind === 'lock' && fleet.forgets
  const isRefused = kind === 'lock' && fleet.policy === 'allkeys-lru'
  /** By process, the async context of its latest holder, as a job queue would keep it. */
  const contexts = new Map()
  let ownersMade = 0
  if (mayForget) fleet.startWitness()

  /** Records a hold as valid until the returned function is called, or until its signal fires. */
  function enter(app, signal, facts) {
    // No event reaches a stopped process. What counts for it is what it would see first on waking.
    for (const other of open) if (other.app.isStopped) void other.signal.aborted
    if (signal.aborted) return () => {}
    const hold = { process: app.name, ...facts, from: recorder.now(), until: Infinity }
    const entry = { app, signal }
    const leave = () => open.delete(entry) && (hold.until = recorder.now())
    recorder.history.holds.push(hold)
    open.add(entry)
    signal.addEventListener('abort', leave)
    return leave
  }

  async function whileHolding(app, signal, holds, work) {
    const leaves = holds.map((facts) => enter(app, signal, facts))
    try {
      await work()
    } finally {
      for (const leave of leaves) leave()
    }
  }

  /** Children of one hold share its token, and take turns among themselves. */
  function reenter(app, outer, family) {
    const options = { wait: 3000 }
    return recorder.call(
      app,
      `${kind} re-entry`,
      { limitMs: 3000 + 4 * COMMAND_MS, mayFail: MAY_FAIL },
      (own) => {
        const work = ({ signal, token }) => {
          const share = { ...outer, token, outerToken: outer.token }
          const turn = { name: `${outer.name} within ${family}`, mode: 'exclusive', owner: ++ownersMade }
          return whileHolding(app, signal, [share, turn], () => app.sleep(dice.lapse(2000)))
        }
        return lockOf(app).withLock(outer.key, own(work), options)
      },
    )
  }

  function hold(app, call, how, send) {
    const { mode = 'exclusive', keys = [dice.pick(names)], owner, isInHoldersContext } = how
    const wait = dice.pick([0, 500, 3000, 8000, ...(mayForget ? [PAST_THE_PAUSE_MS] : [])])
    const options = { ttl: dice.pick([1000, 2000, MAX_TTL_MS]), wait, owner }
    const mayFail = [
      ...MAY_FAIL,
      ...(isRefused ? ['MISCONFIGURED'] : []),
      ...(isInHoldersContext ? ['DEADLOCK'] : []),
    ]
    // The last request may leave as the wait ends. Then come a repeat of a late grant, and the release.
    const limitMs = wait + 4 * COMMAND_MS * keys.length + (mayForget ? NEW_SERVER_DELAY_MS : 0)
    const family = ++ownersMade
    return recorder.call(app, `${kind} ${call}`, { limitMs, mayFail }, (own, askedAt) => {
      function work({ signal, tokens, run }) {
        contexts.set(app, new AsyncResource('job queue'))
        const common = { mode, owner: owner ?? family, askedAt }
        const holds = keys.map((key) => ({ ...common, key, name: `${kind} ${key}`, token: tokens[key] }))
        return whileHolding(app, signal, holds, async () => {
          // Not awaited, so that some outlive their parent.
          if (mode === 'exclusive' && dice.chance(0.2))
            for (let child = 0; child < 2; child++) run(() => reenter(app, holds[0], family)).catch(() => {})
          if (mode === 'exclusive' && dice.chance(0.1)) await reenter(app, holds[0], family)
          if (dice.chance(0.1)) void rivalInContext(app)
          await app.sleep(dice.lapse(mayForget && dice.chance(0.05) ? PAST_THE_PAUSE_MS : 6000))
          if (dice.chance(0.1)) throw ownError()
        })
      }
      return send(keys, own(work), options)
    })
  }

  const withLock = (app) => hold(app, 'withLock', {}, lockOf(app).withLock)
  const rivalInContext = (app) => hold(app, 'withLock', { isInHoldersContext: true }, lockOf(app).withLock)
  const leaked = (app) => contexts.get(app)?.runInAsyncScope(() => rivalInContext(app))
  const withSeveral = (app) => hold(app, 'withLock', { keys: names.toReversed() }, lockOf(app).withLock)
  const asOwner = (app) =>
    hold(app, 'withLock', { owner: dice.pick(['job-1', 'job-2']) }, lockOf(app).withLock)
  const withReadLock = (app) => hold(app, 'withReadLock', { mode: 'read' }, app.lock.withReadLock)
  const withPermit = (app) =>
    hold(app, 'withPermit', { mode: PERMITS }, ([key], ...rest) => app.lock.withPermit(key, PERMITS, ...rest))

  const acquire = (app) =>
    hold(app, 'tryAcquire', {}, async (keys, work, options) => {
      const held = await lockOf(app).tryAcquire(keys, options)
      await held?.run(work).finally(held.release)
    })

  const abandon = (app) =>
    hold(app, 'withLock', {}, (keys, work, options) => {
      const controller = new AbortController()
      const moment = dice.chance(0.3) ? Promise.resolve() : app.sleep(dice.lapse(1000))
      void moment.then(() => controller.abort(ownError()))
      return lockOf(app).withLock(keys, work, { ...options, signal: controller.signal })
    })

  const shared = kind === 'redlock' ? [] : [withReadLock, withReadLock, withPermit, withPermit]
  return [withLock, ...dice.some([withLock, withSeveral, asOwner, acquire, abandon, leaked, ...shared])]
}
