import { contestRows } from '../report/contest.js'
import { inTurns, median, sum, withFleets } from '../turns.js'

const WORKER = new URL('./worker.js', import.meta.url)
const LIBRARIES = ['holdfast', 'redis-semaphore', 'redlock']
const ROUNDS = 3
const ROUND_MS = 2000
/** With empty sections, so that every process has thousands of turns and runs optimised code. */
const WARM_UP_MS = 6000
const SECTION_MS = 2
const START_DELAY_MS = 30

export const withLockers = (count, context, measure) =>
  withFleets({ worker: WORKER, libraries: LIBRARIES, count, context }, measure)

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

/** `workers` in each process fight for one lock. Fairness is the least lucky one's turns over the luckiest's. */
export async function contention(fleets, { label, goal, workers }) {
  const results = await inTurns(fleets, ROUNDS, (fleet, { library, isWarmUp }) =>
    contendOnce(
      fleet,
      `${library}:contended`,
      workers,
      ...(isWarmUp ? [WARM_UP_MS, 0] : [ROUND_MS, SECTION_MS]),
    ),
  )
  const describe = (each) => ({
    Fairness: Math.min(...each('fairness')).toFixed(2),
    Overlaps: sum(each('overlaps')),
    Failures: sum(each('failures')),
    'Commands a turn': median(each('commandsPerAcquisition')),
  })
  return contestRows({ label, goal, results, describe }).rows
}
