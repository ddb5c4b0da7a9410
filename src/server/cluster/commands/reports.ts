import { SLOT_COUNT, slotOfBytes } from '../../../base/key-slot.js'
import { map, type Reply, verbatim } from '../../../engine/resp/reply.js'
import type { Channel } from '../bus/channel.js'
import type { ClusterNode } from '../node.js'
import { describeMember } from '../nodes-text.js'
import type { Member } from '../protocol/member.js'
import { countSlots } from '../protocol/slot-map.js'
import { endpointOf } from '../router.js'
import { endpointType } from '../settings.js'
import { keysInSlot } from '../slot-keys.js'
import { type NodeCommand, readMember, refuse, report, VARIES } from './subcommand.js'

const varying = { tips: VARIES }
const forAdmins = { ...varying, flags: ['admin', 'stale'] } as const

function timeOfDay({ server: { clock } }: ClusterNode, monotonic: number | undefined): number {
  return monotonic === undefined ? 0 : Math.round(clock.now() - (clock.monotonic() - monotonic))
}

function lineOf(node: ClusterNode, member: Member): string {
  return describeMember(node.view, member, {
    pingSent: timeOfDay(node, member.awaitedSince),
    pongReceived: timeOfDay(node, member.pongAt),
    isConnected: node.bus.channelTo(member.bus)?.isAuthenticated ?? false,
  })
}

function offsetOf({ view, replication }: ClusterNode, member: Member): number {
  return member === view.myself ? replication.offset : member.offset
}

function info({ view, bus, isUp }: ClusterNode): Reply {
  const { holders } = view.slots
  const slotsOf = (members: Member[]) => countSlots(members.flatMap((member) => view.slots.ownedBy(member)))
  const slotsWith = (health: Member['health']) =>
    slotsOf(holders.filter((holder) => holder.health === health))
  const fields = {
    state: isUp ? 'ok' : 'fail',
    slots_assigned: slotsOf(holders),
    slots_ok: slotsWith('ok'),
    slots_pfail: slotsWith('suspected'),
    slots_fail: slotsWith('failed'),
    known_nodes: view.members.size,
    size: holders.length,
    current_epoch: view.currentEpoch,
    my_epoch: view.leaderOf(view.myself).epoch,
    stats_messages_sent: bus.counts.sent,
    stats_messages_received: bus.counts.received,
  }
  return verbatim(
    Object.entries(fields)
      .map(([name, value]) => `cluster_${name}:${value}\r\n`)
      .join(''),
  )
}

function slots({ view, server: { settings } }: ClusterNode): Reply {
  const type = settings.get(endpointType)
  const describe = (member: Member): Reply => [
    endpointOf(settings, member),
    member.port,
    member.id,
    map([
      ...(type === 'ip' ? [] : ['ip', member.host]),
      ...(type === 'hostname' || member.hostname === '' ? [] : ['hostname', member.hostname]),
    ]),
  ]
  const rows = view.slots.holders.flatMap((holder) => {
    const shard = [holder, ...view.replicasOf(holder).filter(({ health }) => health !== 'failed')].map(
      describe,
    )
    return view.slots.ownedBy(holder).map((range) => [...range, ...shard] as const)
  })
  return rows.sort(([a], [b]) => a - b)
}

function shards(node: ClusterNode): Reply {
  const { view, server } = node
  function describe(member: Member): Reply {
    const offset = offsetOf(node, member)
    const isLoading = !member.isPrimary && offset === 0
    return map([
      ...['id', member.id, 'port', member.port, 'ip', member.host],
      ...['endpoint', endpointOf(server.settings, member) ?? ''],
      ...(member.hostname === '' ? [] : ['hostname', member.hostname]),
      ...['role', member.isPrimary ? 'master' : 'replica', 'replication-offset', offset],
      ...['health', member.health === 'failed' ? 'fail' : isLoading ? 'loading' : 'online'],
    ])
  }
  return [...view.members.values()]
    .filter(({ isPrimary }) => isPrimary)
    .map((primary) =>
      map([
        'slots',
        view.slots.ownedBy(primary).flat(),
        'nodes',
        [primary, ...view.replicasOf(primary)].map(describe),
      ]),
    )
}

function links(node: ClusterNode): Reply {
  const describe = (direction: string, { id }: Member, { openedAt, unsent }: Channel) =>
    map([
      ...['direction', direction, 'node', id, 'create-time', timeOfDay(node, openedAt)],
      ...['events', unsent > 0 ? 'rw' : 'r', 'send-buffer-allocated', unsent, 'send-buffer-used', unsent],
    ])
  return node.view.others.flatMap((member) =>
    Object.entries({ to: node.bus.channelTo(member.bus), from: node.bus.channelFrom(member.id) }).flatMap(
      ([direction, channel]) => (channel ? [describe(direction, member, channel)] : []),
    ),
  )
}

const nodes: NodeCommand['run'] = (node) =>
  verbatim([...node.view.members.values()].map((member) => `${lineOf(node, member)}\n`).join(''))

const replicas: NodeCommand['run'] = (node, args) => {
  const primary = readMember(node.view, args)
  if (!primary.isPrimary) refuse('The specified node is not a master')
  return node.view.replicasOf(primary).map((replica) => lineOf(node, replica))
}

const countFailureReports: NodeCommand['run'] = ({ view, machine }, args) =>
  machine.detector.countReports(readMember(view, args))

const countKeysInSlot: NodeCommand['run'] = (_, args, { db }) => {
  const slot = args.integer()
  return slot >= 0 && slot < SLOT_COUNT ? keysInSlot(db, slot).size : refuse('Invalid slot')
}

const getKeysInSlot: NodeCommand['run'] = (_, args, { db }) => {
  const [slot, most] = [args.integer(), args.integer()]
  if (slot < 0 || slot >= SLOT_COUNT || most < 0) refuse('Invalid slot or number of keys')
  const keys = []
  for (const key of keysInSlot(db, slot)) {
    if (keys.length === most) break
    keys.push(key)
  }
  return keys
}

export const reports = [
  report('info', 2, info, varying),
  report('nodes', 2, nodes, varying),
  report('slots', 2, slots, varying),
  report('shards', 2, shards, varying),
  report('links', 2, links, varying),
  report('replicas', 3, replicas, forAdmins),
  report('slaves', 3, replicas, forAdmins),
  report('count-failure-reports', 3, countFailureReports, forAdmins),
  report('myid', 2, ({ view }) => view.myself.id),
  report('keyslot', 3, (_, args) => slotOfBytes(args.string())),
  report('countkeysinslot', 3, countKeysInSlot),
  report('getkeysinslot', 4, getKeysInSlot, varying),
]
