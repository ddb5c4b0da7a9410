import { KeyLayout } from '../../../src/client/keys.js'
import { Load } from '../../../src/patterns/cache/loaders.js'
import { FILL, PIN, Store } from '../../../src/patterns/cache/store.js'
import { WRITE, Writer } from '../../../src/patterns/cache/writer.js'
import { override, rewrite, testVariants } from './variants.js'

const stale = (fault, firstSeed, apply) => ({
  checker: 'noStaleRead',
  pattern: 'cache',
  fault,
  firstSeed,
  apply,
})
const { of } = KeyLayout.prototype

testVariants([
  stale('a fill that needs no lease', 10, () =>
    rewrite(FILL, "if not cap then return { 'refused' } end", 'cap = cap or 0'),
  ),
  stale('a load that ignores the write mark of its tag', 28, () =>
    rewrite(PIN, "if isMarked then return { 'writing' } end", ''),
  ),
  stale('an entry that counts in any epoch', 212, () => override(Store, 'isOfThisEpoch', () => true)),
  stale('a write mark that a volatile policy may evict', 10, () =>
    rewrite(WRITE, "redis.call('PERSIST', stateKey)", 'state.keepFor(stateKey, markMs + delay)'),
  ),
  stale('an entry that does not end with those that it was built from', 1, () =>
    override(Load, 'noteRead', () => {}),
  ),
  stale('an inner update whose marks end with it', 43, () => override(Writer, 'enclosingWrites', () => [])),
  stale('a write that leaves the versions of its key', 1, () =>
    rewrite(WRITE, 'valueKey, versionsKey)', 'valueKey)'),
  ),
  {
    checker: 'noOtherVersion',
    fault: 'versions that share one entry',
    pattern: 'cache',
    firstSeed: 1,
    apply: () =>
      override(KeyLayout, 'of', function (namespace, name) {
        return of.call(this, namespace.split('@')[0], name)
      }),
  },
])
