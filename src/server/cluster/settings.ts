import {
  booleanSetting,
  enumSetting,
  integerSetting,
  LONG_MAX,
  memorySetting,
  type Setting,
  SettingError,
  stringSetting,
} from '../../engine/settings/setting.js'
import { HOST } from './bus/codec.js'

const PORT = { max: 65_535 }

function hostSetting(name: string, pattern: RegExp, reason: string): Setting<string> {
  function parse(text: string): string {
    if (pattern.test(text)) return text
    throw new SettingError(reason)
  }
  return { ...stringSetting(name, ''), parse }
}

export const enabled = booleanSetting('cluster-enabled', false, { immutable: true })
export const stateFile = stringSetting('cluster-config-file', 'nodes.conf', { immutable: true })
export const busPort = integerSetting('cluster-port', 0, { ...PORT, immutable: true })
export const nodeTimeout = integerSetting('cluster-node-timeout', 15_000, { max: LONG_MAX })
export const sendBufferLimit = memorySetting('cluster-link-sendbuf-limit', 64 * 1024 * 1024, {
  max: 2 * LONG_MAX,
})

export const requiresFullCoverage = booleanSetting('cluster-require-full-coverage', true)
export const allowsReadsWhenDown = booleanSetting('cluster-allow-reads-when-down', false)
export const allowsShardChannelsWhenDown = booleanSetting('cluster-allow-pubsubshard-when-down', true)
export const refusesFailover = booleanSetting('cluster-replica-no-failover', false, {
  aliases: ['cluster-slave-no-failover'],
})
export const validityFactor = integerSetting('cluster-replica-validity-factor', 10, {
  aliases: ['cluster-slave-validity-factor'],
})

export const announceIp = hostSetting(
  'cluster-announce-ip',
  HOST,
  'argument must be a host name or an address',
)
export const announceHostname = hostSetting(
  'cluster-announce-hostname',
  /^[a-z\d.-]{0,255}$/i,
  'Hostnames may only contain alphanumeric characters, hyphens or dots',
)
export const announcePort = integerSetting('cluster-announce-port', 0, PORT)
export const announceTlsPort = integerSetting('cluster-announce-tls-port', 0, PORT)
export const announceBusPort = integerSetting('cluster-announce-bus-port', 0, PORT)
export const endpointType = enumSetting('cluster-preferred-endpoint-type', 'ip', [
  'ip',
  'hostname',
  'unknown-endpoint',
])
