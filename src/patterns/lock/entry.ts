import type { Clock } from '../../base/clock.js'
import { Waiter } from '../../client/inbox.js'
import type { Patience } from './bid.js'
import type { Grant } from './grant.js'
import { Line, type Place } from './line.js'

const nothing = () => {}

/**
 * One call's share in a grant. Re-entries form a tree under the call that got it. An entry ends once its own call and
 * all below it have, and only then does the next sibling get its turn or, at the root, the lock come free.
 */
export class Entry {
  private users = 1
  /** The first has the turn. */
  private children: Line<Waiter> | undefined

  constructor(
    readonly grant: Grant,
    readonly parent?: Entry,
    private readonly place?: Place<Waiter>,
  ) {}

  /** Gives nothing if a sibling kept the turn for all of the wait. */
  async reenter(clock: Clock, { deadline, signal }: Patience): Promise<Entry | undefined> {
    this.retain()
    if (this.grant.claim.terms.mode === 'read') return new Entry(this.grant, this)

    const children = (this.children ??= new Line())
    const waiter = new Waiter(clock, nothing, nothing)
    const child = new Entry(this.grant, this, children.join(waiter))
    if (children.first === waiter) return child

    const wake = () => waiter.wake()
    this.grant.watch(wake)
    await waiter.next(deadline - clock.monotonic(), signal)
    this.grant.unwatch(wake)
    if (children.first === waiter && !signal?.aborted) return child
    await child.leave()
    signal?.throwIfAborted()
    if (this.grant.loss) throw this.grant.loss
    return undefined
  }

  retain(): void {
    this.users++
  }

  /** Gives a promise if that releases the lock. */
  leave(): Promise<void> | undefined {
    if (--this.users > 0) return undefined
    if (this.parent === undefined) return this.grant.release()
    if (this.place) {
      const siblings = this.parent.children!
      siblings.leave(this.place)
      if (this.place.ahead === undefined) siblings.first?.wake()
    }
    return this.parent.leave()
  }
}
