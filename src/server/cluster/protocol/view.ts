import { Member } from './member.js'
import type { Claim } from './messages.js'
import { SlotMap, slotsIn } from './slot-map.js'

/** The cluster as one node sees it. This is what outlives a restart. */
export class View {
  readonly myself: Member
  readonly members = new Map<string, Member>()
  readonly slots = new SlotMap()
  /** The slots on their way out and in, with the node at the other end. */
  readonly migrating = new Map<number, Member>()
  readonly importing = new Map<number, Member>()
  /** The slots that were imported lately, and until when their old owner's claims to them are void. Not saved. */
  readonly arrivals = new Map<number, { from: Member; until: number }>()
  currentEpoch = 0
  lastVoteEpoch = 0
  private edits = 0

  constructor(id: string) {
    this.myself = this.add(id)
  }

  /** Rises with each change that must be saved. */
  get version(): number {
    return this.edits + this.slots.version
  }

  get others(): Member[] {
    return [...this.members.values()].filter((member) => member !== this.myself)
  }

  /** How many holders of slots make a majority. */
  get quorum(): number {
    return Math.floor(this.slots.holders.length / 2) + 1
  }

  add(id: string): Member {
    const member = new Member(id)
    this.members.set(id, member)
    this.touch()
    return member
  }

  remove(member: Member): void {
    this.members.delete(member.id)
    for (const slot of slotsIn(this.slots.ownedBy(member))) this.slots.assign(slot, undefined)
    for (const moves of [this.migrating, this.importing]) {
      for (const [slot, other] of moves) if (other === member) moves.delete(slot)
    }
    this.touch()
  }

  /** Changes fields that are saved, of a member or of the view itself. */
  edit<T extends Member | View>(target: T, fields: Partial<T>): void {
    for (const name in fields) {
      if (target[name] === fields[name]) continue
      target[name] = fields[name]!
      this.touch()
    }
  }

  touch(): void {
    this.edits++
  }

  primaryOf(member: Member): Member | undefined {
    return member.primaryId === undefined ? undefined : this.members.get(member.primaryId)
  }

  replicasOf(primary: Member): Member[] {
    return [...this.members.values()].filter(({ primaryId }) => primaryId === primary.id)
  }

  /** The primary of the member's shard. */
  leaderOf(member: Member): Member {
    return this.primaryOf(member) ?? member
  }

  claimOf(member: Member): Claim {
    return { id: member.id, epoch: member.epoch, slots: this.slots.claimedBy(member) }
  }

  seeEpoch(epoch: number): void {
    if (epoch > this.currentEpoch) this.edit<View>(this, { currentEpoch: epoch })
  }

  /** Takes a config epoch above all that are known, without asking anyone. */
  bumpEpoch(): void {
    this.seeEpoch(this.currentEpoch + 1)
    this.edit(this.myself, { epoch: this.currentEpoch })
  }

  /** Makes this node a replica. */
  follow(primary: Member): void {
    this.edit(this.myself, { primaryId: primary.id })
    this.migrating.clear()
    this.importing.clear()
  }

  /** Makes this replica the primary of its shard. */
  takeOver(epoch: number): void {
    const { myself, slots } = this
    for (const slot of slotsIn(slots.claimedBy(this.leaderOf(myself)))) slots.assign(slot, myself)
    this.seeEpoch(epoch)
    this.edit(myself, { primaryId: undefined, epoch })
  }
}
