import { contestRow } from '../report/contest.js'
import { inSteadyTurns, median, sum } from '../turns.js'
import { withLockers, withServers } from './lockers.js'

const WORKERS = 8
const ROUNDS = 3
const ROUND_MS = 2000
/** With empty sections, so that every process has thousands of turns and runs optimised code. */
const WARM_UP_MS = 6000
const SECTION_MS = 2
const START_DELAY_MS = 30

async function contendOnce(fleet, name, durationMs, sectionMs) {
  const from = (await fleet[0].call('now')) + START_DELAY_MS
  const until = from + durationMs
  const reports = await fleet.all('contend', { name, workers: WORKERS, sectionMs, from, until })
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

/** The workers of each process fight for one lock. Fairness is the least lucky one's turns over the luckiest's. */
async function contend(label, fleets) {
  const results = await inSteadyTurns(fleets, ROUNDS, (fleet, { library, isWarmUp }) =>
    contendOnce(fleet, `${library}:contended`, ...(isWarmUp ? [WARM_UP_MS, 0] : [ROUND_MS, SECTION_MS])),
  )
  return Object.entries(results).map(([library, rounds], index) => {
    const each = (field) => rounds.map((round) => round[field])
    return {
      Case: index === 0 ? label : '',
      Library: library,
      'Turns a second': median(each('perSecond')),
      Ratio: index === 0 ? contestRow(label, results).row.Ratio : '',
      Fairness: Math.min(...each('fairness')).toFixed(2),
      Overlaps: sum(each('overlaps')),
      Failures: sum(each('failures')),
      'Commands a turn': median(each('commandsPerAcquisition')),
    }
  })
}

const CASES = [
  { label: 'One Redis, 4 processes', servers: 1, processes: 4 },
  { label: 'RedLock, 1 process', servers: 5, processes: 1 },
]

/** `only` picks cases by a part of their name. */
export async function measureContended({ only = '' }) {
  const rows = []
  for (const { label, servers, processes } of CASES.filter(({ label }) => label.includes(only))) {
    const measure = (context) => withLockers(processes, context, (fleets) => contend(label, fleets))
    rows.push(...(await withServers(servers, measure)))
  }
  return { rows }
}
