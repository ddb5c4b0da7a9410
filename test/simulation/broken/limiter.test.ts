import { Pacer } from '../../../src/patterns/limiter/pacer.js'
import { applyOperations } from '../../../src/patterns/limiter/script.js'
import { override, rewrite, testVariants } from './variants.js'

const inScript = (from, to) => () => rewrite(applyOperations, from, to)

const VARIANTS = [
  [
    'noLimiterOverItsBound',
    'a bucket that banks its idle time',
    1,
    inScript('return 0, 0 end', 'return 0, credit end'),
  ],
  [
    'noLimiterOverItsBound',
    'a day that ends at once',
    1,
    inScript('return boundary * 1000 -', 'return meter.at + 1000 -'),
  ],
  [
    'noLimiterOverItsBound',
    'a fixed window that ends early',
    4,
    inScript('  return meter.at\n', '  return meter.at - (meter.tag == 25 and 0.9 * meter.per or 0)\n'),
  ],
  ['blocksHold', 'a block that is not stored', 3, inScript('now + block, true', 'now + block, false')],
  [
    'waitersKeepThePace',
    'waiters that resume with their replies',
    11,
    () => override(Pacer, 'admit', () => 0),
  ],
]

testVariants(
  VARIANTS.map(([checker, fault, firstSeed, apply]) => ({
    checker,
    fault,
    pattern: 'limiter',
    firstSeed,
    apply,
  })),
)
