import { hasCode } from '../../base/errors.js'
import type { Client } from '../../client/client.js'
import type { Activity } from '../../client/lifecycle.js'
import { backoffMs } from '../../client/retry.js'
import type { Claim } from './claim.js'

interface Leftover extends Activity {
  readonly claim: Claim
  /** When Redis will have dropped it by itself, on the monotonic clock. */
  readonly until: number
}

/** Releases that an outage held up. One of them probes for all, so many cost no more traffic than one. */
export class Leftovers {
  private readonly pending = new Set<Leftover>()
  private isSweeping = false

  constructor(
    private readonly client: Client,
    private readonly release: (claim: Claim) => Promise<unknown>,
  ) {}

  /** `close` waits for a lock that was held. */
  add(claim: Claim, wasHeld: boolean): void {
    // A place in the queue lasts for as long as this instance has other waiters.
    const lastsMs = !wasHeld && claim.isQueued ? Infinity : claim.terms.ttlMs
    const leftover: Leftover = { claim, until: this.client.clock.monotonic() + lastsMs }
    this.pending.add(leftover)
    if (wasHeld) this.client.lifecycle.begin(leftover)
    if (!this.isSweeping) this.sweepLater(1)
  }

  private sweepLater(failures: number): void {
    const { clock, random } = this.client
    this.isSweeping = this.pending.size > 0
    if (!this.isSweeping) return
    clock.setTimer(backoffMs(random, failures), () => void this.sweep(failures), { keepAlive: false })
  }

  private async sweep(failures: number): Promise<void> {
    const now = this.client.clock.monotonic()
    for (const leftover of this.pending) if (leftover.until <= now) this.forget(leftover)
    const [probe, ...others] = this.pending
    const isBack = probe === undefined || (await this.send(probe))
    if (isBack) await Promise.all(others.map((leftover) => this.send(leftover)))
    this.sweepLater(isBack ? 1 : failures + 1)
  }

  private async send(leftover: Leftover): Promise<boolean> {
    try {
      await this.release(leftover.claim)
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE')) {
        // To the back, so that one dead shard does not hold up the others' releases.
        this.pending.delete(leftover)
        this.pending.add(leftover)
        return false
      }
    }
    this.forget(leftover)
    return true
  }

  private forget(leftover: Leftover): void {
    this.pending.delete(leftover)
    this.client.lifecycle.end(leftover)
  }
}
