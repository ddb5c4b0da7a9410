import { createHash } from 'node:crypto'
import { sleep, systemClock } from '../../../src/base/clock.js'
import { DEFAULT_TTL_MS } from '../../../src/patterns/lock/options.js'
import { Tally } from '../../../src/patterns/cache/tally.js'
import { violationsOf } from '../../support/checkers/index.js'
import { inVirtualTime } from '../../support/virtual-time.js'
import { diceOf } from './dice.js'
import { faultsOf, MOST_STEPPED_BACK_MS } from './faults.js'
import { Fleet, MAX_TTL_MS } from './fleet.js'
import { Recorder } from './recorder.js'
import * as bloom from './use-bloom.js'
import * as cache from './use-cache.js'
import * as limiters from './use-limiters.js'
import * as locks from './use-locks.js'
import * as once from './use-once.js'

const STORM_STEPS = 80
const CALM_STEPS = 10
/** A call that is still running after this long never settles. */
const PATIENCE_MS = 90_000
/** What a fault left in Redis has expired after this long. A tag's write mark lasts the longest. */
const AFTERMATH_MS = 22_000 + MOST_STEPPED_BACK_MS

/** `copesWith` names the kinds of Redis on which the pattern keeps its guarantee. See `Fleet.start`. */
const WORKLOADS = {
  cache: { calls: cache.cacheCalls, copesWith: cache.COPES_WITH },
  lock: { calls: (run) => locks.lockCalls(run, 'lock'), copesWith: locks.COPES_WITH },
  redlock: { calls: (run) => locks.lockCalls(run, 'redlock'), copesWith: locks.COPES_WITH },
  limiter: { calls: limiters.limiterCalls, copesWith: limiters.COPES_WITH },
  bloom: { calls: bloom.bloomCalls, copesWith: bloom.COPES_WITH },
  once: { calls: once.onceCalls, copesWith: once.COPES_WITH },
}

export const PATTERNS = Object.keys(WORKLOADS)

const pass = (ms) => sleep(systemClock, ms)

async function untilIdle(recorder) {
  for (let waitedMs = 0; !recorder.isIdle && waitedMs < PATIENCE_MS; waitedMs += 500) await pass(500)
}

/** A storm of faults under load, then load in a calm that must show no trace of it, then a clean shutdown. */
async function play({ fleet, dice, recorder, among }) {
  // Each run uses only some of the patterns and faults: all at once would keep each other from going deep.
  const patterns = dice.some(among)
  const redlockNodes = patterns.includes('redlock') ? dice.pick([3, 5]) : 0
  const allCopeWith = (kind) => patterns.every((pattern) => WORKLOADS[pattern].copesWith.includes(kind))
  const forgets = allCopeWith('forgetting') && dice.chance(0.6)
  const policy = dice.pick(['noeviction', ...['volatile-lru', 'allkeys-lru'].filter(allCopeWith)])
  await fleet.start({ apps: dice.between(2, 4), redlockNodes, forgets, policy })
  const run = { dice, fleet, recorder, hasLaggingReplica: dice.chance(0.25) }
  const workloads = patterns.map((pattern) => WORKLOADS[pattern].calls(run))
  const faults = dice.some(Object.entries(faultsOf(run)))
  const faultChance = dice.pick([0.05, 0.15, 0.3])
  const longestGapMs = dice.pick([200, 1000, 2500])

  async function makeCalls() {
    await pass(dice.lapse(longestGapMs))
    const [app, calls] = [dice.pick(fleet.apps), dice.pick(workloads)]
    // The calls of one tick travel together.
    for (let left = app.isStopped ? 0 : dice.pick([1, 1, 1, 1, 3]); left > 0; left--)
      void dice.pick(calls)(app)
  }

  // Until then, a RedLock needs every node.
  await pass(dice.pick([0, 2 * MAX_TTL_MS, 2 * MAX_TTL_MS]))
  const striking = []
  for (let count = 0; count < STORM_STEPS; count++) {
    await makeCalls()
    if (!dice.chance(faultChance)) continue
    const [name, strike] = dice.pick(faults)
    striking.push(recorder.fault(name, strike))
  }
  await Promise.all(striking)
  await untilIdle(recorder)
  const takesLocks = patterns.includes('lock') || patterns.includes('once')
  await pass(AFTERMATH_MS + (forgets && takesLocks ? DEFAULT_TTL_MS : 0))

  recorder.isCalm = true
  for (let count = 0; count < CALM_STEPS; count++) await makeCalls()
  await untilIdle(recorder)
  await Promise.all(fleet.apps.map((app) => app.close()))
  // For what is still on the wire.
  await pass(50)
  recorder.history.keys = await fleet.keys()
  // For the app's own timers.
  await pass(6000)
  recorder.history.closings = fleet.closings()
}

/** Runs one seed, on patterns from `among`. `digest` covers the history and the order of all commands. */
export async function simulate(seed, among = PATTERNS) {
  const unhandled = []
  const noteUnhandled = (reason) => unhandled.push(`unhandled rejection: ${reason?.stack ?? reason}`)
  process.on('unhandledRejection', noteUnhandled)
  // A run has too few reads to make a cache cold.
  const { isCold } = Tally.prototype
  if (seed % 3 === 0) Tally.prototype.isCold = () => true
  const { history, commands } = await inVirtualTime(
    async () => {
      const dice = diceOf(seed)
      const [fleet, recorder] = [new Fleet(seed, dice), new Recorder()]
      try {
        await play({ fleet, dice, recorder, among })
        // A copy, because stopping the fleet lets killed processes run on.
        return { history: structuredClone(recorder.history), commands: fleet.network.commands() }
      } finally {
        await fleet.stop()
      }
    },
    { realLimitMs: 60_000 },
  ).finally(() => {
    process.off('unhandledRejection', noteUnhandled)
    Object.assign(Tally.prototype, { isCold })
  })

  const traffic = commands.map(({ name, sha, from, connection }) => [name, sha, from, connection])
  const digest = createHash('sha256')
    .update(JSON.stringify([history, traffic]))
    .digest('hex')
    .slice(0, 16)
  return {
    history,
    faults: history.faults,
    commands,
    digest,
    violations: [...violationsOf(history), ...unhandled],
  }
}
