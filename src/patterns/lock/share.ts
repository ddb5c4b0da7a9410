import type { Clock } from '../../base/clock.js'
import { wait } from '../../base/wait.js'
import { LinkedList, type ListNode } from '../../base/linked-list.js'
import type { WaitOptions } from './options.js'
import type { LockRequest } from './request.js'

/**
 * One call's share in a lock that is held. Re-entries form a tree under the call that got it. A share ends once its own
 * call and all below it have, and only then does the next sibling get its turn or, at the root, the lock come free.
 */
export class Share {
  private users = 1
  /** The first has the turn. */
  private children: LinkedList<Share> | undefined
  private place: ListNode<Share> | undefined
  private onTurn: (() => void) | undefined

  constructor(
    readonly request: LockRequest,
    readonly parent?: Share,
  ) {}

  isBelow(other: Share): boolean {
    return this.parent === other || (this.parent?.isBelow(other) ?? false)
  }

  /** Gives nothing if a sibling kept the turn for all of the wait. */
  async reenter(clock: Clock, { deadline, signal }: WaitOptions): Promise<Share | undefined> {
    const { request } = this
    const child = new Share(request, this)
    this.users++
    if (request.terms.mode === 'read') return child

    const children = (this.children ??= new LinkedList())
    child.place = children.push(child)
    if (children.first === child) return child

    await wait<void>(clock, deadline - clock.monotonic(), [signal], (resume) => {
      const wake = (child.onTurn = () => resume())
      request.watch(wake)
      return () => request.unwatch(wake)
    })
    if (children.first === child && !signal?.aborted) return child
    await child.leave()
    signal?.throwIfAborted()
    if (request.loss) throw request.loss
    return undefined
  }

  /** Gives a promise if that releases the lock. */
  leave(): Promise<void> | undefined {
    if (--this.users > 0) return undefined
    if (this.parent === undefined) return this.request.release()
    if (this.place) {
      const siblings = this.parent.children!
      siblings.remove(this.place)
      if (this.place.ahead === undefined) siblings.first?.onTurn?.()
    }
    return this.parent.leave()
  }
}

export function leaveAll(shares: readonly Share[]): Promise<unknown> | undefined {
  if (shares.length === 1) return shares[0]!.leave()
  return Promise.all(shares.flatMap((share) => share.leave() ?? []))
}
