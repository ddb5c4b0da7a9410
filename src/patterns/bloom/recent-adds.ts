import { LinkedList } from '../../base/linked-list.js'
import { wait } from '../../base/wait.js'
import type { Batcher } from '../../client/batcher.js'
import type { Client } from '../../client/client.js'
import { RetryQueue } from '../../client/retry-queue.js'
import type { Epoch } from '../../client/topology/epoch.js'
import { isEvictable, type FilterHandle } from './handle.js'
import { readJournalIds, restoreItems } from './scripts.js'

const CHECK_INTERVAL_MS = 1000
/** By then, a process that can reach Redis has put back the adds that were lost. */
export const RESTORED_WITHIN_MS = 2 * CHECK_INTERVAL_MS

/** Where an add was recorded. It is still there as long as both are the same. */
export interface Receipt {
  readonly epochId: string
  readonly journalId: string
}

interface Add {
  readonly filter: FilterHandle
  readonly fingerprints: Buffer
  readonly committedBy: number
}

/** The adds that have one receipt, oldest first. One check serves them all. */
interface Group {
  readonly receipt: Receipt
  readonly adds: LinkedList<Add>
}

/**
 * This process's adds whose rows may be uncommitted. If Redis loses one, the next rebuild would find it neither in its
 * source nor in the journal, so the process that made it puts it back.
 */
export class RecentAdds {
  private readonly groups = new Map<string, Group>()
  private readonly lost: RetryQueue<Add, Add>
  private readonly journalIds: Batcher<string, string>
  private isWatching = false

  constructor(private readonly client: Client) {
    this.lost = new RetryQueue(client, { send: (add) => this.restore(add), isAwaited: () => false })
    this.journalIds = client.batcher((keys) => client.query(readJournalIds, keys), { sharesResults: true })
  }

  remember(filter: FilterHandle, fingerprints: Buffer, receipt: Receipt): void {
    const committedBy = this.client.clock.monotonic() + filter.commitWithinMs
    this.keep({ filter, fingerprints, committedBy }, receipt)
  }

  private keep(add: Add, receipt: Receipt): void {
    const id = `${receipt.epochId} ${receipt.journalId}`
    if (!this.groups.has(id)) this.groups.set(id, { receipt, adds: new LinkedList() })
    this.groups.get(id)!.adds.push(add)
    if (!this.isWatching) void this.watch()
  }

  private async watch(): Promise<void> {
    const { clock, events, lifecycle } = this.client
    const onNewEpoch = (resume: (event: unknown) => void) => events.on('epoch:ended', resume)
    this.isWatching = true
    while (this.groups.size > 0 && !lifecycle.closing.aborted) {
      await wait(clock, CHECK_INTERVAL_MS, [lifecycle.closing], onNewEpoch, { keepAlive: false })
      // What cannot be checked now is checked next time.
      await Promise.allSettled(Array.from(this.groups, ([id, group]) => this.check(id, group)))
    }
    this.isWatching = false
  }

  private async check(id: string, { receipt, adds }: Group): Promise<void> {
    const { client } = this
    const { filter, committedBy } = adds.first!
    const now = client.clock.monotonic()
    // Only a reply shows that the epoch is still the one that the client knows, so no add is dropped without one.
    const asks = committedBy < now || isEvictable(client, filter)
    const journalId = asks
      ? await this.journalIds.add(filter.journalKey, filter.journalKey)
      : receipt.journalId
    const isKept = journalId === receipt.journalId && client.epochOf(filter.key)?.id === receipt.epochId
    while (adds.first && (!isKept || adds.first.committedBy < now)) {
      const add = adds.shift()!
      if (!isKept) this.lost.set(add, add)
    }
    if (adds.first === undefined) this.groups.delete(id)
  }

  private async restore(add: Add): Promise<void> {
    const { client } = this
    const { key, journalKey, commitWithinMs } = add.filter
    const isUncommitted = client.clock.monotonic() <= add.committedBy
    let epochId = ''
    const args = (epoch: Epoch) => {
      epochId = epoch.id
      return [add.fingerprints, commitWithinMs, client.nextId()]
    }
    const journalId = await client.write(restoreItems, [key, journalKey], args, true)
    if (isUncommitted) this.keep(add, { epochId, journalId })
  }
}
