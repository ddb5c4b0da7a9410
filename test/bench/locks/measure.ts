import { startWorkers } from '../../support/workers.js'

const WORKER = new URL('./worker.js', import.meta.url)
const SECTION_MS = 2
const START_DELAY_MS = 30

export const LIBRARIES = ['holdfast', 'redis-semaphore', 'redlock']

export const median = (values) => values.toSorted((one, other) => one - other)[Math.floor(values.length / 2)]
export const rounded = (value, digits = 2) => Number(value.toFixed(digits))
const sum = (values) => values.reduce((total, value) => total + value, 0)

/** Runs `measure` with `count` processes for each library, by name, and ends them afterwards. */
export async function withProcesses(count, context, measure, libraries = LIBRARIES) {
  const fleets = await Promise.all(
    libraries.map((library) => startWorkers(count, WORKER, { ...context, library })),
  )
  try {
    return await measure(Object.fromEntries(libraries.map((library, index) => [library, fleets[index]])))
  } finally {
    await Promise.all(fleets.map((fleet) => fleet.stop()))
  }
}

/** Has the libraries take turns for some rounds, after one that warms them up. Gives each one's results. */
export async function inTurns(fleets, rounds, measure) {
  const results = Object.fromEntries(Object.keys(fleets).map((library) => [library, []]))
  for (let round = 0; round <= rounds; round++) {
    for (const [library, fleet] of Object.entries(fleets)) {
      const result = await measure(fleet, { library, isWarmUp: round === 0 })
      if (round > 0) results[library].push(result)
    }
  }
  return results
}

async function contendOnce(fleet, name, workers, durationMs, sectionMs) {
  const from = (await fleet[0].call('now')) + START_DELAY_MS
  const until = from + durationMs
  const reports = await fleet.all('contend', { name, workers, sectionMs, from, until })
  const byWorker = reports.flatMap((report) => report.sections)
  const sections = byWorker.flat().sort(([one], [other]) => one - other)
  // A starved worker gets its one turn after the others have stopped, which is no turn in the contest.
  const turns = byWorker.map((own) => own.filter(([entered]) => entered < until).length)
  return {
    perSecond: (sum(turns) * 1000) / durationMs,
    fairness: Math.min(...turns) / Math.max(...turns),
    overlaps: sections.filter(([entered], index) => index > 0 && entered < sections[index - 1][1]).length,
    failures: sum(reports.map((report) => report.failures)),
    commandsPerAcquisition: sum(reports.map((report) => report.commands)) / sections.length,
  }
}

/** Adds `ratio`: the row's rate beside the faster peer's. */
export function withRatios(rows) {
  const best = Math.max(...rows.filter(({ library }) => library !== 'holdfast').map((row) => row.perSecond))
  return rows.map((row) => ({ ...row, ratio: rounded(row.perSecond / best) }))
}

export const rateOf = (rates) => ({
  perSecond: Math.round(median(rates)),
  slowest: Math.round(Math.min(...rates)),
  fastest: Math.round(Math.max(...rates)),
})

/** `workers` in each process fight for one lock. `fairness` is the least lucky one's turns over the luckiest's. */
export async function contention(fleets, { scenario, workers, rounds, durationMs }) {
  const results = await inTurns(fleets, rounds, (fleet, { library, isWarmUp }) =>
    // Empty sections give the compiler enough turns to work on.
    contendOnce(fleet, `${library}:contended`, workers, durationMs, isWarmUp ? 0 : SECTION_MS),
  )
  const rows = Object.entries(results).map(([library, own]) => {
    const each = (field) => own.map((result) => result[field])
    return {
      scenario,
      library,
      ...rateOf(each('perSecond')),
      fairness: rounded(Math.min(...each('fairness'))),
      overlaps: sum(each('overlaps')),
      failures: sum(each('failures')),
      commandsPerAcquisition: rounded(median(each('commandsPerAcquisition'))),
    }
  })
  return withRatios(rows)
}
