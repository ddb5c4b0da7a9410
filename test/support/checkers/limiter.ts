import { at, DRIFT, groupBy, inOrderOf } from './history.js'

/** A waiter may be charged as of a slot that has just passed. */
const SLACK_MS = 5

/** The promises of docs/rate-limiting.md. A leaky bucket's calls all cost one here, and no run sees a midnight. */
function mostWithin(spanMs, { algorithm = 'token-bucket', limit, per, burst = limit, calendar }) {
  if (calendar) return limit
  if (algorithm === 'sliding-window') return limit * (Math.floor(spanMs / per) + 1)
  if (algorithm === 'fixed-window') return limit * (Math.floor(spanMs / per) + 2)
  return (algorithm === 'leaky-bucket' ? 1 : burst) + (limit * spanMs) / per
}

/** Each record counts in a span if the time from its `startedAt` to its `endedAt` lies within it. */
function breachesOf(records) {
  return [...groupBy(inOrderOf('endedAt', records), 'allowance')].flatMap(([allowance, passed]) => {
    // Redis's clock may be the faster one, and counts whole milliseconds.
    const marginMs = 1 + (passed.some(({ kind }) => kind === 'wait') ? SLACK_MS : 0)
    for (const { startedAt: from, rules } of passed) {
      let total = 0
      for (const { startedAt, endedAt, cost } of passed) {
        if (startedAt < from) continue
        total += cost
        const broken = rules.find((rule) => total > mostWithin((endedAt - from) * DRIFT + marginMs, rule))
        if (broken)
          return `${allowance} passed ${total} from ${at(from)} to ${at(endedAt)} on ${JSON.stringify(broken)}`
      }
    }
    return []
  })
}

/** A decision falls somewhere within its call, so the calls that lie within a span were all decided in it. */
export function noLimiterOverItsBound({ admissions }) {
  return breachesOf(admissions)
}

/** The waiters of one process keep to the bound by the times at which they resume, however late their replies were. */
export function waitersKeepThePace({ admissions }) {
  const waits = admissions.filter(({ kind }) => kind === 'wait')
  return breachesOf(
    waits.map((wait) => ({
      ...wait,
      allowance: `${wait.allowance} for ${wait.process}`,
      startedAt: wait.endedAt,
    })),
  )
}

/** A refusal that names a whole block has begun one, and nothing passes until that is over. */
export function blocksHold({ blocks, admissions }) {
  return blocks.flatMap(({ allowance, rules: [{ blockFor }], retryAfterMs, startedAt, endedAt }) => {
    const until = startedAt + blockFor / DRIFT - 1
    const isWithin = (pass) =>
      pass.allowance === allowance && pass.startedAt > endedAt && pass.endedAt < until
    const pass = retryAfterMs === blockFor && admissions.find(isWithin)
    return pass ? `${allowance} was blocked at ${at(endedAt)}, and passed a call at ${at(pass.endedAt)}` : []
  })
}

/** Whether a key of this pattern may stay until it expires, once every process has closed. */
export const mayOutlast = ({ key }) => key.includes(':limit:')

export const CHECKERS = [noLimiterOverItsBound, waitersKeepThePace, blocksHold]
