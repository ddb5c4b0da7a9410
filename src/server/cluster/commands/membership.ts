import { isIP } from 'node:net'
import type { Arguments } from '../../../engine/dispatch/arguments.js'
import { excerpt, subcommandSyntaxError, syntaxError } from '../../../engine/errors.js'
import { OK, status } from '../../../engine/resp/reply.js'
import { BUS_PORT_OFFSET } from '../node.js'
import { slotsIn } from '../protocol/slot-map.js'
import { change, CHANGES_VIEW, type NodeCommand, readMember, refuse, report, VARIES } from './subcommand.js'

function readPort(args: Arguments, kind: string): number {
  return args.integer(`ERR Invalid TCP ${kind} port specified: ${excerpt(args.peek()!, 128)}`)
}

/** Reads the one word that may follow. */
function readMode(args: Arguments, ...modes: string[]): string | undefined {
  if (args.remaining > 1) throw subcommandSyntaxError(args.argv)
  const mode = args.done ? undefined : args.keyword()
  if (mode !== undefined && !modes.includes(mode)) throw syntaxError()
  return mode
}

const meet: NodeCommand['run'] = ({ machine, server }, args) => {
  if (args.remaining > 3) throw subcommandSyntaxError(args.argv)
  const host = args.string()
  const port = readPort(args, 'base')
  const busPort = args.done ? port + BUS_PORT_OFFSET : readPort(args, 'bus')
  if (!isIP(host) || [port, busPort].some((each) => each <= 0 || each > 65_535)) {
    refuse(`Invalid node address specified: ${excerpt(host, 128)}:${port}`)
  }
  if (server.address === undefined) refuse('This node listens on no port, so no other could reach it')
  machine.meet({ host, port: busPort })
  return OK
}

const forget: NodeCommand['run'] = ({ view, machine, bus }, args) => {
  const member = readMember(view, args)
  if (member === view.myself) refuse("I tried hard but I can't forget myself...")
  if (member.id === view.myself.primaryId) refuse("Can't forget my master!")
  machine.roster.forget(member)
  bus.channelTo(member.bus)?.close()
  return OK
}

const replicate: NodeCommand['run'] = ({ view }, args, { db }) => {
  const primary = readMember(view, args)
  if (primary === view.myself) refuse("Can't replicate myself")
  if (!primary.isPrimary) refuse('I can only replicate a master, not a replica.')
  if (view.myself.isPrimary && (view.slots.isHolder(view.myself) || db.size > 0)) {
    refuse('To set a master the node must be empty and without assigned slots.')
  }
  view.follow(primary)
  return OK
}

const failover: NodeCommand['run'] = ({ view, machine, bus }, args) => {
  const mode = readMode(args, 'FORCE', 'TAKEOVER')
  if (view.myself.isPrimary) refuse('You should send CLUSTER FAILOVER to a replica')
  const primary = view.primaryOf(view.myself) ?? refuse("I'm a replica but my master is unknown to me")
  if (mode === undefined && (primary.health === 'failed' || !bus.channelTo(primary.bus))) {
    refuse('Master is down or failed, please use CLUSTER FAILOVER FORCE')
  }
  if (mode === 'TAKEOVER') view.takeOver(view.currentEpoch + 1)
  else machine.candidacy.beginManual(primary, mode === 'FORCE')
  return OK
}

const reset: NodeCommand['run'] = (
  { view, bus, machine, replication },
  args,
  { db, engine, propagateAs, random },
) => {
  const { myself } = view
  const isHard = readMode(args, 'HARD', 'SOFT') === 'HARD'
  if (myself.isPrimary && db.size > 0)
    refuse("CLUSTER RESET can't be called with master nodes containing keys")
  if (!myself.isPrimary) {
    replication.promote()
    engine.keyspace.flushAll()
    propagateAs('FLUSHALL')
    engine.keyspace.libraries.clear()
    propagateAs('FUNCTION', 'FLUSH')
  }
  for (const member of view.others) {
    view.remove(member)
    bus.channelTo(member.bus)?.close()
  }
  machine.roster.meetings.clear()
  for (const slot of slotsIn(view.slots.ownedBy(myself))) view.slots.assign(slot, undefined)
  view.edit(myself, { primaryId: undefined })
  if (isHard) {
    view.members.clear()
    view.edit(myself, { id: random.hex(40), epoch: 0 })
    view.members.set(myself.id, myself)
    view.currentEpoch = view.lastVoteEpoch = 0
  }
  return OK
}

const setConfigEpoch: NodeCommand['run'] = ({ view }, args) => {
  const epoch = args.integer()
  if (epoch < 0 || epoch >= 1e14) refuse(`Invalid config epoch specified: ${epoch}`)
  if (view.members.size > 1)
    refuse('The user can assign a config epoch only when the node does not know any other node.')
  if (view.myself.epoch !== 0) refuse('Node config epoch is already non-zero')
  view.edit(view.myself, { epoch })
  view.seeEpoch(epoch)
  return OK
}

const bumpEpoch: NodeCommand['run'] = ({ view }) => {
  const isHighest = view.myself.epoch !== 0 && view.myself.epoch === view.currentEpoch
  if (!isHighest) view.bumpEpoch()
  return status(`${isHighest ? 'STILL' : 'BUMPED'} ${view.myself.epoch}`)
}

const saveConfig: NodeCommand['run'] = (node) =>
  node.save() ? OK : refuse('error saving the cluster node config: see the log')

export const membershipCommands = [
  change('meet', -4, meet),
  change('forget', 3, forget),
  change('replicate', 3, replicate),
  change('failover', -2, failover),
  change('reset', -2, reset, { flags: ['admin', 'noscript', 'stale'] }),
  change('set-config-epoch', 3, setConfigEpoch),
  change('bumpepoch', 2, bumpEpoch, { tips: VARIES }),
  report('saveconfig', 2, saveConfig, { flags: CHANGES_VIEW }),
]
