import { HoldfastError, hasCode } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import { integer, list, nullable, text, tuple, variants } from '../../client/replies.js'
import { retry } from '../../client/retry.js'
import type { Argument, Script } from '../../client/script.js'
import type { ServerFacts } from '../../client/topology/handshake.js'
import type { Answer, Arbiter, Granted } from './arbiter.js'
import { parseHolder, type Claim } from './claim.js'
import { Leftovers } from './leftovers.js'
import { BOOKKEEPING, queueScript } from './queue-script.js'
import { SoloLane } from './solo-lane.js'
import { HAS_WAITERS, WAS_GONE } from './solo-scripts.js'
import type { LockState } from './types.js'

type AskReply =
  | [outcome: 'granted', wasUnknown: number, token: number]
  | [
      outcome: 'busy',
      wasUnknown: number,
      ticket: number,
      checkInMs: number,
      holder: string,
      followsOwn?: number,
    ]
  | [outcome: 'upgrade']
type InspectReply = [status: LockState['status'], pttl: number, waiting: number, holders: string[]]

const ask = variants({
  granted: [integer, integer],
  busy: [integer, integer, integer, text, nullable(integer)],
  upgrade: [],
})
const variantOf = (traits: Partial<Script>) => Object.assign(Object.create(queueScript) as Script, traits)
const COUNT = variantOf({ decode: integer })
const OPERATIONS = {
  ask: variantOf({ decode: ask }),
  renew: variantOf({ decode: integer, isUrgent: true }),
  spread: COUNT,
  giveBack: COUNT,
  release: COUNT,
  inspect: variantOf({ decode: tuple(text, integer, integer, list(text)) }),
}

const NO_EXPIRY = -1
const isPositive = (reply: number) => reply > 0
const isGrant = (reply: AskReply) => reply[0] === 'granted'

function rethrow(error: unknown): never {
  throw error
}

export function upgradeRefused(name: string): HoldfastError {
  const reason = 'is shared by this owner, who would wait for itself to take it in another mode'
  return new HoldfastError('DEADLOCK', `The lock ${JSON.stringify(name)} ${reason}. Release it first`)
}

/** The locks of one Redis, be it a server, a Sentinel group or a cluster. */
export class LockServer implements Arbiter {
  private readonly solo: SoloLane
  private readonly leftovers: Leftovers
  private checkedFacts: ServerFacts | undefined

  constructor(
    readonly client: Client,
    readonly inbox = client.inbox,
  ) {
    this.solo = new SoloLane(client)
    this.leftovers = new Leftovers(client, (claim) => this.remove(claim))
  }

  nextId(): string {
    return this.client.nextId()
  }

  take(claim: Claim): Promise<Granted | undefined> {
    const key = this.client.keys.lock(claim.name)
    const onToken = (token: number): Granted | undefined => {
      if (token === 0) return undefined
      if (claim.isWithdrawn) this.withdrawAgain(claim)
      claim.isSolo = true
      this.warnOfEviction(key)
      return { outcome: 'granted', token, wasUnknown: true }
    }
    claim.mayBeRecorded = true
    return this.solo.takes.add(key, claim, onToken, rethrow)
  }

  async ask(claim: Claim, mayQueue: boolean): Promise<Answer> {
    // An earlier grant may have expired on its way.
    claim.isSolo = false
    claim.mayBeRecorded = true
    const answer = await this.vote(claim, mayQueue)
    if (answer.outcome === 'busy') {
      claim.ticket = answer.ticket!
      claim.mayBeRecorded = mayQueue
    }
    return answer
  }

  /** Asks without changing the claim, which RedLock takes to other servers too. `ticket` is its place here. */
  async vote(claim: Claim, mayQueue: boolean): Promise<Answer & { ticket?: number }> {
    const args = [claim.terms.ttlMs, claim.attempts, claim.ticket, Number(mayQueue)]
    const reply = await this.run('ask', claim, args, isGrant)
    if (claim.isWithdrawn) this.withdrawAgain(claim)
    if (reply[0] === 'upgrade') throw upgradeRefused(claim.name)
    const wasUnknown = reply[1] === 1
    if (reply[0] === 'busy') {
      const [outcome, , ticket, checkInMs, holder, followsOwn] = reply
      return { outcome, wasUnknown, ticket, checkInMs, holder, followsOwn: followsOwn === 1 }
    }
    this.warnOfEviction(this.client.keys.lock(claim.name))
    return { outcome: 'granted', wasUnknown, token: reply[2] }
  }

