import { enumSetting } from './setting.js'

/** Who may name a protected setting in CONFIG SET. */
export const enableProtectedConfigs = enumSetting('enable-protected-configs', 'no', ['no', 'yes', 'local'], {
  immutable: true,
})
