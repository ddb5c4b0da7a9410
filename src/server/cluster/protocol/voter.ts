import { overrulers } from './claims.js'
import type { Shared } from './host.js'
import type { Member } from './member.js'
import type { Claim } from './messages.js'
import type { View } from './view.js'

/** How many node timeouts an election lasts. */
export const ELECTION_TIMEOUTS = 2

/** A primary's part in elections. It has one vote in each epoch, which is saved before it is sent. */
export class Voter {
  /** By the primary that is to be replaced. */
  private readonly backed = new WeakMap<Member, { candidate: Member; until: number }>()

  constructor(private readonly shared: Shared) {}

  consider(candidate: Member, claim: Claim, { epoch, isManual }: { epoch: number; isManual: boolean }): void {
    const { view, host } = this.shared
    const now = host.now()
    const primary = view.primaryOf(candidate)
    if (primary === undefined || !view.slots.isHolder(view.myself)) return
    if (epoch < view.currentEpoch || epoch <= view.lastVoteEpoch) return
    if (primary.health !== 'failed' && !isManual) return
    if (overrulers(view, claim).length > 0) return

    // A second winner for the shard would discard what the first has accepted, so the first gets time to be heard.
    const backing = this.backed.get(primary)
    if (backing === undefined || now > backing.until) {
      this.backed.set(primary, { candidate, until: now + ELECTION_TIMEOUTS * host.timeoutMs() })
    } else if (backing.candidate !== candidate) return

    // The old primary must not be vouched for while this vote can still count.
    primary.failedAt = now
    view.edit<View>(view, { lastVoteEpoch: epoch })
    this.shared.tell(candidate, { type: 'vote', epoch })
  }
}
