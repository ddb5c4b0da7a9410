import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { unavailable } from '../../client/failures.js'
import { Inbox } from '../../client/inbox.js'
import type { Subscriber } from '../../client/messages.js'
import { backoffMs, retry } from '../../client/retry.js'
import type { Answer, Arbiter } from '../lock/arbiter.js'
import type { Claim } from '../lock/claim.js'
import type { Surroundings } from '../lock/surroundings.js'
import { Ballot, majorityOf, type Vote } from './ballot.js'
import { canvass, type Tally } from './canvass.js'
import { Node } from './node.js'

/** How long a vote that a majority has not settled waits for the other nodes. It doubles each time it runs out. */
const GRACE_MS = 50
/** How often a claim that does not queue asks again when nobody seems to have won. */
const SPLIT_RETRIES = 4
const RESTART_CHECK_MS = 200

const SPLIT = new Error('No claim got a majority')
const never = () => false

interface Campaign {
  /** The nodes that may have a record of the claim. */
  readonly asked: Set<Node>
  graceMs: number
  /** The claim was released or withdrawn. */
  isOver: boolean
}

/**
 * RedLock: a lock is held by whoever holds it on a majority of nodes. Each node runs the single lock's queue. A claim
 * takes the same ticket to all, so they agree on who is next and votes seldom split.
 */
export class Quorum implements Arbiter {
  readonly inbox: Inbox
  private readonly nodes: readonly Node[]
  private readonly majority: number
  private readonly campaigns = new WeakMap<Claim, Campaign>()
  private lastTicket = 0
  private hasVoted = false

  constructor(
    private readonly surroundings: Surroundings,
    private readonly clients: readonly Client[],
    private readonly maxTtlMs: number,
  ) {
    const { keys, instanceId } = clients[0]!
    const fromAllNodes = {
      subscribe: (channel: string, subscriber: Subscriber) =>
        clients.forEach(({ messages }) => messages.subscribe(channel, subscriber)),
      isListening: (channel: string) =>
        clients.map(({ messages }) => messages.isListening(channel)).includes(true),
      get isRefused() {
        return clients.every(({ messages }) => messages.isRefused)
      },
    }
    this.inbox = new Inbox(surroundings.clock, fromAllNodes, keys.of('inbox', ''), instanceId)
    this.nodes = clients.map((client, index) => new Node(client, index, this.inbox))
    this.majority = majorityOf(clients.length)
  }

  nextId(): string {
    return this.clients[0]!.nextId()
  }

  async ready(): Promise<void> {
    const requests = this.nodes.map((node) => node.client.ready().catch(node.noteFailure))
    const tally = await this.canvass(requests, never, this.surroundings.timeoutMs)
    this.refuseTwins('')
    if (tally.replies.length < this.majority) throw this.noMajority(tally)
  }

  async ask(claim: Claim, mayQueue: boolean): Promise<Answer> {
    if (claim.ticket === 0) {
      claim.ticket = this.lastTicket = Math.max(
        this.lastTicket + 1,
        Math.floor(this.surroundings.clock.now() * 1000),
      )
      this.campaigns.set(claim, { asked: new Set(), graceMs: GRACE_MS, isOver: false })
    }
    let splits = 0
    const attempt = () => this.attempt(claim, mayQueue, !mayQueue && splits++ < SPLIT_RETRIES)
    const when = (error: Error) => error === SPLIT
    return retry(this.surroundings, attempt, { until: Infinity, when })
  }

  /** Also takes the nodes that the holder lacks. Otherwise each restart would wear its majority down for good. */
  async renew(claim: Claim): Promise<boolean> {
    const campaign = this.campaigns.get(claim)!
    for (const node of this.nodes) if (!node.isDown) campaign.asked.add(node)
    const nodes = this.askedOf(claim)
    const requests = nodes.map((node) => node.renew(claim))
    if (!(await this.isRenewed(requests))) return false
    nodes.forEach((node, index) => {
      const spread = (isHeld: boolean) => (isHeld || campaign.isOver ? undefined : node.server.spread(claim))
      requests[index]!.then(spread).catch(() => {})
    })
    return true
  }

