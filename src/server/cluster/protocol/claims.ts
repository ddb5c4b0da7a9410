import type { Shared } from './host.js'
import type { Member } from './member.js'
import type { Claim } from './messages.js'
import { areEqual, slotsIn } from './slot-map.js'
import type { View } from './view.js'

function isKnown(view: View, { id, epoch, slots }: Claim): boolean {
  const claimant = view.members.get(id)
  return claimant?.epoch === epoch && areEqual(view.slots.claimedBy(claimant), slots)
}

/** The nodes whose claims to some of the same slots are newer. */
export function overrulers(view: View, claim: Claim): Member[] {
  if (isKnown(view, claim)) return []
  const overlaps = ([first, last]: readonly [number, number]) =>
    claim.slots.some((range) => range[0] <= last && range[1] >= first)
  return view.slots.holders.filter(
    (holder) => holder.epoch > claim.epoch && view.slots.claimedBy(holder).some(overlaps),
  )
}

/** Takes in a claim that a third node passed on, if it is newer than what its claimant has said here. */
export function hearOfClaim(shared: Shared, claim: Claim): void {
  const { view } = shared
  const claimant = view.members.get(claim.id)
  if (claimant === undefined || claimant === view.myself || claim.epoch <= claimant.epoch) return
  view.edit(claimant, { primaryId: undefined })
  acceptClaim(shared, claimant, claim)
}

/** Gives the claimant each slot in which it prevails, and notes those that it has given up. */
export function acceptClaim(shared: Shared, claimant: Member, claim: Claim): void {
  const { view, host } = shared
  if (isKnown(view, claim)) return
  const { myself, slots } = view
  const leader = view.leaderOf(myself)
  view.seeEpoch(claim.epoch)
  view.edit(claimant, { epoch: claim.epoch })

  for (const slot of slotsIn(slots.claimedBy(claimant))) slots.disown(slot)
  const lost: number[] = []
  for (const slot of slotsIn(claim.slots)) {
    if (!prevails(shared, claimant, slot)) continue
    if (slots.ownerOf(slot) === leader && leader !== claimant) lost.push(slot)
    slots.assign(slot, claimant)
  }
  if (lost.length === 0) return

  if (slots.claimedBy(leader).length === 0) {
    host.log(`${claimant.id} has taken over this shard's slots in epoch ${claim.epoch}`)
    view.follow(claimant)
  } else if (leader === myself) {
    for (const slot of lost) view.migrating.delete(slot)
    host.dropKeys(lost)
  }
}

/**
 * The higher epoch prevails, except between the two ends of a move. The old owner may have raised its epoch before it
 * heard that the move is over, and if that won the slot back, the keys would be dropped at their new home.
 */
function prevails({ view, host }: Shared, claimant: Member, slot: number): boolean {
  const holder = view.slots.claimantOf(slot)
  if (holder === view.myself) {
    if (view.migrating.get(slot) === claimant) return true
    const arrival = view.arrivals.get(slot)
    if (arrival?.from === claimant && host.now() <= arrival.until) return false
  }
  return holder === undefined || holder.epoch < claimant.epoch
}

/** CLUSTER SETSLOT NODE: makes `owner` the slot's owner on an operator's word. */
export function handOver({ view, host }: Shared, slot: number, owner: Member): void {
  const { myself, slots } = view
  const wasMine = slots.ownerOf(slot) === myself
  const from = view.importing.get(slot)
  slots.assign(slot, owner)
  if (owner === myself && from) {
    view.importing.delete(slot)
    view.arrivals.set(slot, { from, until: host.now() + host.timeoutMs() })
    // The new epoch is what makes the other nodes prefer this claim to the old owner's.
    view.bumpEpoch()
  }
  if (wasMine && !slots.isHolder(myself)) view.follow(owner)
}

/**
 * Epochs that were taken without a vote can be equal, and equal claims to a slot would stand for ever. So of two
 * holders with one epoch, that with the lower id takes a new one.
 */
export function breakTie(view: View, other: Member): void {
  const { myself, slots } = view
  if (other.epoch !== myself.epoch || other.id < myself.id || !slots.isHolder(myself)) return
  view.bumpEpoch()
}
