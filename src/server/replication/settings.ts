import {
  booleanSetting,
  integerSetting,
  LONG_MAX,
  memorySetting,
  type Setting,
  SettingError,
  stringSetting,
} from '../../engine/settings/setting.js'
import type { Address } from '../network/network.js'

const INT_MAX = 2 ** 31 - 1

/** Every name with "replica" in it has an older spelling with "slave". */
const aliased = (name: string) => ({
  aliases: name.includes('replica') ? [name.replace('replica', 'slave')] : [],
})
const flag = (name: string) => booleanSetting(name, true, aliased(name))
const count = (name: string, initial: number, min = 0, max = INT_MAX) =>
  integerSetting(name, initial, { min, max, ...aliased(name) })

export const replicaOf: Setting<Address | undefined> = {
  name: 'replicaof',
  aliases: ['slaveof'],
  initial: undefined,
  immutable: true,
  multiArgument: true,
  parse(text) {
    if (text === '' || text.toLowerCase() === 'no one') return undefined
    const [, host, port] = /^(\S+) (\d{1,5})$/.exec(text) ?? []
    if (host === undefined || Number(port) > 65_535)
      throw new SettingError('arguments must be a host and a port')
    return { host, port: Number(port) }
  },
  format: (address) => (address ? `${address.host} ${address.port}` : ''),
}

export const primaryUser = stringSetting('masteruser', '')
export const primaryPassword = stringSetting('masterauth', '')
export const readOnly = flag('replica-read-only')
export const serveStaleData = flag('replica-serve-stale-data')
export const announced = booleanSetting('replica-announced', true)
export const announceIp = stringSetting('replica-announce-ip', '', aliased('replica-announce-ip'))
export const announcePort = count('replica-announce-port', 0, 0, 65_535)
export const priority = count('replica-priority', 100)
export const minReplicas = count('min-replicas-to-write', 0)
export const maxLagSeconds = count('min-replicas-max-lag', 10)
export const pingSeconds = count('repl-ping-replica-period', 10, 1)
export const timeoutSeconds = count('repl-timeout', 60, 1)
const anyBacklogSize = memorySetting('repl-backlog-size', 1024 * 1024, { min: 1 })
export const backlogSize: Setting<number> = {
  ...anyBacklogSize,
  parse: (text, current) => Math.max(anyBacklogSize.parse(text, current), 16 * 1024),
}
export const backlogTtlSeconds = count('repl-backlog-ttl', 3600, 0, LONG_MAX)
export const shutdownTimeoutSeconds = count('shutdown-timeout', 10)
