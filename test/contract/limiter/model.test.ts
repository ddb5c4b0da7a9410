import fc from 'fast-check'
import { expect } from 'vitest'
import { systemClock } from '../../../src/base/clock.js'
import { decisionOf, delayOf } from '../../../src/patterns/limiter/decision.js'
import { Fallback } from '../../../src/patterns/limiter/fallback.js'
import { Order } from '../../../src/patterns/limiter/order.js'
import { resolveRules } from '../../../src/patterns/limiter/rule.js'
import { applyOrders } from '../../../src/patterns/limiter/script.js'
import { contract } from '../../support/contract.js'
import { ALGORITHMS } from './takes.js'

/**
 * The model is each algorithm's bound, read off the history of what passed, with no state of its own.
 * Times are microseconds.
 */
function fits({ algorithm, limit, perMs, capacity }, history, time, cost) {
  const per = perMs * 1000
  const costSince = (index) => history.slice(index).reduce((sum, each) => sum + each.cost, 0)
  return history.every((first, index) => {
    const span = time - first.time
    if (algorithm === 'sliding-window') return span >= per || costSince(index) + cost <= limit
    if (algorithm === 'leaky-bucket') return first.cost * per <= span * limit
    return (costSince(index) + cost - capacity) * per <= span * limit
  })
}

const anyRule = (algorithms) =>
  fc
    .record({
      algorithm: fc.constantFrom(...algorithms),
      limit: fc.integer({ min: 3, max: 11 }),
      per: fc.constantFrom('700ms', '1s', '2s', '3001ms'),
      burst: fc.integer({ min: 3, max: 13 }),
    })
    .map(({ burst, ...rule }) => (rule.algorithm === 'token-bucket' ? { ...rule, burst } : rule))

const anySteps = (actions, gap) =>
  fc.array(fc.record({ action: fc.constantFrom(...actions), cost: fc.integer({ min: 1, max: 3 }), gap }), {
    minLength: 25,
    maxLength: 40,
  })

/**
 * The real script with its clock handed in, since Redis's own cannot be set. Expiry would still follow
 * the real clock, so keys are made to last.
 */
function scriptAt(world, key) {
  const source = applyOrders.source
    .replace("call('TIME')", '{ 0, table.remove(ARGV) }')
    .replace(/'PX', .*?\)\)+/g, "'PX', 3600000)")
  const loading = world.redis.script('LOAD', source)
  return async (time, order) => world.redis.evalsha(await loading, 1, key, order.json, time)
}

function fallbackAt() {
  let nowMs = 0
  const fallback = new Fallback({ ...systemClock, monotonic: () => nowMs })
  return (time, order) => {
    nowMs = time / 1000
    return fallback.apply('k', order)
  }
}

/** A call passes exactly when the bounds allow it, and a refusal names the first millisecond at which they do. */
async function holdToModel(apply, given, steps) {
  const rules = resolveRules('api', given)
  const history = []
  const allFit = (time, cost) =>
    time >= (history.at(-1)?.time ?? 0) && rules.every((rule) => fits(rule, history, time, cost))
  let time = 1_800_000_000_000_000
  let standing = []

  for (const { action, cost, gap } of steps) {
    time += gap
    if (action === 'cancel') {
      const last = standing.pop()
      if (!last || history.at(-1).time <= time) continue
      await apply(time, new Order('cancel', rules, history.pop().cost, 0, last))
      continue
    }
    const order = new Order(action, rules, cost, action === 'reserve' ? 1e9 : 0)
    const reply = await apply(time, order)
    const { allowed, retryAfterMs, remaining } = decisionOf(order, reply, 0, false)
    const isExact = !steps.some((step) => step.action === 'cancel')
    if (action === 'reserve') {
      const ticket = Array.isArray(reply.at(-1)) ? reply.at(-1) : undefined
      const slot = ticket?.[1] ?? time + delayOf(order, reply, 0) * 1000
      expect(allFit(slot, cost)).toBe(true)
      if (isExact && slot > time) expect(allFit(slot - (ticket ? 1 : 1000), cost)).toBe(false)
      history.push({ time: slot, cost })
      standing.push(ticket)
      continue
    }
    if (allowed || isExact) expect(allowed).toBe(allFit(time, cost))
    expect(allFit(time + retryAfterMs * 1000, cost)).toBe(true)
    if (!allowed && isExact) expect(allFit(time + (retryAfterMs - 1) * 1000, cost)).toBe(false)
    if (allowed && action === 'take') {
      history.push({ time, cost })
      standing = []
    }
    if (remaining > 0) expect(allFit(time, remaining)).toBe(true)
  }
}

const microseconds = fc.oneof(
  fc.constant(0),
  fc.nat(900_000),
  fc.nat(10).map((tenths) => tenths * 100_000),
)
const wholeMilliseconds = microseconds.map((gap) => gap - (gap % 1000))
const check = (rules, steps, run) => fc.assert(fc.asyncProperty(rules, steps, run), { seed: 8, numRuns: 10 })

const SUBJECTS = [
  ...ALGORITHMS.map((algorithm) => [algorithm, anyRule([algorithm])]),
  ['several rules', fc.array(anyRule(ALGORITHMS), { minLength: 2, maxLength: 3 })],
]
const SCENARIOS = [
  ['takes match the model', ['take', 'take', 'take', 'peek']],
  ['reservations match the model', ['take', 'reserve']],
  ['slots that are given back never break the bound', ['take', 'reserve', 'reserve', 'cancel', 'cancel']],
]

for (const [subject, rules] of SUBJECTS) {
  for (const [claim, actions] of SCENARIOS) {
    contract(`${subject}: ${claim}`, { only: ['engine', 'redis'], timeout: 60_000 }, async (world) => {
      let runs = 0
      await check(rules, anySteps(actions, microseconds), (given, steps) =>
        holdToModel(scriptAt(world, `${world.prefix}${runs++}`), given, steps),
      )
    })
  }

  contract(`${subject}: decisions in an outage match the model`, { only: ['engine'] }, () =>
    check(rules, anySteps(['take', 'reserve', 'peek'], wholeMilliseconds), (given, steps) =>
      holdToModel(fallbackAt(), given, steps),
    ),
  )

  contract(`${subject}: take matches the model, with expiry`, { only: ['engine'] }, async (world) => {
    const app = await world.connect()
    let runs = 0
    await check(rules, anySteps(['take'], wholeMilliseconds), async (given, steps) => {
      const limiter = app.limiter(`run ${runs++}`, given)
      const history = []
      for (const { cost, gap } of steps) {
        await world.sleep(gap / 1000)
        const time = world.now() * 1000
        const expected = resolveRules('api', given).every((rule) => fits(rule, history, time, cost))
        expect((await limiter.take('k', cost)).allowed).toBe(expected)
        if (expected) history.push({ time, cost })
      }
    })
  })
}
