import { FILL, PIN } from '../../../src/patterns/cache/store.js'
import { rewrite, testVariants } from './variants.js'

testVariants([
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
    apply: () => rewrite(PIN, 'if state.isMarked then return false end', ''),
  },
])
