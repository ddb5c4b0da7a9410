import {
  booleanSetting,
  enumSetting,
  integerSetting,
  memorySetting,
  SettingError,
  type Setting,
} from '../../engine/settings/setting.js'

export interface SaveRule {
  seconds: number
  changes: number
}

export const DEFAULT_SAVE_RULES: readonly SaveRule[] = [
  { seconds: 3600, changes: 1 },
  { seconds: 300, changes: 100 },
  { seconds: 60, changes: 10_000 },
]

/** Not set until the start, because the default depends on whether there is a `dir`. The same for `appendOnly`. */
export const saveRules: Setting<readonly SaveRule[] | undefined> = {
  name: 'save',
  initial: undefined,
  multiArgument: true,
  parse(text) {
    const words = text.split(' ').filter((word) => word !== '')
    const rules: SaveRule[] = []
    for (let at = 0; at < words.length; at += 2) {
      rules.push({ seconds: Number(words[at]), changes: Number(words[at + 1]) })
    }
    const isValid = words.length % 2 === 0 && words.every((word) => /^\d{1,15}$/.test(word))
    if (!isValid || rules.some((rule) => rule.seconds < 1)) throw new SettingError('Invalid save parameters')
    return rules
  },
  format: (rules = []) => rules.map((rule) => `${rule.seconds} ${rule.changes}`).join(' '),
}

export const appendOnly: Setting<boolean | undefined> = {
  ...booleanSetting('appendonly', false),
  initial: undefined,
}

function fileNameSetting(name: string, initial: string): Setting<string> {
  return {
    name,
    initial,
    immutable: true,
    parse(text) {
      if (/^\.{0,2}$|[/\\]/.test(text)) throw new SettingError(`${name} can't be a path, just a filename`)
      return text
    },
    format: (text) => text,
  }
}

export const dbFileName = {
  ...fileNameSetting('dbfilename', 'dump.rdb'),
  isMutableInRedis: true,
  isProtected: true,
}
export const appendFileName = fileNameSetting('appendfilename', 'appendonly.aof')
export const appendDirName = fileNameSetting('appenddirname', 'appendonlydir')

const FSYNC_POLICIES = ['everysec', 'always', 'no'] as const
export type FsyncPolicy = (typeof FSYNC_POLICIES)[number]
export const appendFsync = enumSetting('appendfsync', 'always', FSYNC_POLICIES)

export const rewritePercentage = integerSetting('auto-aof-rewrite-percentage', 100, {
  min: 0,
  max: 2 ** 31 - 1,
})
export const rewriteMinSize = memorySetting('auto-aof-rewrite-min-size', 64 * 1024 * 1024)
export const loadTruncated = booleanSetting('aof-load-truncated', true)
export const stopWritesOnSaveError = booleanSetting('stop-writes-on-bgsave-error', true)

export const persistenceSettings: readonly Setting<unknown>[] = [
  saveRules,
  appendOnly,
  dbFileName,
  appendFileName,
  appendDirName,
  appendFsync,
  rewritePercentage,
  rewriteMinSize,
  loadTruncated,
  stopWritesOnSaveError,
]
