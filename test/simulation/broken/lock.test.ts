import { Lease } from '../../../src/patterns/lease/lease.js'
import { queueScript } from '../../../src/patterns/lock/queue-script.js'
import { dropScript } from '../../../src/patterns/lock/solo-scripts.js'
import { Ballot } from '../../../src/patterns/redlock/ballot.js'
import { override, rewrite, testVariants } from './variants.js'

testVariants([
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
    checker: 'nothingLeftBehind',
    fault: 'a release that leaves its key',
    pattern: 'lock',
    firstSeed: 8,
    apply: () => rewrite(dropScript, "redis.call('DEL', lock)", ''),
  },
])
