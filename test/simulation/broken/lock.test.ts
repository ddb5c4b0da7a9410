import { Lease } from '../../../src/patterns/lease/lease.js'
import { RedisLockBackend } from '../../../src/patterns/lock/redis-backend.js'
import { NestedCall } from '../../../src/patterns/lock/reentry.js'
import { ACQUIRE, RELEASE } from '../../../src/patterns/lock/scripts.js'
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
    checker: 'noTwoHolders',
    fault: 'a grant straight after a restart',
    pattern: 'lock',
    firstSeed: 1,
    apply: () => override(RedisLockBackend, 'grantsFrom', () => 0),
  },
  {
    checker: 'noTwoHolders',
    fault: 'a lock that can be evicted',
    pattern: 'lock',
    firstSeed: 82,
    apply: () => rewrite(ACQUIRE, "redis.call('PERSIST', lock)", "redis.call('PEXPIREAT', lock, expiry)"),
  },
  {
    checker: 'noTwoHolders',
    fault: 're-entry by async context alone',
    pattern: 'lock',
    firstSeed: 1,
    apply: () =>
      override(NestedCall, 'findAwaiting', function () {
        return this.holders[0]
      }),
  },
  {
    checker: 'tokensRise',
    fault: "a token that is only the server's time",
    pattern: 'lock',
    firstSeed: 1,
    apply: () => rewrite(ACQUIRE, "token, text = last + 1, string.format('%d', last + 1)", ''),
  },
  {
    checker: 'nothingLeftBehind',
    fault: 'a release that leaves its key',
    pattern: 'lock',
    firstSeed: 8,
    apply: () => rewrite(RELEASE, "redis.pcall('HDEL', KEYS[2 * i - 1], request)", '1'),
  },
])
