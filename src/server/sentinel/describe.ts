import type { InfoFields } from '../../engine/observe/info.js'
import { map, type Reply } from '../../engine/resp/reply.js'
import type { DataNode } from './protocol/data-node.js'
import type { Group } from './protocol/group.js'
import type { Instance } from './protocol/instance.js'
import type { Peer } from './protocol/peer.js'
import type { Sentinel } from './protocol/sentinel.js'

/** One that is `undefined` is left out. */
type Fields = Record<string, string | number | undefined>
type Flags = Record<string, boolean | undefined>

const ageOf = ({ now }: Group, time: number | undefined) =>
  time === undefined ? undefined : Math.floor(now - time)

function toReply(fields: Fields): Reply {
  return map(
    Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [name, String(value)])),
  )
}

/** The fields that every kind has, in Redis's order. */
function commonFields(group: Group, instance: Instance, moreFlags: Flags): Fields {
  const isPrimary = instance === group.primary
  const objectivelyDownSince = isPrimary ? group.objectivelyDownSince : undefined
  const flags: Flags = {
    s_down: instance.isDown,
    o_down: objectivelyDownSince !== undefined,
    [instance.kind]: true,
    disconnected: instance.isDisconnected,
    ...moreFlags,
  }
  const { host, port } = group.sentinel.shown(instance.address)
  return {
    name: instance.name,
    ip: host,
    port,
    runid: instance.runId,
    flags: Object.keys(flags)
      .filter((flag) => flags[flag])
      .join(','),
    'link-pending-commands': instance.unanswered,
    'link-refcount': 1,
    'failover-state': isPrimary ? group.failover?.stage : undefined,
    'last-ping-sent': ageOf(group, instance.awaitedSince) ?? 0,
    'last-ok-ping-reply': ageOf(group, instance.availableAt),
    'last-ping-reply': ageOf(group, instance.repliedAt),
    's-down-time': ageOf(group, instance.downSince),
    'o-down-time': ageOf(group, objectivelyDownSince),
    'down-after-milliseconds': group.options.downAfterMs,
  }
}

function nodeFields(group: Group, node: DataNode, flags: Flags): Fields {
  return {
    ...commonFields(group, node, flags),
    'info-refresh': ageOf(group, node.reportedAt) ?? 0,
    'role-reported': node.role,
    'role-reported-time': ageOf(group, node.roleSince),
  }
}

export function describePrimary(group: Group): Reply {
  const { primary, failover, options } = group
  return toReply({
    ...nodeFields(group, primary, {
      failover_in_progress: failover !== undefined,
      force_failover: failover?.isForced,
      master_reboot: primary.rebootedAt !== undefined,
    }),
    'config-epoch': group.configEpoch,
    'num-slaves': group.replicas.length,
    'num-other-sentinels': group.peers.length,
    quorum: options.quorum,
    'failover-timeout': options.failoverTimeoutMs,
    'parallel-syncs': options.parallelSyncs,
  })
}

export function describeReplica(group: Group, replica: DataNode): Reply {
  const { report } = replica
  const progress = group.failover?.repointed.get(replica)?.progress
  return toReply({
    ...nodeFields(group, replica, {
      promoted: group.failover?.chosen === replica,
      ...(progress && { [progress]: true }),
    }),
    'master-link-down-time': report?.linkDownMs ?? 0,
    'master-link-status': report?.isLinkUp ? 'ok' : 'err',
    'master-host': report?.follows?.host ?? '?',
    'master-port': report?.follows?.port ?? 0,
    'slave-priority': report?.priority ?? 100,
    'slave-repl-offset': report?.offset ?? 0,
    'replica-announced': Number(report?.isAnnounced ?? true),
  })
}

export function describePeer(group: Group, peer: Peer): Reply {
  return toReply({
    ...commonFields(group, peer, { master_down: peer.saysPrimaryIsDown }),
    'last-hello-message': ageOf(group, peer.helloAt),
    'voted-leader': peer.vote.leader ?? '?',
    'voted-leader-epoch': peer.vote.epoch,
  })
}

export function cachedInfos(group: Group): Reply {
  return group.nodes.map((node) => [ageOf(group, node.reportedAt) ?? 0, node.info ?? null])
}

export function sentinelInfo(sentinel: Sentinel): InfoFields {
  const { groups, tiltedSince, world } = sentinel
  const fields: InfoFields = {
    sentinel_masters: groups.size,
    sentinel_tilt: Number(sentinel.isTilted),
    sentinel_tilt_since_seconds:
      tiltedSince === undefined ? -1 : Math.floor((world.now() - tiltedSince) / 1000),
    sentinel_running_scripts: 0,
    sentinel_scripts_queue_length: 0,
    sentinel_simulate_failure_flags: 0,
  }
  for (const [index, { name, primary, objectivelyDownSince, replicas, peers }] of [
    ...groups.values(),
  ].entries()) {
    const status = objectivelyDownSince !== undefined ? 'odown' : primary.isDown ? 'sdown' : 'ok'
    const { host, port } = sentinel.shown(primary.address)
    fields[`master${index}`] =
      `name=${name},status=${status},address=${host}:${port},slaves=${replicas.length},sentinels=${peers.length + 1}`
  }
  return fields
}
