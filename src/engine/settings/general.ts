import { parseDouble } from '../numbers/doubles.js'
import {
  booleanSetting,
  enumSetting,
  integerSetting,
  LONG_MAX,
  memorySetting,
  type Setting,
  SettingError,
  stringSetting,
} from './setting.js'

const MEGABYTE = 1024 * 1024

export const databases = integerSetting('databases', 16, { min: 1, max: 65_536, immutable: true })
export const requirepass = stringSetting('requirepass', '')
export const maxclients = integerSetting('maxclients', 10_000, { min: 1, max: 2 ** 32 - 1 })
export const idleTimeout = integerSetting('timeout', 0)
export const protoMaxBulkLen = memorySetting('proto-max-bulk-len', 512 * MEGABYTE, { min: MEGABYTE })
export const queryBufferLimit = memorySetting('client-query-buffer-limit', 1024 * MEGABYTE, { min: MEGABYTE })
export const enableDebugCommand = enumSetting('enable-debug-command', 'no', ['no', 'yes', 'local'], {
  immutable: true,
})
export const luaTimeLimit = integerSetting('busy-reply-threshold', 5000, {
  aliases: ['lua-time-limit'],
  max: LONG_MAX,
})
export const slowlogThreshold = integerSetting('slowlog-log-slower-than', 10_000, { min: -1, max: LONG_MAX })
export const slowlogMaxLen = integerSetting('slowlog-max-len', 128, { max: LONG_MAX })
export const latencyThreshold = integerSetting('latency-monitor-threshold', 0, { max: LONG_MAX })
export const latencyTracking = booleanSetting('latency-tracking', true)

export const latencyPercentiles: Setting<readonly number[]> = {
  name: 'latency-tracking-info-percentiles',
  initial: [50, 99, 99.9],
  multiArgument: true,
  parse: (text) =>
    (text === '' ? [] : text.split(' ')).map((word) => {
      const percent = parseDouble(word)
      if (percent === undefined)
        throw new SettingError('Invalid latency-tracking-info-percentiles parameters')
      if (percent >= 0 && percent <= 100) return Number(percent.toFixed(6))
      throw new SettingError('latency-tracking-info-percentiles parameters should sit between [0.0,100.0]')
    }),
  format: (percents) => percents.join(' '),
}

export const maxmemory = memorySetting('maxmemory', 0, { max: 2 * LONG_MAX })
export const maxmemoryPolicy = enumSetting('maxmemory-policy', 'noeviction', [
  'volatile-lru',
  'volatile-lfu',
  'volatile-random',
  'volatile-ttl',
  'allkeys-lru',
  'allkeys-lfu',
  'allkeys-random',
  'noeviction',
])
export const maxmemorySamples = integerSetting('maxmemory-samples', 5, { min: 1 })
export const lfuLogFactor = integerSetting('lfu-log-factor', 10)
export const lfuDecayTime = integerSetting('lfu-decay-time', 1)

const anyHz = integerSetting('hz', 10)
export const hz: Setting<number> = {
  ...anyHz,
  parse: (text, current) => Math.min(Math.max(anyHz.parse(text, current), 1), 500),
}

/** What `A` stands for. */
const COMMON_EVENT_CLASSES = 'g$lshzxetd'

/** The chosen letters in Redis's order, with `A` spelt out. */
export const notifyKeyspaceEvents: Setting<string> = {
  name: 'notify-keyspace-events',
  initial: '',
  parse(text) {
    if (/[^Ag$lshzxeKEtmdn]/.test(text))
      throw new SettingError("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
    const chosen = text.includes('A') ? text + COMMON_EVENT_CLASSES : text
    return [...`${COMMON_EVENT_CLASSES}nKEm`].filter((letter) => chosen.includes(letter)).join('')
  },
  format: (letters) => letters.replace(/^g\$lshzxetdn?/, 'A'),
}
