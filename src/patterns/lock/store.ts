import { hasCode } from '../../base/errors.js'
import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import type { Inbox } from '../../client/inbox.js'
import { RetryQueue } from '../../client/retry-queue.js'
import type { Argument } from '../../client/script.js'
import type { Epoch } from '../../client/topology/epoch.js'
import type { Answer, Recovering } from './backend.js'
import { evictionRefusal, pinIndexOf } from './eviction.js'
import { parseHolder, upgradeRefused } from './holder.js'
import type { LockRequest } from './request.js'
import * as scripts from './scripts.js'
import type { LockState } from './types.js'

/** What a back end makes of a server that may have forgotten holders. Times are on the server's clock. */
export interface RecoveryRules {
  /** Whether a grant that was asked for in one epoch counts, by what is known when it arrives. */
  isGrantSound(sentIn: Epoch, known: Epoch): boolean
  grantsFrom(request: LockRequest, epoch: Epoch): number
  reclaimsUntil(request: LockRequest, epoch: Epoch, renewal: Renewal): number
  /** The answer to a request that came `waitMs` too soon. */
  delay(epoch: Epoch, waitMs: number): Recovering
}

export interface Renewal {
  readonly ttlMs: number
  readonly token: number
  /** Counts RedLock's votes on the request, and is 0 on a single Redis. */
  readonly attempt: number
  /** RedLock: the holder has a majority without this node, and takes it too. */
  readonly isSpreading?: boolean
}

interface Acquiring {
  readonly key: string
  readonly request: LockRequest
  readonly mayQueue: boolean
  readonly attempt: number
}

interface Renewing {
  readonly key: string
  readonly request: LockRequest
  readonly renewal: Renewal
}

interface Releasing {
  readonly key: string
  readonly text: string
}

interface PendingRelease {
  readonly request: LockRequest
  readonly isAwaited: boolean
  /** When Redis will have dropped it by itself, on the monotonic clock. */
  readonly until: number
}

const NO_EXPIRY = -1
const ASK_AGAIN: Answer = { outcome: 'recovering', waitMs: 0 }

const hasGrant = (replies: scripts.AcquireReply[]) => replies.some((reply) => reply[0] === 'granted')
const hasTrue = (replies: boolean[]) => replies.includes(true)

/** The lock scripts of one Redis. The calls of one turn travel together. */
export class LockStore {
  private readonly acquires: Batcher<Acquiring, Answer | Error>
  private readonly urgentAcquires: Batcher<Acquiring, Answer | Error>
  private readonly renewals: Batcher<Renewing, boolean>
  private readonly releases: Batcher<Releasing, boolean>
  private readonly pendingReleases: RetryQueue<LockRequest, PendingRelease>

  constructor(
    private readonly client: Client,
    private readonly inbox: Inbox,
    private readonly rules: RecoveryRules,
  ) {
    this.acquires = client.batcher((batch) => this.sendAcquires(scripts.ACQUIRE, batch))
    this.urgentAcquires = client.batcher((batch) => this.sendAcquires(scripts.ACQUIRE_AGAIN, batch))
    this.renewals = client.batcher((batch) => this.sendRenewals(batch))
    this.releases = client.batcher((batch) => this.sendReleases(batch))
    this.pendingReleases = new RetryQueue(client, {
      isAwaited: ({ isAwaited }) => isAwaited,
      send: async ({ request, until }) => {
        if (client.clock.monotonic() >= until) return
        await this.release(request).catch((error: unknown) => {
          if (hasCode(error, 'UNAVAILABLE')) throw error
        })
      },
    })
  }

  epochOf({ name }: LockRequest): Epoch | undefined {
    return this.client.epochOf(this.client.keys.lock(name))
  }

  acquire(request: LockRequest, mayQueue: boolean, attempt: number): Promise<Answer> {
    const key = this.client.keys.lock(request.name)
    const batcher = request.isUrgent ? this.urgentAcquires : this.acquires
    return batcher.add(key, { key, request, mayQueue, attempt }).then((answer) => {
      // It may have run behind its own withdrawal: it waited for its batch, met NOSCRIPT or was redirected.
      if (request.state === 'withdrawn') this.releaseAgain(request)
      if (answer instanceof Error) throw answer
      return answer
    })
  }

  async renew(request: LockRequest, renewal: Renewal): Promise<boolean> {
    const key = this.client.keys.lock(request.name)
    const isHeld = await this.renewals.add(key, { key, request, renewal })
    // It may have reclaimed a lock that its holder has let go of since.
    if (isHeld && (request.state === 'released' || request.state === 'withdrawn')) this.releaseAgain(request)
    return isHeld
  }

  /** Takes the request out of the queue and the holds. Gives whether it held the lock. */
  release({ name, text }: LockRequest): Promise<boolean> {
    const key = this.client.keys.lock(name)
    return this.releases.add(key, { key, text })
  }

  /** For a release that failed. `close` waits for one that `isAwaited`. */
  releaseLater(request: LockRequest, error: unknown, isAwaited: boolean): void {
    if (!hasCode(error, 'UNAVAILABLE') || this.pendingReleases.get(request)) return
    // A place in the queue lasts for as long as this instance has other waiters.
    const lastsMs = request.token === 0 && request.ticket > 0 ? Infinity : request.terms.ttlMs
    this.pendingReleases.set(request, { request, isAwaited, until: this.client.clock.monotonic() + lastsMs })
  }

