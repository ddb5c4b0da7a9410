import { HoldfastError } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { unavailable } from '../../client/failures.js'
import { Inbox } from '../../client/inbox.js'
import type { Subscriber } from '../../client/messages.js'
import { backoffMs, retry } from '../../client/retry.js'
import type { Answer, LockBackend, LockDeps } from '../lock/backend.js'
import type { LockRequest } from '../lock/request.js'
import { Ballot, majorityOf, type Vote } from './ballot.js'
import { awaitQuorum, type Tally } from './await-quorum.js'
import { Node } from './node.js'

/** How long a vote that a majority has not settled waits for the other nodes. It doubles each time it runs out. */
const GRACE_MS = 50
/** How often a request that does not queue asks again when nobody seems to have won. */
const SPLIT_RETRIES = 4
const RESTART_CHECK_MS = 200

const SPLIT = new Error('No request got a majority')
const never = () => false

interface AcquireState {
  /** The nodes that may have a record of the request. */
  readonly asked: Set<Node>
  graceMs: number
  /** Counts the votes on it. */
  attempts: number
}

/**
 * RedLock: a lock is held by whoever holds it on a majority of nodes. Each node runs the single lock's queue. A request
 * takes the same ticket to all, so they agree on who is next and votes seldom split.
 */
export class QuorumBackend implements LockBackend {
  readonly inbox: Inbox
  private readonly nodes: readonly Node[]
  private readonly majority: number
  private readonly states = new WeakMap<LockRequest, AcquireState>()
  private lastTicket = 0
  private hasVoted = false

  constructor(
    private readonly deps: LockDeps,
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
    this.inbox = new Inbox(deps.clock, fromAllNodes, keys.of('inbox', ''), instanceId)
    this.nodes = clients.map((client, index) => new Node(client, index, this.inbox))
    this.majority = majorityOf(clients.length)
  }

  nextId(): string {
    return this.clients[0]!.nextId()
  }

  async ready(): Promise<void> {
    const replies = this.nodes.map((node) => node.client.ready().catch(node.noteFailure))
    const tally = await this.awaitQuorum(replies, never, this.deps.timeoutMs)
    this.refuseTwins('')
    if (tally.replies.length < this.majority) throw this.noMajority(tally)
  }

  async acquire(request: LockRequest, mayQueue: boolean): Promise<Answer> {
    if (request.ticket === 0) {
      request.ticket = this.lastTicket = Math.max(
        this.lastTicket + 1,
        Math.floor(this.deps.clock.now() * 1000),
      )
      this.states.set(request, { asked: new Set(), graceMs: GRACE_MS, attempts: 0 })
    }
    let splits = 0
    const attempt = () => this.attempt(request, mayQueue, !mayQueue && splits++ < SPLIT_RETRIES)
    const when = (error: Error) => error === SPLIT
    return retry(this.deps, attempt, { until: Infinity, when })
  }

  /** Also takes the nodes that the holder lacks. Otherwise each restart would wear its majority down for good. */
  async renew(request: LockRequest, ttlMs: number): Promise<boolean> {
    const state = this.states.get(request)!
    for (const node of this.nodes) if (!node.isDown) state.asked.add(node)
    const nodes = this.askedOf(request)
    const renewal = { ttlMs, token: request.token, attempt: state.attempts }
    const replies = nodes.map((node) => node.renew(request, renewal))
    if (!(await this.isRenewed(replies))) return false
    nodes.forEach((node, index) => {
      const spread = (isHeld: boolean) =>
        isHeld || request.state !== 'held' || node.store.renew(request, { ...renewal, isSpreading: true })
      replies[index]!.then(spread).catch(() => {})
    })
    return true
  }

  async release(request: LockRequest): Promise<boolean> {
    const { clock, lifecycle } = this.deps
    if (request.state !== 'released') return this.awaitQuorum(this.remove(request), never).then(() => false)
    const tally = await this.awaitQuorum(this.remove(request), (sofar) => this.isHeld(sofar) !== undefined)
    if (this.isHeld(tally) === undefined && tally.replies.length < this.majority) {
      // Each node repeats its own release. This makes `close` wait until most have.
      const attempt = async () => {
        const again = await this.awaitQuorum(
          this.askedOf(request).map((node) => node.store.release(request)),
          never,
        )
        if (again.replies.length < this.majority) throw this.noMajority(again)
      }
      const until = clock.monotonic() + request.terms.ttlMs
      lifecycle.track(retry(this.deps, attempt, { until })).catch(() => {})
    }
    return this.isHeld(tally) ?? true
  }

  /** The holder's next renewal finds its majority gone. */
  async forceRelease(name: string, token: number): Promise<boolean> {
    const replies = this.nodes.map((node) => node.store.forceRelease(name, token).catch(node.noteFailure))
    const tally = await this.awaitQuorum(replies, never, this.deps.timeoutMs)
    if (tally.replies.length < this.majority) throw this.noMajority(tally)
    return tally.replies.includes(true)
  }

