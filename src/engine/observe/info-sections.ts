import { totalmem } from 'node:os'
import type { Engine } from '../engine.js'
import { EMPTY_ENGINE_BYTES } from '../keyspace/memory.js'
import {
  hz,
  latencyPercentiles,
  latencyTracking,
  maxclients,
  maxmemory,
  maxmemoryPolicy,
} from '../settings/general.js'
import { HOLDFAST_VERSION, REDIS_VERSION } from '../version.js'
import type { InfoFields } from './info.js'

function human(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5)
  return power === 0 ? `${bytes}B` : `${(bytes / 1024 ** power).toFixed(2)}${'BKMGTP'.charAt(power)}`
}

const withHuman = (name: string, bytes: number) => ({ [name]: bytes, [`${name}_human`]: human(bytes) })
const percentage = (part: number, whole: number) => `${((100 * part) / whole).toFixed(2)}%`
/** Counts of what does not happen here. Dashboards made for Redis expect them. */
const zeros = (...names: string[]) => Object.fromEntries(names.map((name) => [name, 0]))

function server({ mode, now, runId, settings, startedAt }: Engine): InfoFields {
  const uptime = Math.floor((now - startedAt) / 1000)
  return {
    redis_version: REDIS_VERSION,
    holdfast_version: HOLDFAST_VERSION,
    redis_git_sha1: '00000000',
    redis_git_dirty: 0,
    redis_mode: mode,
    os: `${process.platform} ${process.arch}`,
    arch_bits: 64,
    multiplexing_api: 'libuv',
    node_version: process.versions.node,
    process_id: process.pid,
    process_supervised: 'no',
    run_id: runId,
    tcp_port: 0,
    server_time_usec: now * 1000,
    uptime_in_seconds: uptime,
    uptime_in_days: Math.floor(uptime / 86_400),
    hz: settings.get(hz),
    configured_hz: settings.get(hz),
    io_threads_active: 0,
  }
}

function clients({ blocking, pause, sessions, settings, tracking }: Engine): InfoFields {
  return {
    connected_clients: [...sessions.values()].filter(({ role }) => role !== 'replica').length,
    maxclients: settings.get(maxclients),
    blocked_clients: blocking.count + pause.postponed.size,
    tracking_clients: tracking.clientCount,
    clients_in_timeout_table: blocking.countWithTimeout,
  }
}

/** These read files, and each of the cache's fills asks. Redis too samples them only ten times a second. */
const SAMPLE_SECONDS = 0.1
let sample: { at: number; rss: number; heapUsed: number; total: number } | undefined

function processMemory() {
  const at = process.uptime()
  if (!sample || at - sample.at > SAMPLE_SECONDS) sample = { at, ...process.memoryUsage(), total: totalmem() }
  return sample
}

function memory({ memory, settings }: Engine): InfoFields {
  const { rss, heapUsed, total } = processMemory()
  return {
    ...withHuman('used_memory', memory.used),
    ...withHuman('used_memory_rss', rss),
    ...withHuman('used_memory_peak', memory.peak),
    used_memory_peak_perc: percentage(memory.used, memory.peak),
    used_memory_overhead: EMPTY_ENGINE_BYTES,
    used_memory_startup: EMPTY_ENGINE_BYTES,
    used_memory_dataset: memory.used - EMPTY_ENGINE_BYTES,
    ...withHuman('used_memory_heap', heapUsed),
    ...withHuman('total_system_memory', total),
    ...withHuman('maxmemory', settings.get(maxmemory)),
    ...withHuman('maxmemory_effective', memory.limit),
    maxmemory_policy: settings.get(maxmemoryPolicy),
    mem_fragmentation_ratio: (rss / memory.used).toFixed(2),
    mem_fragmentation_bytes: rss - memory.used,
    mem_allocator: 'v8',
    ...zeros(
      'mem_not_counted_for_evict',
      'active_defrag_running',
      'lazyfree_pending_objects',
      'lazyfreed_objects',
    ),
    ...zeros('number_of_functions', 'number_of_libraries'),
  }
}