  /** Undoes the grant that a RedLock attempt got, and keeps the request's place if it may queue. */
  giveBack({ name, text, ticket }: LockRequest, attempt: number, mayQueue: boolean): Promise<void> {
    const args = [this.inbox.channelPrefix, text, attempt, mayQueue ? ticket : 0]
    return this.client.write(scripts.GIVE_BACK, this.lockAndQueue(name), args)
  }

  forceRelease(name: string, token: number): Promise<boolean> {
    const args = [this.inbox.channelPrefix, token]
    const keys = this.keysOf([{ key: this.client.keys.lock(name) }], ['forced'])
    return this.client.write(scripts.FORCE_RELEASE, keys, args, (wasHeld) => wasHeld)
  }

  async inspect(name: string): Promise<LockState> {
    const [status, pttl, waiting, records] = await this.client.write(scripts.INSPECT, this.lockAndQueue(name))
    // A scan may give a hold twice.
    const holders = [...new Set(records)].flatMap((record) => parseHolder(record) ?? [])
    holders.sort((one, other) => one.token - other.token || +one.since - +other.since)
    const expiresInMs = pttl === NO_EXPIRY ? Infinity : pttl
    return { name, status: status as LockState['status'], holders, waiting, expiresInMs }
  }

  private async sendAcquires(
    script: typeof scripts.ACQUIRE,
    batch: Acquiring[],
  ): Promise<(Answer | Error)[]> {
    const { client, rules } = this
    const { key } = batch[0]!
    const index = pinIndexOf(client, key)
    let sentIn!: Epoch
    const argsFor = (epoch: Epoch) => {
      sentIn = epoch
      const args: Argument[] = [this.inbox.channelPrefix, index ? '1' : '0']
      for (const { request, mayQueue, attempt } of batch) {
        const { text, terms, ticket } = request
        const grantsFrom = rules.grantsFrom(request, epoch)
        const isPlain = grantsFrom <= epoch.readAt && ticket === 0 && mayQueue && attempt === 0
        args.push(
          text,
          isPlain ? terms.ttlMs : `${terms.ttlMs} ${grantsFrom} ${ticket} ${Number(!mayQueue)} ${attempt}`,
        )
      }
      return args
    }
    const replies = await client.write(script, this.keysOf(batch, ['fence'], index), argsFor, hasGrant)
    const last = replies[batch.length]
    if (last?.[0] === 'due')
      for (const lock of last[1]) this.releases.add(lock, { key: lock, text: '' }).catch(() => {})

    // What is known of the server may have changed since the batch was made. A grant on the old terms does not count.
    const refusal = evictionRefusal(client, key)
    const epoch = client.epochOf(key) ?? sentIn
    const isUnpinned = index === undefined && pinIndexOf(client, key) !== undefined
    return batch.map(({ request }, position) => {
      const reply = replies[position] as Exclude<scripts.AcquireReply, ['due', unknown]>
      if (refusal) return refusal
      switch (reply[0]) {
        case 'granted':
          if (isUnpinned || !rules.isGrantSound(sentIn, epoch)) return ASK_AGAIN
          request.epochId = sentIn.id
          return { outcome: 'granted', token: reply[1], wasKnown: reply[2] }
        case 'busy':
          return {
            outcome: 'busy',
            ticket: reply[1],
            wasKnown: reply[2],
            checkInMs: reply[3],
            holder: reply[4],
            followsOwn: reply[5],
          }
        case 'recovering':
          return rules.delay(epoch, reply[1])
        case 'upgrade':
          return upgradeRefused(request.name)
      }
    })
  }

  private async sendRenewals(batch: Renewing[]): Promise<boolean[]> {
    const { client, rules } = this
    const index = pinIndexOf(client, batch[0]!.key)
    let sentIn!: Epoch
    const argsFor = (epoch: Epoch) => {
      sentIn = epoch
      const args: Argument[] = [index ? '1' : '0']
      for (const { request, renewal } of batch) {
        const { ttlMs, token, attempt } = renewal
        args.push(request.text, ttlMs, token, rules.reclaimsUntil(request, epoch, renewal), attempt)
      }
      return args
    }
    const replies = await client.write(
      scripts.RENEW,
      this.keysOf(batch, ['fence', 'forced'], index),
      argsFor,
      hasTrue,
    )
    batch.forEach(({ request }, position) => {
      if (replies[position]) request.epochId = sentIn.id
    })
    return replies
  }

  private sendReleases(batch: Releasing[]): Promise<boolean[]> {
    const index = pinIndexOf(this.client, batch[0]!.key)
    const args = [this.inbox.channelPrefix, index ? '1' : '0']
    for (const { text } of batch) args.push(text)
    return this.client.write(scripts.RELEASE, this.keysOf(batch, [], index), args)
  }

  private releaseAgain(request: LockRequest): void {
    this.release(request).catch((error: unknown) => this.releaseLater(request, error, false))
  }

  /** Each lock with its queue, then all their keys of each further namespace, then the index. */
  private keysOf(batch: readonly { key: string }[], namespaces: readonly string[], index?: string): string[] {
    const layout = this.client.keys
    const keys: string[] = []
    for (const { key } of batch) keys.push(key, layout.beside(key, 'waiters'))
    for (const namespace of namespaces) for (const { key } of batch) keys.push(layout.beside(key, namespace))
    if (index !== undefined) keys.push(index)
    return keys
  }

  private lockAndQueue(name: string): string[] {
    return this.keysOf([{ key: this.client.keys.lock(name) }], [])
  }
}
