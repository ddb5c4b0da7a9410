import { expect, onTestFinished, test } from 'vitest'
import { DeadlineWatch } from '../../src/client/connection/deadline-watch.js'
import { Messages } from '../../src/client/messages.js'
import { defineScript } from '../../src/client/script.js'
import { FILL, PIN_TAG } from '../../src/patterns/cache/read-scripts.js'
import { Lease } from '../../src/patterns/lease/lease.js'
import { applyOrders } from '../../src/patterns/limiter/script.js'
import { queueScript } from '../../src/patterns/lock/queue-script.js'
import { dropScript } from '../../src/patterns/lock/solo-scripts.js'
import { Ballot } from '../../src/patterns/redlock/ballot.js'
import { simulate } from './fleet/simulate.js'

const MOST_SEEDS = 100

function rewrite(script, from, to) {
  const original = { ...script }
  onTestFinished(() => void Object.assign(script, original))
  expect(script.source).toContain(from)
  Object.assign(script, defineScript(script.source.replace(from, to)))
}

/** Replaces a method or a getter. A spy would keep each of its many calls. */
function override({ prototype }, name, replacement) {
  const original = Object.getOwnPropertyDescriptor(prototype, name)
  onTestFinished(() => void Object.defineProperty(prototype, name, original))
  Object.defineProperty(prototype, name, { [original.get ? 'get' : 'value']: replacement })
}

/** The search keeps to `pattern`, and starts at a seed that has found the fault before. Both only save time. */
const VARIANTS = [
  {
    checker: 'noStaleRead',
    fault: 'a fill that needs no lease',
    pattern: 'cache',
    firstSeed: 4,
    apply: () => rewrite(FILL, 'if not lease then return 0 end', "lease = lease or '0 0'"),
  },
  {
    checker: 'noStaleRead',
    fault: 'a load that ignores the write mark of its tag',
    pattern: 'cache',
    firstSeed: 7,
    apply: () => rewrite(PIN_TAG, 'if state.isMarked then return false end', ''),
  },
  {
    checker: 'noTwoHolders',
    fault: 'a lease with no local deadline',
    pattern: 'lock',
    firstSeed: 8,
    apply: () => override(Lease, 'expire', () => {}),
  },
  {
    checker: 'noTwoHolders',
    fault: 'a RedLock that any grant wins',
    pattern: 'redlock',
    firstSeed: 1,
    apply() {
      override(Ballot, 'isWonWith', function (moreGrants) {
        return this.grants.length + moreGrants > 0
      })
      // Or it would find out on storing its token.
      override(Ballot, 'agreedToken', function () {
        return this.grants[0].token
      })
    },
  },
  {
    checker: 'tokensRise',
    fault: "a token that is only the server's time",
    pattern: 'lock',
    firstSeed: 1,
    apply: () => rewrite(queueScript, 'countsOn and last + 1 or micros', 'micros'),
  },
  {
    checker: 'noLimiterOverItsBound',
    fault: 'a bucket that banks its idle time',
    pattern: 'limiter',
    firstSeed: 1,
    apply: () => rewrite(applyOrders, 'then used, credit = 0, 0 else', 'then used, credit = 0, credit else'),
  },
  {
    checker: 'everyCallSettles',
    fault: 'commands with no deadline',
    pattern: 'limiter',
    firstSeed: 3,
    apply: () => override(DeadlineWatch, 'deadlineIn', () => Infinity),
  },
  {
    checker: 'nothingLeftBehind',
    fault: 'a release that leaves its key',
    pattern: 'lock',
    firstSeed: 8,
    apply: () => rewrite(dropScript, "redis.call('DEL', lock)", ''),
  },
  {
    checker: 'nothingLeftBehind',
    fault: 'a close that forgets a connection',
    pattern: 'lock',
    firstSeed: 1,
    apply: () => override(Messages, 'close', () => {}),
  },
]

test.for(VARIANTS)('$checker catches $fault', { timeout: 120_000 }, async (variant) => {
  const { checker, pattern, firstSeed } = variant
  variant.apply()
  let caught
  for (let seed = firstSeed; seed < firstSeed + MOST_SEEDS && caught === undefined; seed++) {
    const { violations } = await simulate(seed, [pattern])
    caught = violations.find((violation) => violation.startsWith(checker))
  }
  expect(caught).toBeDefined()
})
