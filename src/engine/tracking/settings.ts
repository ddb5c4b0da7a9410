import { integerSetting, LONG_MAX } from '../settings/setting.js'

export const mostTrackedKeys = integerSetting('tracking-table-max-keys', 1_000_000, { max: LONG_MAX })
