import {
  booleanSetting,
  enumSetting,
  integerSetting,
  LONG_MAX,
  memorySetting,
  type Setting,
  stringSetting,
} from '../../engine/settings/setting.js'

const off = (...names: string[]) => names.map((name) => booleanSetting(name, false))
const long = (name: string, initial: number, min = 0) => integerSetting(name, initial, { min, max: LONG_MAX })
const delay = (name: string) => integerSetting(name, 0, { min: -(2 ** 31) })

/** Redis 7.0's own hidden directives, which serve its debugging. */
const OF_DEBUGGING = [
  ...off('use-exit-on-panic'),
  booleanSetting('lua-enable-deprecated-api', false, { immutable: true }),
  delay('key-load-delay'),
  delay('rdb-key-save-delay'),
  integerSetting('watchdog-period', 0),
  integerSetting('loading-process-events-interval-bytes', 2 * 1024 * 1024, { min: 1024 }),
]

/** What Redis 7.2, 7.4 and 8.0 added. */
const OF_LATER_REDIS = [
  ...off('hide-user-data-from-log'),
  stringSetting('cluster-announce-human-nodename', ''),
  stringSetting('locale-collate', ''),
  ...['aof-rewrite', 'bgsave', 'bio', 'server'].map((name) =>
    stringSetting(`${name}-cpulist`, '', { immutable: true }),
  ),
  integerSetting('cluster-compatibility-sample-ratio', 0, { max: 100 }),
  integerSetting('max-new-connections-per-cycle', 10, { min: 1, max: 1000 }),
  integerSetting('max-new-tls-connections-per-cycle', 1, { min: 1, max: 1000 }),
  long('set-max-listpack-entries', 128),
  long('set-max-listpack-value', 64),
  memorySetting('replica-full-sync-buffer-limit', 0),
]

/** What the stock file of Valkey 8.1 sets besides. */
const OF_VALKEY = [
  ...off('dual-channel-replication-enabled'),
  enumSetting('rdb-version-check', 'strict', ['strict', 'relaxed']),
  long('commandlog-execution-slower-than', 10_000, -1),
  ...['reply', 'request'].map((kind) => long(`commandlog-${kind}-larger-than`, 1024 * 1024, -1)),
  ...['slow-execution', 'large-reply', 'large-request'].map((kind) =>
    long(`commandlog-${kind}-max-len`, 128),
  ),
]

/** Directives without effect that `CONFIG GET *` does not list on Redis 7.0, and so not here. */
export const hiddenSettings: readonly Setting[] = [...OF_DEBUGGING, ...OF_LATER_REDIS, ...OF_VALKEY].map(
  (setting) => ({ ...setting, isHidden: true }),
)

/** Redis has dropped these, and skips them in a file. */
export const RETIRED_DIRECTIVES = new Set([
  'list-max-ziplist-entries',
  'list-max-ziplist-value',
  'lua-replicate-commands',
])
