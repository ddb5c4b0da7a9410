import { COMMAND_MS, ownError } from './recorder.js'

export const COPES_WITH = []

const RULES = {
  bucket: [{ limit: 1, per: 1000, burst: 3 }],
  window: [{ algorithm: 'sliding-window', limit: 3, per: 4000 }],
  pace: [{ algorithm: 'leaky-bucket', limit: 3, per: 2000 }],
  fixed: [{ algorithm: 'fixed-window', limit: 3, per: 3000 }],
  quota: [
    { limit: 4, per: 1000 },
    { limit: 8, calendar: 'day', timeZone: 'Asia/Kathmandu' },
  ],
  lockOut: [{ algorithm: 'sliding-window', limit: 2, per: 1500, blockFor: 5000 }],
  never: [{ limit: 0, per: 1000 }],
  small: [{ limit: 5, per: 1000, burst: 1 }],
  both: [
    { limit: 2, per: 1000 },
    { algorithm: 'sliding-window', limit: 5, per: 10_000 },
  ],
}
const MAX_WAIT_MS = 3000

/** Asks limiters of every algorithm for more than they allow. */
export function limiterCalls({ dice, recorder }) {
  const { admissions, blocks } = recorder.history
  const names = dice.some(Object.keys(RULES))

  function ask(app, name, kind, terms, send) {
    const rules = RULES[name]
    const cost = name === 'pace' ? 1 : dice.between(1, 2)
    // The buckets for an outage belong to the limiter, so a process makes each only once.
    const limiter = ((app.limiters ??= {})[name] ??= app.limiter(name, rules))
    return recorder.call(app, kind, terms, async (_own, startedAt) => {
      const { allowed, degraded, retryAfterMs } = await send(limiter, cost)
      // In an outage each process keeps to the rule by itself.
      const allowance = degraded ? `${name} in ${app.name}` : name
      const record = { allowance, rules, cost, kind, process: app.name, startedAt, endedAt: recorder.now() }
      if (allowed) admissions.push(record)
      else if (rules[0].blockFor && !degraded) blocks.push({ ...record, retryAfterMs })
      if (degraded) throw Object.assign(new Error('Decided without Redis'), { code: 'degraded' })
    })
  }

  const take = (app) =>
    ask(
      app,
      dice.pick(names),
      'take',
      { limitMs: COMMAND_MS, mayFail: ['degraded', 'CLOSED'] },
      (limiter, cost) => limiter.take('client', cost),
    )
  function wait(app, name = dice.pick(names)) {
    const controller = new AbortController()
    const signal = controller.signal
    if (dice.chance(0.3)) void app.sleep(dice.lapse(MAX_WAIT_MS)).then(() => controller.abort(ownError()))
    // It may be held for as long as an earlier reply or its process stalled.
    const terms = {
      limitMs: 2 * MAX_WAIT_MS + 2 * COMMAND_MS,
      mayFail: ['degraded', 'RATE_LIMITED', 'CLOSED', 'OWN'],
    }
    return ask(app, name, 'wait', terms, (limiter, cost) =>
      limiter.wait('client', { cost, signal, maxWait: MAX_WAIT_MS }),
    )
  }

  function queueUp(app) {
    const name = dice.pick(names)
    for (let count = 0; count < 4; count++) void wait(app, name)
  }
  return dice.pick([[take], [take, take, take, wait], [take, wait, queueUp]])
}
