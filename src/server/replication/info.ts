import type { InfoFields } from '../../engine/observe/info.js'
import type { ServiceHost } from '../service.js'
import type { Replication } from './replication.js'
import * as setting from './settings.js'

const seconds = (ms: number) => (Number.isFinite(ms) ? Math.floor(ms / 1000) : -1)

/** INFO replication, which sentinels read to find replicas and to choose among them. */
export function replicationInfo(server: ServiceHost, replication: Replication): InfoFields {
  const { backlog, id, offset, previous } = replication.history
  return {
    role: replication.primary ? 'slave' : 'master',
    ...aboutPrimary(server, replication),
    ...aboutReplicas(server, replication),
    master_failover_state: 'no-failover',
    master_replid: id,
    master_replid2: previous?.id ?? '0'.repeat(id.length),
    master_repl_offset: offset,
    second_repl_offset: previous ? previous.endOffset + 1 : -1,
    repl_backlog_active: backlog ? 1 : 0,
    repl_backlog_size: server.settings.get(setting.backlogSize),
    repl_backlog_first_byte_offset: backlog ? offset - backlog.length + 1 : 0,
    repl_backlog_histlen: backlog?.length ?? 0,
  }
}

function aboutPrimary({ clock, settings }: ServiceHost, replication: Replication): InfoFields {
  const { follower, isLinkUp, offset } = replication
  if (follower === undefined) return {}
  return {
    master_host: follower.primary.host,
    master_port: follower.primary.port,
    master_link_status: isLinkUp ? 'up' : 'down',
    master_last_io_seconds_ago: isLinkUp ? seconds(clock.monotonic() - follower.heardAt) : -1,
    master_sync_in_progress: +(follower.state === 'sync'),
    slave_read_repl_offset: offset,
    slave_repl_offset: offset,
    ...(isLinkUp ? {} : { master_link_down_since_seconds: seconds(replication.linkDownForMs) }),
    slave_priority: settings.get(setting.priority),
    slave_read_only: +settings.get(setting.readOnly),
    replica_announced: +settings.get(setting.announced),
  }
}

function aboutReplicas({ settings }: ServiceHost, { replicas }: Replication): InfoFields {
  const fields: InfoFields = { connected_slaves: replicas.feeds.size }
  if (settings.get(setting.minReplicas) > 0 && settings.get(setting.maxLagSeconds) > 0) {
    fields.min_slaves_good_slaves = replicas.countGood()
  }
  for (const [index, feed] of [...replicas.feeds.values()].entries()) {
    const isOnline = feed.state === 'online'
    const progress = `offset=${Math.max(0, feed.acknowledgedOffset)},lag=${isOnline ? replicas.lagSecondsOf(feed) : 0}`
    const state = isOnline ? 'online' : 'send_bulk'
    fields[`slave${index}`] = `ip=${feed.profile.host},port=${feed.profile.port},state=${state},${progress}`
  }
  return fields
}