  /** With a `token`, makes that the hold's token and the least that later holders must exceed. */
  async renew(claim: Claim, token?: number): Promise<boolean> {
    const args = [claim.terms.ttlMs, claim.attempts, ...(token === undefined ? [] : [token])]
    return isPositive(await this.run('renew', claim, args, isPositive))
  }

  /** Takes the lock here too if it is free, for a claim that holds it on most of a RedLock's nodes. */
  spread(claim: Claim): Promise<unknown> {
    return this.run('spread', claim, [claim.terms.ttlMs, claim.attempts])
  }

  /** Undoes the grant that an attempt got, and keeps the claim's place if it may queue. */
  giveBack(claim: Claim, attempt: number, mayQueue: boolean): Promise<unknown> {
    return this.run('giveBack', claim, [attempt, claim.ticket, Number(mayQueue)])
  }

  release(claim: Claim, successor?: Claim): Promise<boolean> {
    const retryLater = (error: unknown) => this.retryLater(claim, error, true)
    if (successor || !claim.isSolo) return this.remove(claim, successor).catch(retryLater)
    // With waiters, the queue script finds the lock free, and wakes whoever is next.
    const onDropped = (reply: number) =>
      reply === HAS_WAITERS ? this.remove(claim).then(() => true, retryLater) : reply !== WAS_GONE
    return this.solo.drops.add<boolean>(this.client.keys.lock(claim.name), claim, onDropped, retryLater)
  }

  async withdraw(claim: Claim): Promise<void> {
    if (claim.mayBeRecorded) await this.remove(claim).catch((error) => this.retryLater(claim, error, false))
  }

  /** Takes the claim out of the queue and the holds. Gives whether it held the lock. */
  async remove(claim: Claim, successor?: Claim): Promise<boolean> {
    return isPositive(await this.run<number>('release', claim, successor ? [successor.text] : []))
  }

  /** Gives true: a release that did not land is no sign of a loss. */
  retryLater(claim: Claim, error: unknown, wasHeld: boolean): true {
    if (hasCode(error, 'UNAVAILABLE')) this.leftovers.add(claim, wasHeld)
    return true
  }

  async inspect(name: string): Promise<LockState> {
    const { client } = this
    const attempt = () => this.run<InspectReply>('inspect', { name, text: '' })
    const until = client.clock.monotonic() + client.timeoutMs
    const [status, pttl, waiting, records] = await retry(client, attempt, { until })
    const holders = records.flatMap((record) => parseHolder(record) ?? [])
    holders.sort((one, other) => one.token - other.token || +one.since - +other.since)
    return { name, status, holders, waiting, expiresInMs: pttl === NO_EXPIRY ? Infinity : Math.max(0, pttl) }
  }

  /** A request may run behind its withdrawal: it waited for its batch, met NOSCRIPT or was redirected. */
  private withdrawAgain(claim: Claim): void {
    void this.client.lifecycle.track(
      this.remove(claim).catch((error) => this.retryLater(claim, error, false)),
    )
  }

  private run<Reply>(
    operation: keyof typeof OPERATIONS,
    { name, text }: Pick<Claim, 'name' | 'text'>,
    args: readonly Argument[] = [],
    confirm?: (reply: Reply) => boolean,
  ): Promise<Reply> {
    const { keys } = this.client
    const key = keys.lock(name)
    const allKeys = [key, ...BOOKKEEPING.map((namespace) => keys.beside(key, namespace))]
    const allArgs = [operation, text, this.inbox.channelPrefix, ...args]
    return this.client.write(OPERATIONS[operation] as Script<Reply>, allKeys, allArgs, confirm)
  }

  private warnOfEviction(key: string): void {
    const facts = this.client.factsOf(key)
    if (facts === undefined || facts === this.checkedFacts) return
    this.checkedFacts = facts
    // A lock has an expiry, so the volatile policies can evict it too.
    const policy = facts.info.get('maxmemory_policy') ?? 'noeviction'
    if (policy === 'noeviction' || facts.info.get('maxmemory') === '0') return
    const risk = `With maxmemory-policy ${policy}, a full Redis can evict a lock that is held and admit a second holder.`
    this.client.events.warn('HOLDFAST_EVICTION', `${risk} Keep locks on a Redis with noeviction.`)
  }
}