function stats({ pubsub, stats: { commandsPerSecond, counters }, tracking }: Engine): InfoFields {
  return {
    total_connections_received: counters.connections,
    total_commands_processed: counters.commands,
    instantaneous_ops_per_sec: commandsPerSecond,
    total_net_input_bytes: counters.inputBytes,
    total_net_output_bytes: counters.outputBytes,
    rejected_connections: counters.rejectedConnections,
    expired_keys: counters.expiredKeys,
    expired_time_cap_reached_count: counters.expiryCyclesCutShort,
    evicted_keys: counters.evictedKeys,
    keyspace_hits: counters.hits,
    keyspace_misses: counters.misses,
    pubsub_channels: pubsub.channel.byName.size,
    pubsub_patterns: pubsub.pattern.byName.size,
    pubsubshard_channels: pubsub.shard.byName.size,
    total_error_replies: counters.errors,
    ...zeros('evicted_clients', 'latest_fork_usec', 'total_forks'),
    ...zeros(
      'active_defrag_hits',
      'active_defrag_misses',
      'active_defrag_key_hits',
      'active_defrag_key_misses',
    ),
    tracking_total_keys: tracking.table.size,
    tracking_total_items: tracking.table.items,
    tracking_total_prefixes: tracking.broadcasts.prefixCount,
  }
}

function cpu(): InfoFields {
  const { system, user } = process.cpuUsage()
  return {
    used_cpu_sys: (system / 1e6).toFixed(6),
    used_cpu_user: (user / 1e6).toFixed(6),
    used_cpu_sys_children: '0.000000',
    used_cpu_user_children: '0.000000',
  }
}

function commandstats({ commands }: Engine): InfoFields {
  const fields: InfoFields = {}
  for (const { name, calls, milliseconds, rejectedCalls, failedCalls } of commands.allWithSubcommands()) {
    if (calls + rejectedCalls + failedCalls === 0) continue
    const micros = Math.round(milliseconds * 1000)
    const time = `usec=${micros},usec_per_call=${(micros / (calls || 1)).toFixed(2)}`
    fields[`cmdstat_${name}`] =
      `calls=${calls},${time},rejected_calls=${rejectedCalls},failed_calls=${failedCalls}`
  }
  return fields
}

function errorstats({ stats: { errorsByCode } }: Engine): InfoFields {
  const fieldOf = (code: string) => `errorstat_${code.replace(/[#:\r\n]/g, '_')}`
  const codes = [...errorsByCode.keys()].sort()
  return Object.fromEntries(codes.map((code) => [fieldOf(code), `count=${errorsByCode.get(code)}`]))
}

function latencystats({ commands, settings }: Engine): InfoFields {
  const fields: InfoFields = {}
  const percents = settings.get(latencyPercentiles)
  if (!settings.get(latencyTracking) || percents.length === 0) return fields
  for (const { name, durations } of commands.allWithSubcommands()) {
    if (durations === undefined) continue
    fields[`latency_percentiles_usec_${name}`] = percents
      .map((percent) => `p${percent}=${durations.percentile(percent).toFixed(3)}`)
      .join()
  }
  return fields
}

function keyspace({ keyspace: { databases }, now }: Engine): InfoFields {
  const fields: InfoFields = {}
  for (const { index, size, volatileSize, table } of databases) {
    const meanTtl = volatileSize === 0 ? 0 : Math.max(0, Math.round(table.deadlines.sum / volatileSize - now))
    if (size > 0) fields[`db${index}`] = `keys=${size},expires=${volatileSize},avg_ttl=${meanTtl}`
  }
  return fields
}

/** The sections as they are with no files, replicas or cluster. The server adds to them. */
export function addInfoSections(engine: Engine): void {
  const sections: Record<string, (engine: Engine) => InfoFields> = {
    server,
    clients,
    memory,
    persistence: ({ keyspace: { isLoading, changes } }) => ({
      loading: +isLoading,
      async_loading: 0,
      rdb_changes_since_last_save: changes,
      rdb_bgsave_in_progress: 0,
      aof_enabled: 0,
      aof_rewrite_in_progress: 0,
      aof_rewrite_scheduled: 0,
    }),
    stats,
    replication: () => ({ role: 'master', connected_slaves: 0 }),
    cpu,
    commandstats,
    errorstats,
    latencystats,
    cluster: ({ mode }) => ({ cluster_enabled: +(mode === 'cluster') }),
    keyspace,
  }
  for (const [name, fields] of Object.entries(sections)) engine.info.add(name, () => fields(engine))
}
