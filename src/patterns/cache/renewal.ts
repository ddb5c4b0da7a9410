import type { Sources } from '../../client/retry.js'
import { Lease } from '../lease/lease.js'
import type { FillLease } from './store.js'

/** A dead loader is taken over after this long. */
export const FILL_LEASE_MS = 4000

/** Renews the fill leases that one batch of claims got. They began together, so one timer serves them all. */
export class Renewal {
  private readonly grants = new Set<FillLease>()
  private lease: Lease | undefined

  constructor(
    private readonly sources: Sources,
    private readonly sentAt: number,
    private readonly renewOne: (grant: FillLease) => Promise<boolean>,
  ) {}

  add(grant: FillLease): void {
    this.grants.add(grant)
    const { sources, sentAt } = this
    this.lease ??= new Lease(sources, {
      subject: 'a fill lease',
      ttlMs: FILL_LEASE_MS,
      sentAt,
      renew: () => this.renew(),
    })
  }

  delete(grant: FillLease): void {
    if (!this.grants.delete(grant) || this.grants.size > 0) return
    this.lease!.end()
    this.lease = undefined
  }

  private async renew(): Promise<boolean> {
    const renewing = Array.from(this.grants, async (grant) => {
      if (!(await this.renewOne(grant))) this.delete(grant)
    })
    await Promise.all(renewing)
    return true
  }
}