  async release(claim: Claim, successor?: Claim): Promise<boolean> {
    const { clock, lifecycle } = this.surroundings
    const tally = await this.canvass(
      this.remove(claim, successor),
      (sofar) => this.isHeld(sofar) !== undefined,
    )
    if (this.isHeld(tally) === undefined && tally.replies.length < this.majority) {
      // Each node repeats its own release. This makes `close` wait until most have.
      const attempt = async () => {
        const again = await this.canvass(
          this.askedOf(claim).map((node) => node.server.remove(claim)),
          never,
        )
        if (again.replies.length < this.majority) throw this.noMajority(again)
      }
      const until = clock.monotonic() + claim.terms.ttlMs
      lifecycle.track(retry(this.surroundings, attempt, { until })).catch(() => {})
    }
    return this.isHeld(tally) ?? true
  }

  withdraw(claim: Claim): Promise<unknown> {
    return this.canvass(this.remove(claim), never)
  }

  private async attempt(claim: Claim, mayQueue: boolean, retriesSplit: boolean): Promise<Answer> {
    if (claim.isWithdrawn) return { outcome: 'busy', wasUnknown: true, checkInMs: 0, holder: '' }
    const campaign = this.campaigns.get(claim)!
    const attempt = ++claim.attempts
    const up = this.nodes.filter((node) => !node.isDown)
    const voters = up.length >= this.majority ? up : this.nodes
    for (const node of voters) campaign.asked.add(node)
    const requests = voters.map((node) => this.voteOf(node, claim, mayQueue))
    const tally = await this.canvass(
      requests,
      (sofar) => this.isDecided(claim, mayQueue, sofar),
      campaign.graceMs,
    )
    this.hasVoted = true
    this.refuseTwins(claim.name)
    const ballot = new Ballot(this.nodes.length, tally)
    const wasUnknown = tally.replies.some(({ answer }) => answer.wasUnknown)

    const giveBack = (node: Node) => {
      if (claim.attempts === attempt) node.server.giveBack(claim, attempt, mayQueue).catch(() => {})
    }
    if (ballot.isWon) {
      try {
        return { outcome: 'granted', wasUnknown, token: await this.settleToken(claim, ballot) }
      } catch (error) {
        voters.forEach(giveBack)
        throw error
      }
    }
    // A grant that is still on its way goes back when it comes, and so does one whose reply was lost.
    voters.forEach((node, index) => {
      requests[index]!.then(
        ({ answer }) => answer.outcome === 'granted' && giveBack(node),
        () => giveBack(node),
      )
    })
    if (!ballot.hasReachedMajority) throw this.noMajority(tally)
    if (ballot.mayYetBeWon) campaign.graceMs *= 2
    const isOpen = ballot.mayYetBeWon || (ballot.refusals.length > 0 && !ballot.showsHolder)
    if (isOpen && retriesSplit) throw SPLIT
    return {
      outcome: 'busy',
      holder: 'restart',
      ...ballot.refusals[0],
      wasUnknown,
      checkInMs: this.checkInMs(ballot),
    }
  }

  private async voteOf(node: Node, claim: Claim, mayQueue: boolean): Promise<Vote> {
    const sentAt = this.surroundings.clock.monotonic()
    const answer = await node.server.vote(claim, mayQueue).catch(node.noteFailure)
    return { answer, isSeasoned: node.uptimeMs(claim.name, sentAt) >= this.maxTtlMs }
  }