  private async attempt(request: LockRequest, mayQueue: boolean, retriesSplit: boolean): Promise<Answer> {
    const { ticket } = request
    if (request.state === 'withdrawn')
      return { outcome: 'busy', ticket, wasKnown: false, checkInMs: 0, holder: '' }
    const state = this.states.get(request)!
    const attempt = ++state.attempts
    const up = this.nodes.filter((node) => !node.isDown)
    const voters = up.length >= this.majority ? up : this.nodes
    for (const node of voters) state.asked.add(node)
    const replies = voters.map((node) => this.voteOf(node, request, mayQueue, attempt))
    const tally = await this.awaitQuorum(
      replies,
      (sofar) => this.isDecided(request, mayQueue, sofar),
      state.graceMs,
    )
    this.hasVoted = true
    this.refuseTwins(request.name)
    const ballot = new Ballot(this.nodes.length, tally)
    const wasKnown = tally.replies.every(({ answer }) => answer.wasKnown)

    const giveBack = (node: Node) => {
      if (state.attempts === attempt) node.store.giveBack(request, attempt, mayQueue).catch(() => {})
    }
    if (ballot.isWon) {
      try {
        return { outcome: 'granted', wasKnown, token: await this.settleToken(request, ballot, attempt) }
      } catch (error) {
        voters.forEach(giveBack)
        throw error
      }
    }
    // A grant that is still on its way goes back when it comes, and so does one whose reply was lost.
    voters.forEach((node, index) => {
      replies[index]!.then(
        ({ answer }) => answer.outcome === 'granted' && giveBack(node),
        () => giveBack(node),
      )
    })
    if (!ballot.hasReachedMajority) throw this.noMajority(tally)
    if (ballot.mayYetBeWon) state.graceMs *= 2
    const isOpen = ballot.mayYetBeWon || (ballot.refusals.length > 0 && !ballot.showsHolder)
    if (isOpen && retriesSplit) throw SPLIT
    return {
      outcome: 'busy',
      holder: 'restart',
      ...ballot.refusals[0],
      ticket,
      wasKnown,
      checkInMs: this.checkInMs(ballot),
    }
  }

  private async voteOf(node: Node, request: LockRequest, mayQueue: boolean, attempt: number): Promise<Vote> {
    const sentAt = this.deps.clock.monotonic()
    const answer = await node.vote(request, mayQueue, attempt)
    return { answer, isPastRestartDelay: node.uptimeMs(request.name, sentAt) >= this.maxTtlMs }
  }

  private isDecided(request: LockRequest, mayQueue: boolean, tally: Tally<Vote>): boolean {
    // A node that has never answered may be another's twin. The first vote gives it the grace to show that.
    if (!this.hasVoted && this.nodes.some((node) => node.runId(request.name) === undefined)) return false
    const ballot = new Ballot(this.nodes.length, tally)
    // A re-entry should get its owner's token, which the first few nodes may not have.
    if (ballot.isWon) return request.terms.owner === undefined || ballot.agreedToken !== undefined
    if (!ballot.mayYetReachMajority) return true
    return !ballot.mayYetBeWon && ballot.hasReachedMajority && (mayQueue || ballot.showsHolder)
  }

  /** Any two majorities share a node, so a token that a majority has stored is below all later ones. */
  private async settleToken(request: LockRequest, ballot: Ballot, attempt: number): Promise<number> {
    const { agreedToken, highestToken } = ballot
    if (agreedToken !== undefined) return agreedToken
    const renewal = { ttlMs: request.terms.ttlMs, token: highestToken, attempt }
    if (await this.isRenewed(this.askedOf(request).map((node) => node.renew(request, renewal))))
      return highestToken
    throw unavailable('a grant was gone from most nodes before its token was stored')
  }

  private async isRenewed(replies: readonly Promise<boolean>[]): Promise<boolean> {
    const tally = await this.awaitQuorum(replies, (sofar) => this.isHeld(sofar) !== undefined, Infinity)
    const isHeld = this.isHeld(tally)
    if (isHeld === undefined) throw this.noMajority(tally)
    return isHeld
  }

  private checkInMs({ refusals, mayYetBeWon }: Ballot): number {
    const jitterMs = backoffMs(this.deps.random, 1)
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
  private remove(request: LockRequest): Promise<boolean>[] {
    const replies = this.askedOf(request).map((node) =>
      node.store.release(request).catch((error: unknown) => {
        node.store.releaseLater(request, error, false)
        return node.noteFailure(error)
      }),
    )
    this.deps.lifecycle.inBackground(this.awaitQuorum(replies, never))
    return replies
  }

  private askedOf(request: LockRequest): Node[] {
    return [...this.states.get(request)!.asked]
  }

  private awaitQuorum<Reply>(
    replies: readonly Promise<Reply>[],
    isDecided: (tally: Tally<Reply>) => boolean,
    graceMs = GRACE_MS,
  ): Promise<Tally<Reply>> {
    return awaitQuorum(this.deps.clock, replies, { isDecided, majority: this.majority, graceMs })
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
