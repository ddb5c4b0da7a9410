import { startWorkers } from '../support/workers.js'

export const sum = (values) => values.reduce((total, value) => total + Number(value), 0)
export const median = (values) => values.toSorted((one, other) => one - other)[Math.floor(values.length / 2)]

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

/** Has the contenders take turns for some rounds, after one that warms them up. Gives each one's results. */
export async function inTurns(contenders, rounds, measure) {
  const results = Object.fromEntries(Object.keys(contenders).map((library) => [library, []]))
  for (let round = 0; round <= rounds; round++) {
    for (const [library, contender] of Object.entries(contenders)) {
      const result = await measure(contender, { library, isWarmUp: round === 0 })
      if (round > 0) results[library].push(result)
    }
  }
  return results
}
