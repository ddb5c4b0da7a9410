import { at, DRIFT, groupBy, inOrderOf } from './history.js'

/** The promises of docs/rate-limiting.md. A leaky bucket's calls all cost one here. */
function mostWithin(spanMs, { algorithm = 'token-bucket', limit, per, burst = limit }) {
  if (algorithm === 'sliding-window') return limit * (Math.floor(spanMs / per) + 1)
  return (algorithm === 'leaky-bucket' ? 1 : burst) + (limit * spanMs) / per
}

/** A decision falls somewhere within its call, so the calls that lie within a span were all decided in it. */
export function noLimiterOverItsBound({ admissions }) {
  return [...groupBy(inOrderOf('endedAt', admissions), 'allowance')].flatMap(([allowance, passed]) => {
    for (const { startedAt: from, rules } of passed) {
      let total = 0
      for (const { startedAt, endedAt, cost } of passed) {
        if (startedAt < from) continue
        total += cost
        // Redis's clock may be the faster one, and counts whole milliseconds.
        const broken = rules.find((rule) => total > mostWithin((endedAt - from) * DRIFT + 1, rule))
        if (broken)
          return `${allowance} passed ${total} from ${at(from)} to ${at(endedAt)} on ${JSON.stringify(broken)}`
      }
    }
    return []
  })
}

/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key }) => key.includes(':limit:')

export const CHECKERS = [noLimiterOverItsBound]
