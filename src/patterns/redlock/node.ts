import { hasCode } from '../../base/errors.js'
import type { InfoFields } from '../../base/info-text.js'
import type { Client } from '../../client/client.js'
import type { Inbox } from '../../client/inbox.js'
import { retry } from '../../client/retry.js'
import { uptimeMs } from '../../client/topology/handshake.js'
import type { Busy, Granted } from '../lock/backend.js'
import type { LockRequest } from '../lock/request.js'
import { LockStore, type RecoveryRules, type Renewal } from '../lock/store.js'

/** A node never waits after a restart: the ballot gives its vote less weight instead. */
const RULES: RecoveryRules = {
  isGrantSound: () => true,
  grantsFrom: () => 0,
  reclaimsUntil: (_request, _epoch, { isSpreading }) => (isSpreading ? Number.MAX_SAFE_INTEGER : 0),
  delay: (_epoch, waitMs) => ({ outcome: 'recovering', waitMs }),
}

/** One of the independent servers of a RedLock. */
export class Node {
  readonly store: LockStore
  /** Its last request failed. Until a probe gets through, no vote waits for it. */
  isDown = false

  constructor(
    readonly client: Client,
    /** Its position in `targets`, for messages. */
    readonly index: number,
    inbox: Inbox,
  ) {
    this.store = new LockStore(client, inbox, RULES)
  }

  /** The same under every name of a server. Known once it has answered. */
  runId(name: string): string | undefined {
    return this.infoFor(name)?.get('run_id')
  }

  /** The least that it had been up at a point on the monotonic clock. */
  uptimeMs(name: string, at: number): number {
    const facts = this.client.factsOf(this.client.keys.lock(name))
    return facts === undefined ? 0 : uptimeMs(facts, at)
  }

  async vote(request: LockRequest, mayQueue: boolean, attempt: number): Promise<Granted | Busy> {
    for (;;) {
      const answer = await this.store.acquire(request, mayQueue, attempt).catch(this.noteFailure)
      if (answer.outcome !== 'recovering') return answer
    }
  }

  renew(request: LockRequest, renewal: Renewal): Promise<boolean> {
    return this.store.renew(request, renewal).catch(this.noteFailure)
  }

  readonly noteFailure = (error: unknown): never => {
    if (hasCode(error, 'UNAVAILABLE') && !this.isDown) void this.probe()
    if (hasCode(error, 'MISCONFIGURED')) {
      const message = `targets[${this.index}] of a RedLock cannot vote. ${error.message}`
      this.client.events.warn('HOLDFAST_NODE_MISCONFIGURED', message, String(this.index))
    }
    throw error
  }

  private infoFor(name: string): InfoFields | undefined {
    return this.client.factsOf(this.client.keys.lock(name))?.info
  }

  private async probe(): Promise<void> {
    const { client } = this
    this.isDown = true
    // Any other error is an answer too, and the next request reports it.
    await retry(client, () => client.ready(), { until: Infinity, signal: client.lifecycle.closing }).catch(
      () => {},
    )
    this.isDown = false
  }
}
