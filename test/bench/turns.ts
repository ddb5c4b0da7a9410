import { readFileSync } from 'node:fs'
import { startWorkers } from '../support/workers.js'

export const sum = (values) => values.reduce((total, value) => total + Number(value), 0)
export const median = (values) => values.toSorted((one, other) => one - other)[Math.floor(values.length / 2)]

/** A ratio whose rounds lie further from their median than this says too little. */
const MOST_SPREAD = 0.15
/** An unsteady contest goes on for so many times its rounds. */
const MOST_ATTEMPTS = 3

/** Half the distance between the lowest and the highest, as a share of the median. */
export const spreadOf = (values) => (Math.max(...values) - Math.min(...values)) / 2 / median(values)

/** Taken round by round, so that a slow spell of the machine falls on both sides. */
export function pairedRatio(ours, theirs) {
  const ratios = ours.map((rate, round) => rate / theirs[round])
  return { ratio: median(ratios), spread: spreadOf(ratios), isSteady: spreadOf(ratios) <= MOST_SPREAD }
}

/** Runs `measure` with `count` processes for each library, by name, and ends them afterwards. */
export async function withFleets({ worker, libraries, count = 1, context }, measure) {
  const fleets = await Promise.all(
    libraries.map((library) => startWorkers(count, worker, { ...context, library })),
  )
  try {
    return await measure(Object.fromEntries(libraries.map((library, index) => [library, fleets[index]])))
  } finally {
    await Promise.all(fleets.map((fleet) => fleet.stop()))
  }
}

const MOST_STOLEN_SHARE = 0.05
const MOST_DISTURBED_RUNS = 60

/** Linux's count of all CPU time so far, and of the part that a virtual machine's host gave to others. */
function cpuTicks() {
  if (process.platform !== 'linux') return { all: 0, stolen: 0 }
  const ticks = readFileSync('/proc/stat', 'utf8').split(/\s+/, 9).slice(1).map(Number)
  return { all: sum(ticks), stolen: ticks[7] }
}

/** A busy host slows every contender down to the same rate, so such a run is made again. */
async function undisturbed(run, isWarmUp) {
  for (let runs = 0; runs < MOST_DISTURBED_RUNS; runs++) {
    const before = cpuTicks()
    const result = await run()
    const { all, stolen } = cpuTicks()
    if (isWarmUp || stolen - before.stolen <= MOST_STOLEN_SHARE * (all - before.all)) return result
  }
  throw new Error("This machine's host keeps taking its CPU time, so nothing can be measured now")
}

/**
 * Has the contenders take turns for some rounds, after one that warms them up. Gives each one's results. Until they
 * `suffice`, a new round replaces the oldest.
 */
export async function inTurns(contenders, rounds, measure, suffice?) {
  const results = Object.fromEntries(Object.keys(contenders).map((library) => [library, []]))
  for (
    let round = 0;
    round <= rounds || (round <= MOST_ATTEMPTS * rounds && suffice?.(results) === false);
    round++
  ) {
    for (const [library, contender] of Object.entries(contenders)) {
      const result = await undisturbed(
        () => measure(contender, { library, isWarmUp: round === 0 }),
        round === 0,
      )
      if (round > 0) results[library] = [...results[library], result].slice(-rounds)
    }
  }
  return results
}

/** For results that have a `perSecond`: goes on while the first contender's ratio to any other is unsteady. */
export function inSteadyTurns(contenders, rounds, measure) {
  return inTurns(contenders, rounds, measure, (results) => {
    const [ours, ...others] = Object.values(results).map((each) => each.map(({ perSecond }) => perSecond))
    return others.every((theirs) => pairedRatio(ours, theirs).isSteady)
  })
}
