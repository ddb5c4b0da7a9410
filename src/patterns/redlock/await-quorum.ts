import type { Clock, Timer } from '../../base/clock.js'
import type { HoldfastError } from '../../base/errors.js'

export interface Tally<Reply> {
  readonly replies: Reply[]
  readonly errors: HoldfastError[]
  pending: number
}

export interface QuorumRules<Reply> {
  readonly isDecided: (tally: Tally<Reply>) => boolean
  /** Once `majority` nodes have replied, the others get only `graceMs`. */
  readonly majority: number
  readonly graceMs: number
}

/** Counts the nodes' replies until the outcome is certain, or no more are worth waiting for. Never rejects. */
export function awaitQuorum<Reply>(
  clock: Clock,
  replies: readonly Promise<Reply>[],
  { isDecided, majority, graceMs }: QuorumRules<Reply>,
): Promise<Tally<Reply>> {
  return new Promise((resolve) => {
    const tally: Tally<Reply> = { replies: [], errors: [], pending: replies.length }
    let grace: Timer | undefined
    let isOver = false
    const finish = () => {
      isOver = true
      grace?.cancel()
      resolve(tally)
    }
    const countIn =
      <Item>(list: Item[]) =>
      (item: Item) => {
        if (isOver) return
        list.push(item)
        if (--tally.pending === 0 || isDecided(tally)) finish()
        else if (tally.replies.length >= majority) grace ??= clock.setTimer(graceMs, finish)
      }
    for (const reply of replies) reply.then(countIn(tally.replies), countIn(tally.errors))
    if (replies.length === 0) finish()
  })
}
