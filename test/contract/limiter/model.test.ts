import fc from 'fast-check'
import { expect } from 'vitest'
import { decisionOf } from '../../../src/patterns/limiter/decision.js'
import { LocalStore } from '../../../src/patterns/limiter/local-store.js'
import { Operation } from '../../../src/patterns/limiter/operation.js'
import { resolveRules } from '../../../src/patterns/limiter/rule.js'
import { contract } from '../../support/contract.js'
import { scriptAt } from './script-at.js'
import { ALGORITHMS } from './takes.js'

/** Five seconds before a month ends in UTC, in microseconds. */
const START = (Date.UTC(2027, 1, 1) - 5000) * 1000

/**
 * The model is each algorithm's bound, read off the history of what passed, with no state of its own.
 * Times are microseconds.
 */
function fits({ algorithm, limit, perMs, capacity }, history, time, cost) {
  const per = perMs * 1000
  const costSince = (index) => history.slice(index).reduce((sum, each) => sum + each.cost, 0)
  if (algorithm === 'fixed-window') {
    let opening = 0
    history.forEach((each, index) => each.time >= history[opening].time + per && (opening = index))
    return history.length === 0 || time >= history[opening].time + per || costSince(opening) + cost <= limit
  }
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

function localStoreAt() {
  let nowMs = 0
  const store = new LocalStore({ now: () => nowMs, monotonic: () => nowMs }, 1000)
  return (time, operation) => {
    nowMs = time / 1000
    return store.apply('k', operation)
  }
}

/** A call passes exactly when the bounds allow it, and a refusal names the first millisecond at which they do. */
async function holdToModel(apply, given, steps) {
  const rules = resolveRules('api', given)
  const history = []
  const allFit = (time, cost) => rules.every((rule) => fits(rule, history, time, cost))
  let time = START

  for (const { action, cost, gap } of steps) {
    time += gap
    const operation = new Operation(action, rules, cost)
    const { allowed, retryAfterMs, remaining } = decisionOf(operation, await apply(time, operation), false)
    expect(allowed).toBe(allFit(time, cost))
    expect(allFit(time + retryAfterMs * 1000, cost)).toBe(true)
    if (!allowed) expect(allFit(time + (retryAfterMs - 1) * 1000, cost)).toBe(false)
    if (allowed && action === 'take') history.push({ time, cost })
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

const ENGINE_AND_REDIS = { only: ['engine', 'redis'], timeout: 60_000 }

const anyPlan = fc.array(
  fc
    .tuple(
      fc.oneof(
        { arbitrary: anyRule(ALGORITHMS), weight: 4 },
        fc.record({ limit: fc.integer({ min: 2, max: 20 }), calendar: fc.constantFrom('day', 'month') }),
      ),
      fc.constantFrom(0, 0, 0, '1500ms'),
    )
    .map(([rule, blockFor]) => ({ ...rule, blockFor })),
  { minLength: 1, maxLength: 3 },
)

const anyOperation = fc.record({
  action: fc.constantFrom(
    ...'take take take take wait wait wait wait peek refund revoke cancel cancel reset'.split(' '),
  ),
  cost: fc.integer({ min: 1, max: 4 }),
  // The last gap lands just after the slot that the last refusal named.
  gap: fc.oneof(fc.constant(0), fc.nat(8000), microseconds, fc.constant('due')),
  plan: fc.constantFrom(0, 0, 0, 0, 0, 0, 0, 1),
  waiter: fc.record({
    id: fc.integer({ min: 1, max: 3 }),
    waitedMs: fc.nat(3000),
    maxWaitMs: fc.constantFrom(0, 400, 1e9),
  }),
})

contract(
  'the script and the store in a process answer every operation alike',
  ENGINE_AND_REDIS,
  async (world) => {
    let runs = 0
    // The longer period makes debts that do not fit in one number.
    const plainPlan = fc
      .tuple(anyRule(['token-bucket']), fc.boolean())
      .map(([rule, isLong]) => [isLong ? { ...rule, per: '20y' } : rule])
    const property = fc.asyncProperty(
      fc.tuple(fc.oneof(plainPlan, anyPlan, anyPlan), anyPlan),
      fc.array(anyOperation, { minLength: 50, maxLength: 60 }),
      async (plans, steps) => {
        const [inRedis, inProcess] = [scriptAt(world, `${world.prefix}${runs++}`), localStoreAt()]
        const waits = []
        let [time, dueInMs] = [START, 0]
        for (const { action, cost, gap, plan, waiter } of steps) {
          time += gap === 'due' ? Math.min(dueInMs, 5000) * 1000 + 2000 : gap
          const terms = action === 'wait' ? { ...waiter, ticket: 0 } : undefined
          const operation =
            action === 'cancel'
              ? waits.pop()
              : new Operation(
                  action,
                  action === 'reset' ? [] : resolveRules('api', plans[plan]),
                  cost,
                  terms,
                  action === 'revoke' ? waiter.waitedMs : 0,
                )
          if (operation === undefined) continue
          const readings = await inRedis(time, operation)
          expect(inProcess(time, operation)).toEqual(readings)
          dueInMs = readings[1] ?? 0
          if (operation.effective.action === 'wait')
            waits.push(new Operation('cancel', operation.rules, cost, { ...terms, ticket: readings.at(-1) }))
        }
      },
    )
    await fc.assert(property, { seed: 8, endOnFailure: true, numRuns: 40 })
  },
)

for (const [subject, rules] of SUBJECTS) {
  const steps = anySteps(['take', 'take', 'take', 'peek'], microseconds)
  contract(`${subject}: the script matches the model`, ENGINE_AND_REDIS, async (world) => {
    let runs = 0
    await check(rules, steps, (...run) => holdToModel(scriptAt(world, `${world.prefix}${runs++}`), ...run))
  })

  contract(`${subject}: decisions in an outage match the model`, { only: ['engine'] }, () =>
    check(rules, steps, (...run) => holdToModel(localStoreAt(), ...run)),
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
