import type { Shared } from './host.js'
import type { Member } from './member.js'
import { ELECTION_TIMEOUTS } from './voter.js'

export const MANUAL_FAILOVER_MS = 5000
const LONGEST_DELAY_UNIT_MS = 500

interface Election {
  readonly epoch: number
  readonly startedAt: number
  readonly voters: Set<Member>
}

interface ManualFailover {
  readonly startedAt: number
  readonly isForced: boolean
  /** What this node must have before it stands. Unknown until the primary has stopped its writes. */
  offset: number | undefined
}

/** A replica's bid to replace its primary, because that has failed or on an operator's word. */
export class Candidacy {
  private primary: Member | undefined
  private standsAt: number | undefined
  private election: Election | undefined
  private manual: ManualFailover | undefined

  constructor(private readonly shared: Shared) {}

  /** CLUSTER FAILOVER. Unless it is forced, no write is lost: the primary holds them until this node has caught up. */
  beginManual(primary: Member, isForced: boolean): void {
    const at = this.shared.host.now()
    this.reset(primary)
    this.manual = { startedAt: at, isForced, offset: undefined }
    if (!isForced) this.shared.tell(primary, { type: 'ask-pause', at })
  }

  hearPaused(primary: Member, at: number): void {
    if (primary === this.primary && this.manual?.startedAt === at) this.manual.offset = primary.offset
  }

  hearVote(voter: Member, epoch: number): void {
    if (this.election?.epoch === epoch) this.election.voters.add(voter)
  }

  /** To be called after every input. */
  advance(): void {
    const { view, host } = this.shared
    const now = host.now()
    const primary = view.primaryOf(view.myself)
    if (primary !== this.primary) this.reset(primary)
    if (this.manual && now - this.manual.startedAt > MANUAL_FAILOVER_MS) {
      host.log('The manual failover timed out')
      this.reset(primary)
    }
    if (primary === undefined || !this.mayStand(primary)) {
      this.standsAt = this.election = undefined
      return
    }

    const unitMs = Math.min(host.timeoutMs() / 4, LONGEST_DELAY_UNIT_MS)
    if (this.election) return this.count(this.election, unitMs)
    // The delay lets the verdict reach the voters, and lets the replica with the most data go first.
    this.standsAt ??= now + unitMs * (1 + host.random.fraction())
    const rank = view
      .replicasOf(primary)
      .filter((other) => other !== view.myself && other.offset > host.offset()).length
    if (this.manual || now >= this.standsAt + 2 * unitMs * rank) this.stand(primary)
  }

  private reset(primary: Member | undefined): void {
    this.primary = primary
    this.standsAt = this.election = this.manual = undefined
  }

  private mayStand(primary: Member): boolean {
    const { view, host } = this.shared
    if (view.slots.claimedBy(primary).length === 0) return false
    if (this.manual?.isForced) return true
    if (this.manual) return host.isLinkUp() && host.offset() >= (this.manual.offset ?? Infinity)
    return primary.health === 'failed' && !view.myself.refusesFailover && host.hasFreshData()
  }

  private stand(primary: Member): void {
    const { view, host } = this.shared
    // The shards take turns at the epochs. Just after a failover, nodes disagree on who votes, and two shards could
    // otherwise each find a majority for the same one.
    const { holders } = view.slots
    let epoch = view.currentEpoch + 1
    while (holders[epoch % holders.length] !== primary) epoch++
    view.seeEpoch(epoch)
    this.election = { epoch, startedAt: host.now(), voters: new Set() }
    host.log(`Standing for election in epoch ${epoch}`)
    for (const voter of holders)
      this.shared.tell(voter, { type: 'ask-vote', epoch, isManual: this.manual !== undefined })
  }

  private count({ epoch, startedAt, voters }: Election, unitMs: number): void {
    const { view, host } = this.shared
    // Once a later epoch is known, those who have not voted never will.
    const patienceMs = view.currentEpoch > epoch ? unitMs : ELECTION_TIMEOUTS * host.timeoutMs()
    if (host.now() - startedAt > patienceMs) {
      this.standsAt = this.election = undefined
    } else if (view.slots.holders.filter((holder) => voters.has(holder)).length >= view.quorum) {
      host.log(`Won the election in epoch ${epoch}`)
      view.takeOver(epoch)
      this.reset(undefined)
    }
  }
}
