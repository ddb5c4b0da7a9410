import { booleanSetting } from '../settings/setting.js'

export const rdbCompression = booleanSetting('rdbcompression', true)
