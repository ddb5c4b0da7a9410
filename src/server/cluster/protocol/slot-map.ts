import { SLOT_COUNT } from '../../../base/key-slot.js'
import type { Member } from './member.js'

/** Slots in ascending runs, with both ends included. */
export type Ranges = readonly (readonly [first: number, last: number])[]

export function slotsIn(ranges: Ranges): number[] {
  const slots = []
  for (const [first, last] of ranges) for (let slot = first; slot <= last; slot++) slots.push(slot)
  return slots
}

export function countSlots(ranges: Ranges): number {
  return ranges.reduce((count, [first, last]) => count + last - first + 1, 0)
}

export function areEqual(a: Ranges, b: Ranges): boolean {
  return a.length === b.length && a.every(([first, last], at) => first === b[at]![0] && last === b[at]![1])
}

interface Holding {
  readonly owned: [number, number][]
  readonly claimed: [number, number][]
}

function extend(ranges: [number, number][], first: number, last: number): void {
  const previous = ranges.at(-1)
  if (previous?.[1] === first - 1) previous[1] = last
  else ranges.push([first, last])
}

/**
 * Who owns each slot. A slot whose owner no longer claims it is *disowned*: clients are still sent there, and the owner
 * still counts for a majority, but any claim takes it.
 */
export class SlotMap {
  /** Rises with each change. */
  version = 0
  private readonly owners = new Array<Member | undefined>(SLOT_COUNT).fill(undefined)
  private readonly disowned = new Uint8Array(SLOT_COUNT)
  private cached: Map<Member, Holding> | undefined

  /** The nodes that have slots, by their lowest. They are the ones who vote. */
  get holders(): Member[] {
    return [...this.holdings.keys()]
  }

  ownerOf(slot: number): Member | undefined {
    return this.owners[slot]
  }

  claimantOf(slot: number): Member | undefined {
    return this.disowned[slot] ? undefined : this.owners[slot]
  }

  isHolder(member: Member): boolean {
    return this.holdings.has(member)
  }

  ownedBy(member: Member): Ranges {
    return this.holdings.get(member)?.owned ?? []
  }

  claimedBy(member: Member): Ranges {
    return this.holdings.get(member)?.claimed ?? []
  }

  assign(slot: number, owner: Member | undefined): void {
    if (this.owners[slot] === owner && !this.disowned[slot]) return
    this.owners[slot] = owner
    this.disowned[slot] = 0
    this.changed()
  }

  disown(slot: number): void {
    this.disowned[slot] = 1
    this.changed()
  }

  private changed(): void {
    this.cached = undefined
    this.version++
  }

  private get holdings(): Map<Member, Holding> {
    if (this.cached) return this.cached
    const { owners, disowned } = this
    const holdings = new Map<Member, Holding>()
    for (let first = 0, end = 1; first < SLOT_COUNT; first = end++) {
      const owner = owners[first]
      while (end < SLOT_COUNT && owners[end] === owner && disowned[end] === disowned[first]) end++
      if (owner === undefined) continue
      const holding = holdings.get(owner) ?? { owned: [], claimed: [] }
      holdings.set(owner, holding)
      extend(holding.owned, first, end - 1)
      if (!disowned[first]) extend(holding.claimed, first, end - 1)
    }
    return (this.cached = holdings)
  }
}
