import { COMMAND_MS } from './recorder.js'

export const COPES_WITH = []

const RULES = {
  bucket: [{ limit: 1, per: 1000, burst: 3 }],
  window: [{ algorithm: 'sliding-window', limit: 3, per: 4000 }],
  pace: [{ algorithm: 'leaky-bucket', limit: 3, per: 2000 }],
  both: [
    { limit: 2, per: 1000 },
    { algorithm: 'sliding-window', limit: 5, per: 10_000 },
  ],
}
const MAX_WAIT_MS = 3000

/** Asks limiters of every algorithm for more than they allow. */
export function limiterCalls({ dice, recorder }) {
  const names = dice.some(Object.keys(RULES))

  function ask(app, kind, terms, send) {
    const name = dice.pick(names)
    const rules = RULES[name]
    const cost = name === 'pace' ? 1 : dice.between(1, 2)
    // The buckets for an outage belong to the limiter, so a process makes each only once.
    const limiter = ((app.limiters ??= {})[name] ??= app.limiter(name, rules))
    return recorder.call(app, kind, terms, async (_own, startedAt) => {
      const { allowed, degraded } = await send(limiter, cost)
      // In an outage each process keeps to the rule by itself.
      const allowance = degraded ? `${name} in ${app.name}` : name
      if (allowed)
        recorder.history.admissions.push({ allowance, rules, cost, startedAt, endedAt: recorder.now() })
      if (degraded) throw Object.assign(new Error('Decided without Redis'), { code: 'degraded' })
    })
  }

  const take = (app) =>
    ask(app, 'take', { limitMs: COMMAND_MS, mayFail: ['degraded', 'CLOSED'] }, (limiter, cost) =>
      limiter.take('client', cost),
    )
  const wait = (app) =>
    ask(
      app,
      'wait',
      { limitMs: MAX_WAIT_MS + COMMAND_MS, mayFail: ['degraded', 'RATE_LIMITED', 'CLOSED'] },
      (limiter, cost) => limiter.wait('client', { cost, maxWait: MAX_WAIT_MS }),
    )
  return dice.chance(0.5) ? [take, take, take, wait] : [take]
}
