import { sleep, systemClock } from '../../../src/base/clock.js'
import { MAX_TTL_MS } from './fleet.js'
import { COMMAND_MS } from './recorder.js'

/** Longer than every lease, write marks included. */
const LONGEST_FAULT_MS = 13_000
/** Tokens rise while the nodes of a RedLock keep within `maxTtl` of each other, drift included. */
export const MOST_STEPPED_BACK_MS = MAX_TTL_MS / 2
const REFUSALS = [
  'LOADING Redis is loading the dataset in memory',
  'READONLY You cannot write against a replica',
]

/** What may go wrong within the assumptions of docs/guarantees.md. Each fault resolves when it is over. */
export function faultsOf({ dice, fleet, recorder, hasLaggingReplica }) {
  const [redis, ...nodes] = fleet.servers
  const forgetful = nodes.slice(0, Math.floor(nodes.length / 2))
  const aWhile = () => sleep(systemClock, dice.between(0, dice.pick([100, 1500, 4000, LONGEST_FAULT_MS])))
  const aDirection = () => dice.pick(['requests', 'replies', 'both'])
  const aRunningApp = () => dice.pick(fleet.apps.filter((app) => !app.isStopped))
  const aServer = () => (dice.chance(0.3) ? redis : dice.pick(fleet.servers))

  /** Strikes a process, a server, the path between two, or a single connection. */
  const onNetwork = (strike) => async () => {
    const { faults, paths } = dice.pick(fleet.apps)
    const server = aServer()
    const path = paths[fleet.servers.indexOf(server)]
    const scope = dice.pick([faults, server.faults, path, dice.pick(path.connections) ?? path])
    strike(scope)
    await aWhile()
    scope.heal()
  }

  function stop(app) {
    const record = { process: app.name, from: recorder.now(), until: Infinity }
    recorder.history.stops.push(record)
    app.isStopped = true
    return record
  }

  return {
    cut: onNetwork((scope) => scope.cut()),
    drop: onNetwork((scope) => scope.drop()),
    freeze: onNetwork((scope) => scope.freeze(aDirection())),
    delay: onNetwork((scope) => scope.delay(dice.between(1, dice.pick([80, 600, 1500])), aDirection())),
    loseReply: onNetwork((scope) => void scope.loseNextReply()),
    // Its sender gives up on it, and it arrives after whatever was sent in its place.
    holdRequest: onNetwork((scope) => scope.holdNext()),
    refuse: onNetwork((scope) => scope.failAll(undefined, dice.pick(REFUSALS))),
    flushScripts: () => aServer().engine.flushScripts(),

    restart() {
      const server = aServer()
      return server.engine.restart({ keepData: !forgetful.includes(server) })
    },

    ...(fleet.forgets && {
      restartEmpty: () => redis.engine.restart(),
      async restartFromSnapshot() {
        await redis.engine.save()
        await aWhile()
        await redis.engine.restart({ keepData: 'saved' })
      },
    }),
    ...(fleet.policy !== 'noeviction' && { evict: () => fleet.evict(dice.pick([0.2, 0.5, 1])) }),

    async pause() {
      const app = aRunningApp()
      if (app === undefined) return
      const record = stop(app)
      app.pause()
      await aWhile()
      record.until = recorder.now()
      app.isStopped = false
      app.resume()
    },

    kill() {
      const app = aRunningApp()
      if (app === undefined) return
      stop(app)
      app.isKilled = true
      app.kill()
      fleet.replace(app)
    },

    async deploy() {
      const app = aRunningApp()
      if (app === undefined) return
      fleet.replace(app)
      const timeout = dice.pick([0, 500, 10_000])
      await recorder.call(app, 'close', { limitMs: timeout + COMMAND_MS, mayFail: [] }, () =>
        app.close({ timeout }),
      )
    },

    drift: () =>
      dice.pick([...fleet.apps, ...fleet.servers]).clock.setRate(1 + dice.between(-49, 49) / 10_000),
    stepAppClock: () => dice.pick(fleet.apps).clock.step(dice.between(-30_000, 30_000)),

    stepServerClockBack() {
      const server = aServer()
      // It would put off the deadline of `delay`, which is a time on that clock.
      if (server === redis && hasLaggingReplica) return
      const stepMs = dice.between(0, MOST_STEPPED_BACK_MS - (server.steppedBackMs ?? 0))
      server.steppedBackMs = (server.steppedBackMs ?? 0) + stepMs
      server.clock.step(-stepMs)
    },
  }
}
