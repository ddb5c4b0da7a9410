import type { AdmissionRequest } from '../../engine/dispatch/admission.js'
import { Flag } from '../../engine/dispatch/command.js'
import { ReplyError } from '../../engine/resp/reply.js'
import type { Settings } from '../../engine/settings/settings.js'
import type { Service } from '../service.js'
import { replicationCommands, waitCommand } from './commands.js'
import { replicationInfo } from './info.js'
import { Replication } from './replication.js'
import * as setting from './settings.js'
import { ReplicaFsyncs, waitAofCommand } from './wait-aof.js'

export type { Replication }

/** Redis 7.0's replication, in both roles. */
export const replication: Service<Replication> = {
  settings: Object.values(setting),
  start(server) {
    const { engine, settings } = server
    const running = new Replication(server)
    const { syncCounts } = running
    const fsyncs = new ReplicaFsyncs(running.replicas.feeds)
    engine.commands.add('server', replicationCommands(running, fsyncs))
    engine.commands.add('generic', [waitCommand(running), waitAofCommand(server, running, fsyncs)])
    let minReplicas = 0
    settings.follow(setting.minReplicas, (count) => (minReplicas = count))
    engine.admission.add('state', (request) => refusalOf(request, running, settings, minReplicas))
    engine.info.replace('replication', () => replicationInfo(server, running))
    engine.info.add('stats', () => ({
      total_net_repl_input_bytes: syncCounts.inputBytes,
      sync_full: syncCounts.full,
      sync_partial_ok: syncCounts.partial,
      sync_partial_err: syncCounts.refusedPartial,
    }))
    engine.stats.onReset(() =>
      Object.assign(syncCounts, { full: 0, partial: 0, refusedPartial: 0, inputBytes: 0 }),
    )
    return running
  },
}

function refusalOf(
  { flags }: AdmissionRequest,
  running: Replication,
  settings: Settings,
  minReplicas: number,
): ReplyError | undefined {
  if (running.follower === undefined) {
    const least = flags & Flag.write ? minReplicas : 0
    const hasTooFew =
      least > 0 && settings.get(setting.maxLagSeconds) > 0 && running.replicas.countGood() < least
    return hasTooFew ? new ReplyError('NOREPLICAS Not enough good replicas to write.') : undefined
  }
  if (flags & Flag.write && settings.get(setting.readOnly)) {
    return new ReplyError("READONLY You can't write against a read only replica.")
  }
  if (running.follower.isEmptied && flags & (Flag.readonly | Flag.write)) {
    return new ReplyError('LOADING Redis is loading the dataset in memory')
  }
  if (!running.isLinkUp && !(flags & Flag.stale) && !settings.get(setting.serveStaleData)) {
    return new ReplyError("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.")
  }
  return undefined
}
