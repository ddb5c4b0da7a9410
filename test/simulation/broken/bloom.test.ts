import { Client } from '../../../src/client/client.js'
import { RecentAdds } from '../../../src/patterns/bloom/recent-adds.js'
import { finishDraft } from '../../../src/patterns/bloom/scripts.js'
import { override, rewrite, testVariants } from './variants.js'

const hiding = (fault, firstSeed, apply) => ({
  checker: 'noRowHidden',
  pattern: 'bloom',
  fault,
  firstSeed,
  apply,
})

/** Every server is in the first epoch that the process saw. */
function ignoreNewEpochs() {
  const { epochOf } = Client.prototype
  override(Client, 'epochOf', function (key) {
    return (this.firstEpoch ??= epochOf.call(this, key))
  })
}

testVariants([
  hiding('a guard that trusts an older snapshot', 121, ignoreNewEpochs),
  hiding('a rebuild that skips the journal', 1, () =>
    rewrite(finishDraft, 'kept_until >= began_at', 'false'),
  ),
  hiding('writers that never put back a lost add', 10, () => override(RecentAdds, 'remember', () => {})),
])
