import { at, groupBy, inOrderOf } from './history.js'

const describeAttempt = ({ process, from }) => `the attempt of ${process} from ${at(from)}`

/** No attempt follows another untold, completed or not. The history must be shorter than `keep`. */
export function laterAttemptsAreTold({ attempts }) {
  return [...groupBy(inOrderOf('from', attempts), 'key').values()].flatMap(([first, ...later]) =>
    later
      .filter(({ mayHaveRun }) => !mayHaveRun)
      .map(
        (attempt) => `${describeAttempt(attempt)} at ${first.key} was not told of ${describeAttempt(first)}`,
      ),
  )
}

/** A result is that of a completed attempt, and once it has been passed on, a Redis that kept it lets no other start. */
export function resultsAreFinal({ attempts, results }) {
  const attemptsByKey = groupBy(attempts, 'key')
  return results.flatMap(({ process, key, id, isFinalFrom }) => {
    const ofKey = attemptsByKey.get(key) ?? []
    if (!ofKey.some((attempt) => attempt.id === id && attempt.isCompleted))
      return `${process} got a result for ${key} that no attempt gave`
    return ofKey
      .filter(({ askedAt }) => askedAt > isFinalFrom)
      .map((attempt) => `${describeAttempt(attempt)} at ${key} ran after ${process} had got the result`)
  })
}

export const mayOutlast = () => false

/** Records are swept by later calls, so their buckets have no expiry. */
export const mayPersist = ({ key }) => /:once(-ends)?:/.test(key)

export const CHECKERS = [laterAttemptsAreTold, resultsAreFinal]
