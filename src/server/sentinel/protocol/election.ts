import type { Group } from './group.js'

const MOST_DOUBLINGS = 5

export interface Vote {
  /** Not kept across a restart: the epoch alone prevents a second vote. */
  leader: string | undefined
  epoch: number
}

/**
 * Who may replace a group's primary. A sentinel has one vote in each epoch, gives it to the first that asks, and
 * has it on disk before it tells anyone. A leader needs most of all known sentinels, so no epoch has two.
 */
export class Election {
  vote: Vote
  /** A failover that this sentinel began or voted for gets time to end before it begins another. */
  private restsUntil = -Infinity
  private standsAt: number | undefined
  private splitVotes = 0

  constructor(
    private readonly group: Group,
    lastEpoch: number,
  ) {
    this.vote = { leader: undefined, epoch: lastEpoch }
  }

  /** Gives the latest vote, which is for `candidate` if that was first to ask in the current epoch. */
  requestVote(candidate: string, epoch: number): Vote {
    const { sentinel } = this.group
    const isNew = sentinel.enterEpoch(epoch)
    if (this.vote.epoch >= epoch || sentinel.epoch > epoch) {
      if (isNew) sentinel.save()
      return this.vote
    }
    this.vote = { leader: undefined, epoch }
    this.rest()
    if (sentinel.save()) {
      this.vote.leader = candidate
      sentinel.world.emit('+vote-for-leader', `${candidate} ${epoch}`)
    }
    return this.vote
  }

  /** Whether it is time to seek votes. A random wait keeps sentinels that agree at once from splitting them. */
  shouldStand(): boolean {
    const { now, objectivelyDownSince, timings, sentinel } = this.group
    if (objectivelyDownSince === undefined || now < this.restsUntil) {
      this.standsAt = undefined
      return false
    }
    const longestWait = (timings['ask-period'] / 2) * 2 ** Math.min(this.splitVotes, MOST_DOUBLINGS)
    this.standsAt ??= now + sentinel.world.random.fraction() * longestWait
    return now >= this.standsAt
  }

  /** Opens a new epoch with a vote for this sentinel, and gives its number. */
  stand(): number {
    const { sentinel, primary, peers } = this.group
    const epoch = sentinel.epoch + 1
    sentinel.enterEpoch(epoch)
    primary.emit('+try-failover')
    this.requestVote(sentinel.id, epoch)
    for (const peer of peers) peer.askSoon()
    return epoch
  }

  hasWon(epoch: number): boolean {
    const { sentinel, options } = this.group
    const ballots = this.ballotsIn(epoch)
    const count = ballots.filter((leader) => leader === sentinel.id).length
    return count > ballots.length / 2 && count >= options.quorum
  }

  /** Whether nobody can win the epoch any more, even with all of the votes that are not known. */
  isSplit(epoch: number): boolean {
    const ballots = this.ballotsIn(epoch)
    const mostFor = (candidate?: string) =>
      ballots.filter((leader) => (leader ?? candidate) === candidate).length
    return ballots.every((candidate) => mostFor(candidate) <= ballots.length / 2)
  }

  /** There is no failover to wait for. The random wait doubles, as it helps only once it outlasts a request. */
  retryAfterSplit(): void {
    this.splitVotes++
    this.restsUntil = -Infinity
  }

  /** A new primary may be replaced without delay. */
  startAfresh(): void {
    this.splitVotes = 0
    this.restsUntil = -Infinity
    this.standsAt = undefined
  }

  /** Whom each sentinel is known to have voted for. */
  private ballotsIn(epoch: number): (string | undefined)[] {
    const votes = [this.vote, ...this.group.peers.map((peer) => peer.vote)]
    return votes.map((vote) => (vote.epoch === epoch ? vote.leader : undefined))
  }

  private rest(): void {
    const { now, options, timings, sentinel } = this.group
    const spread = sentinel.world.random.fraction() * timings['ask-period']
    this.restsUntil = now + 2 * options.failoverTimeoutMs + spread
    this.standsAt = undefined
  }
}
