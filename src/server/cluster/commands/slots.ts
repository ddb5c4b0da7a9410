import type { Arguments } from '../../../engine/dispatch/arguments.js'
import { wrongArity } from '../../../engine/errors.js'
import { OK, type Reply } from '../../../engine/resp/reply.js'
import { handOver } from '../protocol/claims.js'
import type { Member } from '../protocol/member.js'
import { type Ranges, slotsIn } from '../protocol/slot-map.js'
import type { View } from '../protocol/view.js'
import { keysInSlot } from '../slot-keys.js'
import { change, type NodeCommand, readMember, readSlot, refuse } from './subcommand.js'

const BAD_ACTION = 'Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP'

function readSingles(args: Arguments): Ranges {
  return Array.from({ length: args.remaining }, () => readSlot(args)).map((slot) => [slot, slot])
}

function readRanges(args: Arguments): Ranges {
  if (args.remaining % 2 !== 0) throw wrongArity(`cluster|${args.argv[1]!.toLowerCase()}`)
  return Array.from({ length: args.remaining / 2 }, () => [readSlot(args), readSlot(args)])
}

/** Gives free slots to `owner`, or with no owner frees taken ones: all of them or none. */
function assignAll(view: View, ranges: Ranges, owner: Member | undefined): Reply {
  const slots = new Set<number>()
  for (const [first, last] of ranges) {
    if (first > last) refuse(`start slot number ${first} is greater than end slot number ${last}`)
    for (let slot = first; slot <= last; slot++) {
      const isFree = view.slots.ownerOf(slot) === undefined
      if (isFree !== (owner !== undefined))
        refuse(`Slot ${slot} is already ${isFree ? 'unassigned' : 'busy'}`)
      if (slots.has(slot)) refuse(`Slot ${slot} specified multiple times`)
      slots.add(slot)
    }
  }
  if (owner?.isPrimary === false) refuse('A replica cannot be given slots')
  for (const slot of slots) {
    view.importing.delete(slot)
    view.slots.assign(slot, owner)
  }
  return OK
}

function readPrimary(view: View, args: Arguments, unknown?: string): Member {
  const member = readMember(view, args, unknown)
  return member.isPrimary ? member : refuse('Target node is not a master')
}

const setSlot: NodeCommand['run'] = ({ view, machine }, args, { db }) => {
  const { myself } = view
  if (!myself.isPrimary) refuse('Please use SETSLOT only with masters.')
  const slot = readSlot(args)
  const action = args.keyword()
  const isMine = view.slots.ownerOf(slot) === myself
  if (args.remaining !== (action === 'STABLE' ? 0 : 1)) refuse(BAD_ACTION)

  if (action === 'MIGRATING') {
    if (!isMine) refuse(`I'm not the owner of hash slot ${slot}`)
    view.migrating.set(slot, readPrimary(view, args, "I don't know about node"))
  } else if (action === 'IMPORTING') {
    if (isMine) refuse(`I'm already the owner of hash slot ${slot}`)
    view.importing.set(slot, readPrimary(view, args, "I don't know about node"))
  } else if (action === 'STABLE') {
    view.migrating.delete(slot)
    view.importing.delete(slot)
  } else if (action === 'NODE') {
    const owner = readPrimary(view, args)
    const hasKeys = (isMine || view.migrating.has(slot)) && keysInSlot(db, slot).size > 0
    if (isMine && owner !== myself && hasKeys) {
      refuse(`Can't assign hashslot ${slot} to a different node while I still hold keys for this hash slot.`)
    }
    if (!hasKeys) view.migrating.delete(slot)
    handOver(machine, slot, owner)
  } else refuse(BAD_ACTION)
  view.touch()
  return OK
}

const flushSlots: NodeCommand['run'] = ({ view }, _, { db }) => {
  if (db.size > 0) refuse('DB must be empty to perform CLUSTER FLUSHSLOTS.')
  for (const slot of slotsIn(view.slots.ownedBy(view.myself))) view.slots.assign(slot, undefined)
  return OK
}

export const slotCommands = [
  change('addslots', -3, ({ view }, args) => assignAll(view, readSingles(args), view.myself)),
  change('addslotsrange', -4, ({ view }, args) => assignAll(view, readRanges(args), view.myself)),
  change('delslots', -3, ({ view }, args) => assignAll(view, readSingles(args), undefined)),
  change('delslotsrange', -4, ({ view }, args) => assignAll(view, readRanges(args), undefined)),
  change('flushslots', 2, flushSlots),
  change('setslot', -4, setSlot),
]
