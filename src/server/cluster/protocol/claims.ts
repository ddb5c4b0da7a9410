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

/** Gives the claimant each slot that has no claim with an epoch as high, and notes those that it has given up. */
export function acceptClaim({ view, host }: Shared, claimant: Member, claim: Claim): void {
  if (isKnown(view, claim)) return
  const { myself, slots } = view
  const leader = view.leaderOf(myself)
  view.seeEpoch(claim.epoch)
  view.edit(claimant, { epoch: claim.epoch })

  for (const slot of slotsIn(slots.claimedBy(claimant))) slots.disown(slot)
  const lost: number[] = []
  for (const slot of slotsIn(claim.slots)) {
    if ((slots.claimantOf(slot)?.epoch ?? -1) >= claim.epoch) continue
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
 * Epochs that were taken without a vote can be equal, and equal claims to a slot would stand for ever. So of two
 * holders with one epoch, that with the lower id takes a new one.
 */
export function breakTie(view: View, other: Member): void {
  const { myself, slots } = view
  if (other.epoch !== myself.epoch || other.id < myself.id || !slots.isHolder(myself)) return
  view.bumpEpoch()
}
