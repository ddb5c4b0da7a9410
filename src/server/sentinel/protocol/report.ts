import { parseInfo } from '../../../base/info-text.js'
import type { Address } from '../../network/network.js'
import { parsePort } from './state.js'

/** What a node's INFO says of its place in replication. */
export interface Report {
  runId: string
  role: 'master' | 'slave'
  replicas: Address[]
  follows: Address | undefined
  isLinkUp: boolean
  /** Negative if the link was never up. */
  linkDownMs: number
  priority: number
  offset: number
  isAnnounced: boolean
}

export function parseReport(text: string): Report {
  const info = parseInfo(text)
  const number = (name: string, absent: number) => Number(info.get(name) ?? absent) || 0
  const replicas = [...info].flatMap(([name, value]) => {
    const [, host, port] = (/^slave\d+$/.test(name) && /^ip=([^,]+),port=(\d+)/.exec(value)) || []
    return addressOf(host, port) ?? []
  })
  return {
    runId: info.get('run_id') ?? '',
    role: info.get('role') === 'master' ? 'master' : 'slave',
    replicas,
    follows: addressOf(info.get('master_host'), info.get('master_port')),
    isLinkUp: info.get('master_link_status') === 'up',
    linkDownMs: 1000 * number('master_link_down_since_seconds', 0),
    priority: number('slave_priority', 100),
    offset: number('slave_repl_offset', 0),
    isAnnounced: number('replica_announced', 1) !== 0,
  }
}

function addressOf(host: string | undefined, portText: string | undefined): Address | undefined {
  const port = parsePort(portText)
  return host && port ? { host, port } : undefined
}
