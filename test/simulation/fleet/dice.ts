import { randomBelow, seededRandom } from '../../../src/base/random.js'

/** Every choice of a run comes from here, so that its seed fixes them all. */
export function diceOf(seed) {
  const random = seededRandom(seed)
  const between = (least, most) => least + randomBelow(random, most - least + 1)
  const chance = (probability) => random.fraction() < probability
  const pick = (choices) => choices[randomBelow(random, choices.length)]
  return {
    between,
    chance,
    pick,
    /** At least one of the choices. */
    some(choices) {
      const chosen = choices.filter(() => chance(0.5))
      return chosen.length > 0 ? chosen : [pick(choices)]
    },
    /** Mostly short enough to race with a round trip, and now and then long enough to outlast a lease. */
    lapse: (longestMs) => between(0, pick([3, 3, 40, 40, 400, longestMs])),
  }
}
