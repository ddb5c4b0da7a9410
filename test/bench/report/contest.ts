import { median } from '../turns.js'
import { times, verdict, withSpread } from './format.js'

/**
 * One row for each library of a contest. `results` holds each one's rounds, Holdfast's first, and every round has a
 * `perSecond`. `goal` is the least ratio to the faster peer, and `describe(each)` gives further columns.
 */
export function contestRows({ label, goal, results, describe = () => ({}) }) {
  const rates = Object.values(results).map((rounds) => rounds.map(({ perSecond }) => perSecond))
  const ratio = median(rates[0]) / Math.max(...rates.slice(1).map(median))
  const rows = Object.entries(results).map(([library, rounds], index) => ({
    Case: index === 0 ? label : '',
    Library: library,
    'A second': withSpread(rates[index]),
    ...(index === 0 && { Ratio: times(ratio), Goal: goal && verdict(`${goal}×`, ratio >= goal) }),
    ...describe((field) => rounds.map((round) => round[field])),
  }))
  return { label, ratio, rows }
}

export const callersOf = (count) => (count === 1 ? '1 caller' : `${count} callers`)
