import type { InfoFields } from '../../base/info-text.js'

export interface ReplicaState {
  readonly isOnline: boolean
  /** Online, and it acknowledged something within the last two seconds. */
  readonly isLive: boolean
  readonly offset: number
}

/** The replication section of INFO. A server that has none reads as a primary with no replicas. */
export interface Replication {
  readonly isReplica: boolean
  /** Names the history of writes that the server continues. */
  readonly id: string
  readonly offset: number
  /** The history that it followed before, if any, and up to which offset. */
  readonly previousId: string | undefined
  readonly previousOffset: number
  readonly replicas: readonly ReplicaState[]
}

// By name: Valkey and Redis 8 each add fields of their own.
function parseReplica(line: string): ReplicaState {
  const fields = new Map(line.split(',').map((field) => field.split('=', 2) as [string, string]))
  const isOnline = fields.get('state') === 'online'
  // A replica acknowledges every second, and the lag is in whole seconds.
  return {
    isOnline,
    isLive: isOnline && Number(fields.get('lag')) <= 1,
    offset: Number(fields.get('offset')),
  }
}

export function replicationOf(info: InfoFields): Replication {
  const previousId = info.get('master_replid2') ?? ''
  return {
    isReplica: info.get('role') === 'slave',
    id: info.get('master_replid') ?? '',
    offset: Number(info.get('master_repl_offset') ?? 0),
    previousId: /^0*$/.test(previousId) ? undefined : previousId,
    previousOffset: Number(info.get('second_repl_offset') ?? 0) - 1,
    replicas: [...info].filter(([name]) => /^slave\d+$/.test(name)).map(([, line]) => parseReplica(line)),
  }
}
