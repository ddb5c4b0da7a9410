import { applyOrders } from '../../../src/patterns/limiter/script.js'
import { rewrite, testVariants } from './variants.js'

testVariants([
  {
    checker: 'noLimiterOverItsBound',
    fault: 'a bucket that banks its idle time',
    pattern: 'limiter',
    firstSeed: 1,
    apply: () => rewrite(applyOrders, 'then used, credit = 0, 0 else', 'then used, credit = 0, credit else'),
  },
])
