import type { Client } from '../../client/client.js'
import { CHECK_INTERVAL_MS } from '../../client/connection/link.js'
import { unavailable } from '../../client/failures.js'
import type { Inbox } from '../../client/inbox.js'
import type { Epoch } from '../../client/topology/epoch.js'
import type { Answer, LockBackend, Recovering } from './backend.js'
import { DEFAULT_TTL_MS } from './options.js'
import type { LockRequest } from './request.js'
import { LockStore } from './store.js'

/** A process that knew a restarted server has this long to reconnect, and to record that it is not a new one. */
const WITNESS_MS = 1000
/** That, and the second within which the epoch is read again. */
const NEW_SERVER_DELAY_MS = WITNESS_MS + CHECK_INTERVAL_MS

const mayHaveForgotten = ({ cause }: Epoch) => cause === 'restart' || cause === 'failover'

/**
 * The locks of one Redis, be it a server, a Sentinel group or a cluster. After it may have forgotten holders, it grants
 * nothing until their leases have ended, and meanwhile each holder that reaches it takes its own lock back.
 */
export class RedisLockBackend implements LockBackend {
  readonly inbox: Inbox
  readonly store: LockStore

  constructor(private readonly client: Client) {
    this.inbox = client.inbox
    this.store = new LockStore(client, client.inbox, {
      isGrantSound: (sentIn, known) => this.isGrantSound(sentIn, known),
      grantsFrom: (request, epoch) => this.grantsFrom(request, epoch),
      reclaimsUntil: (request, epoch) =>
        this.mayReclaim(request, epoch) ? this.grantsFrom(request, epoch) : 0,
      delay: (epoch, waitMs) => this.delay(epoch, waitMs),
    })
  }

  nextId(): string {
    return this.client.nextId()
  }

  acquire(request: LockRequest, mayQueue: boolean): Promise<Answer> {
    return this.store.acquire(request, mayQueue, 0)
  }

  renew(request: LockRequest, ttlMs: number): Promise<boolean> {
    return this.store.renew(request, { ttlMs, token: request.token, attempt: 0 })
  }

  async release(request: LockRequest): Promise<boolean> {
    if (request.state === 'refused') return false
    try {
      if (await this.store.release(request)) return true
      if (request.state !== 'released' || !this.mayReclaim(request, this.store.epochOf(request))) return false
      // The work ended before a renewal had met the restart. Whether the lock can be reclaimed says whether it held.
      // The store releases it again.
      return await this.renew(request, request.terms.ttlMs)
    } catch (error) {
      this.store.releaseLater(request, error, request.state === 'released')
      // A release that did not land is no sign of a loss.
      return true
    }
  }

  forceRelease(name: string, token: number): Promise<boolean> {
    return this.store.forceRelease(name, token)
  }

  /**
   * On the server's clock. Nothing records how long a forgotten lease was, so it is taken to be the default, or the
   * caller's own if that is longer.
   */
  private grantsFrom({ terms }: LockRequest, epoch: Epoch): number {
    if (this.client.isDurable || epoch.cause === 'emptied') return 0
    return (
      epoch.beganAt + (mayHaveForgotten(epoch) ? Math.max(DEFAULT_TTL_MS, terms.ttlMs) : NEW_SERVER_DELAY_MS)
    )
  }

  private isGrantSound(sentIn: Epoch, known: Epoch): boolean {
    if (this.client.isDurable) return true
    if (known.id !== sentIn.id || known.cause !== sentIn.cause) return false
    return known.cause !== 'first' || known.readAt >= known.beganAt + WITNESS_MS
  }

  private mayReclaim({ epochId }: LockRequest, epoch: Epoch | undefined): boolean {
    return epoch !== undefined && epoch.id !== epochId && mayHaveForgotten(epoch)
  }

  private delay(epoch: Epoch, waitMs: number): Recovering {
    if (!mayHaveForgotten(epoch)) return { outcome: 'recovering', waitMs }
    const event = epoch.cause === 'restart' ? 'has restarted' : 'has failed over'
    const why = `${event} and may have forgotten who holds a lock, so none is granted until those leases have ended`
    const remedy = 'If it never loses a write that it acknowledged, pass durable: true to connect()'
    this.client.events.warn('HOLDFAST_LOCKS_PAUSED', `Redis ${why}. ${remedy}`, epoch.cause)
    return { outcome: 'recovering', waitMs, error: () => unavailable(`it ${why}. ${remedy}`) }
  }
}
