import type { Busy, Granted } from '../lock/backend.js'
import type { Tally } from './await-quorum.js'

export interface Vote {
  readonly answer: Granted | Busy
  /** The node has been up for `maxTtl`, so it cannot have forgotten a lock that still stands. */
  readonly isPastRestartDelay: boolean
}

export const majorityOf = (nodeCount: number) => Math.floor(nodeCount / 2) + 1

/** The value that a majority gave, if there is one. */
function agreed<Value>(values: readonly Value[], majority: number): Value | undefined {
  return values.find((value) => values.filter((other) => other === value).length >= majority)
}

/** A holder's record differs from node to node in its token and its time, but not in its id. */
const holderId = ({ holder }: Busy) => holder.split(' ')[2] ?? holder

/** What the votes on one attempt amount to, so far. */
export class Ballot {
  readonly grants: Granted[] = []
  readonly refusals: Busy[] = []
  private readonly majority: number
  private trustedGrants = 0

  constructor(
    private readonly nodeCount: number,
    private readonly tally: Tally<Vote>,
  ) {
    this.majority = majorityOf(nodeCount)
    for (const { answer, isPastRestartDelay } of tally.replies) {
      if (answer.outcome === 'busy') this.refusals.push(answer)
      else this.grants.push(answer)
      if (answer.outcome === 'granted' && isPastRestartDelay) this.trustedGrants++
    }
  }

  /** A restarted node may have lost a lock. If all nodes grant, any earlier holder's other nodes did too, so it has none left. */
  get isWon(): boolean {
    return this.isWonWith(0)
  }

  get mayYetBeWon(): boolean {
    return this.isWonWith(this.tally.pending)
  }

  get hasReachedMajority(): boolean {
    return this.tally.replies.length >= this.majority
  }

  get mayYetReachMajority(): boolean {
    return this.tally.replies.length + this.tally.pending >= this.majority
  }

  /** A token that a majority has already, as in a re-entry. */
  get agreedToken(): number | undefined {
    const tokens = this.grants.map((grant) => grant.token)
    return agreed(tokens, this.majority)
  }

  get highestToken(): number {
    return Math.max(...this.grants.map((grant) => grant.token))
  }

  /** Whether one holder has a majority. Otherwise the refusals may come from rivals who are failing too. */
  get showsHolder(): boolean {
    return agreed(this.refusals.map(holderId), this.majority) !== undefined
  }

  private isWonWith(moreGrants: number): boolean {
    return (
      this.trustedGrants + moreGrants >= this.majority || this.grants.length + moreGrants === this.nodeCount
    )
  }
}