  private isDecided(claim: Claim, mayQueue: boolean, tally: Tally<Vote>): boolean {
    // A node that has never answered may be another's twin. The first vote gives it the grace to show that.
    if (!this.hasVoted && this.nodes.some((node) => node.runId(claim.name) === undefined)) return false
    const ballot = new Ballot(this.nodes.length, tally)
    // A re-entry should get its owner's token, which the first few nodes may not have.
    if (ballot.isWon) return claim.terms.owner === undefined || ballot.agreedToken !== undefined
    if (!ballot.mayYetReachMajority) return true
    return !ballot.mayYetBeWon && ballot.hasReachedMajority && (mayQueue || ballot.showsHolder)
  }

  /** Any two majorities share a node, so a token that a majority has stored is below all later ones. */
  private async settleToken(claim: Claim, ballot: Ballot): Promise<number> {
    const { agreedToken, highestToken } = ballot
    if (agreedToken !== undefined) return agreedToken
    if (await this.isRenewed(this.askedOf(claim).map((node) => node.renew(claim, highestToken))))
      return highestToken
    throw unavailable('a grant was gone from most nodes before its token was stored')
  }

  private async isRenewed(requests: readonly Promise<boolean>[]): Promise<boolean> {
    const tally = await this.canvass(requests, (sofar) => this.isHeld(sofar) !== undefined, Infinity)
    const isHeld = this.isHeld(tally)
    if (isHeld === undefined) throw this.noMajority(tally)
    return isHeld
  }

  private checkInMs({ refusals, mayYetBeWon }: Ballot): number {
    const jitterMs = backoffMs(this.surroundings.random, 1)
    if (mayYetBeWon) return jitterMs
    const soonestMs =
      refusals.length > 0 ? Math.min(...refusals.map((busy) => busy.checkInMs)) : RESTART_CHECK_MS
    return soonestMs + jitterMs
  }

  /** Whether a majority has the hold, if the replies so far settle that. */
  private isHeld({ replies, errors, pending }: Tally<boolean>): boolean | undefined {
    const holding = replies.filter(Boolean).length
    if (holding >= this.majority) return true
    return holding + errors.length + pending < this.majority ? false : undefined
  }

  /** `close` waits a little for the slower nodes too. */
  private remove(claim: Claim, successor?: Claim): Promise<boolean>[] {
    const campaign = this.campaigns.get(claim)
    // A claim may be aborted before its first vote.
    if (campaign === undefined) return []
    campaign.isOver = true
    const requests = this.askedOf(claim).map((node) =>
      node.server.remove(claim, successor).catch((error: unknown) => {
        node.server.retryLater(claim, error, false)
        return node.noteFailure(error)
      }),
    )
    void this.surroundings.lifecycle.track(this.canvass(requests, never))
    return requests
  }

  private askedOf(claim: Claim): Node[] {
    return [...this.campaigns.get(claim)!.asked]
  }

  private canvass<Reply>(
    requests: readonly Promise<Reply>[],
    isDecided: (tally: Tally<Reply>) => boolean,
    graceMs = GRACE_MS,
  ): Promise<Tally<Reply>> {
    return canvass(this.surroundings.clock, requests, { isDecided, majority: this.majority, graceMs })
  }

  /** A server that is given twice would vote twice. */
  private refuseTwins(name: string): void {
    const runIds = this.nodes.map((node) => node.runId(name))
    const second = runIds.findIndex((runId, index) => runId !== undefined && runIds.indexOf(runId) < index)
    if (second < 0) return
    const twins = `targets[${runIds.indexOf(runIds[second])}] and targets[${second}] are the same server`
    throw new HoldfastError('MISCONFIGURED', `${twins}. RedLock needs independent ones`)
  }

  /** An outage, unless the nodes that refused for good are enough to rule out a majority. */
  private noMajority({ errors }: Tally<unknown>): HoldfastError {
    const lasting = errors.filter((error) => error.code !== 'UNAVAILABLE')
    if (this.nodes.length - lasting.length < this.majority) return lasting[0]!
    const reason = `fewer than ${this.majority} of the ${this.nodes.length} nodes answered`
    return new HoldfastError('UNAVAILABLE', `Redis is unavailable: ${reason}`, { cause: errors[0] })
  }
}
