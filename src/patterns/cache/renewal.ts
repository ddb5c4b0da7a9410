import { LinkedList } from '../../base/linked-list.js'
import type { Client } from '../../client/client.js'
import type { Activity } from '../../client/lifecycle.js'
import { Lease } from '../lease/lease.js'
import type { FillLease } from './store.js'

/** A dead loader is taken over after this long. */
export const FILL_LEASE_MS = 4000

/** Renews the fill leases that one batch of claims got. They began together, so one timer serves them all. */
export class Renewal implements Activity {
  private readonly grants = new LinkedList<FillLease>()
  private lease: Lease | undefined

  constructor(
    private readonly client: Client,
    private readonly sentAt: number,
    private readonly renewOne: (grant: FillLease) => Promise<boolean>,
  ) {}

  add(grant: FillLease): void {
    grant.place = this.grants.push(grant)
    if (this.lease) return
    const { client, sentAt } = this
    client.lifecycle.begin(this)
    this.lease = new Lease(client, {
      subject: 'a fill lease',
      ttlMs: FILL_LEASE_MS,
      sentAt,
      // A loader that nothing else keeps running will never end.
      keepAlive: false,
      renew: () => this.renew(),
    })
  }

  delete(grant: FillLease): void {
    if (grant.place === undefined) return
    this.grants.remove(grant.place)
    grant.place = undefined
    if (this.grants.first) return
    this.lease!.end()
    this.lease = undefined
    this.client.lifecycle.end(this)
  }

  abort(): void {
    this.lease?.end()
  }

  private async renew(): Promise<boolean> {
    const renewing = Array.from(this.grants, async (grant) => {
      if (!(await this.renewOne(grant))) this.delete(grant)
    })
    await Promise.all(renewing)
    return true
  }
}
