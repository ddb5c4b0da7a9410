import { enumSetting, integerSetting, LONG_MAX } from '../settings/setting.js'

export const pubsubDefault = enumSetting('acl-pubsub-default', 'resetchannels', [
  'allchannels',
  'resetchannels',
])
export const logMaxLen = integerSetting('acllog-max-len', 128, { max: LONG_MAX })
