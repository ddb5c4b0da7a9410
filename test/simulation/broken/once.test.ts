import { RECORD } from '../../../src/patterns/once/records.js'
import { rewrite, testVariants } from './variants.js'

testVariants([
  {
    checker: 'laterAttemptsAreTold',
    fault: 'an attempt that leaves no mark',
    pattern: 'once',
    firstSeed: 1,
    apply: () => rewrite(RECORD, "if step == 'begin' then", 'if false then'),
  },
  {
    checker: 'laterAttemptsAreTold',
    fault: 'trust in a Redis that has forgotten',
    pattern: 'once',
    firstSeed: 1,
    apply: () => rewrite(RECORD, 'follows_another or may_lack_record', 'follows_another'),
  },
  {
    checker: 'resultsAreFinal',
    fault: 'a result that is passed on only once',
    pattern: 'once',
    firstSeed: 1,
    apply: () => rewrite(RECORD, "return { 'done', rest }", "drop(key) return { 'done', rest }"),
  },
])
