import {
  booleanSetting,
  enumSetting,
  integerSetting,
  LONG_MAX,
  memorySetting,
  parseMemory,
  type Setting,
  SettingError,
  stringSetting,
} from '../../engine/settings/setting.js'
import { hiddenSettings } from './hidden.js'

const INT_MAX = 2 ** 31 - 1
const fixed = { immutable: true }

const on = (...names: string[]) => names.map((name) => booleanSetting(name, true))
const off = (...names: string[]) => names.map((name) => booleanSetting(name, false))
const count = (name: string, initial: number, min = 0, max = INT_MAX) =>
  integerSetting(name, initial, { min, max })
const words = (name: string, initial: string) => ({ ...stringSetting(name, initial), multiArgument: true })

function checked(
  setting: Setting<string>,
  isValid: (text: string) => boolean,
  reason: string,
): Setting<string> {
  function parse(text: string, current: string): string {
    setting.parse(text, current)
    if (!isValid(text)) throw new SettingError(reason)
    return text
  }
  return { ...setting, parse }
}

/**
 * Redis 7.0's directives that tune parts which this server does not have: its allocator, threads, forks and process
 * handling. They are checked and kept for CONFIG GET, so that files and tools made for Redis work, and have no effect.
 */
export const ignoredSettings: readonly Setting[] = [
  ...on(
    'activerehashing',
    'aof-rewrite-incremental-fsync',
    'aof-use-rdb-preamble',
    'cluster-allow-replica-migration',
    'crash-log-enabled',
    'crash-memcheck-enabled',
    'dynamic-hz',
    'jemalloc-bg-thread',
    'rdb-save-incremental-fsync',
    'repl-diskless-sync',
  ),
  ...off(
    'activedefrag',
    'aof-disable-auto-gc',
    'aof-timestamp-enabled',
    'lazyfree-lazy-eviction',
    'lazyfree-lazy-expire',
    'lazyfree-lazy-server-del',
    'lazyfree-lazy-user-del',
    'lazyfree-lazy-user-flush',
    'no-appendfsync-on-rewrite',
    'rdb-del-sync-files',
    'repl-disable-tcp-nodelay',
    'replica-ignore-disk-write-errors',
  ),
  booleanSetting('replica-lazy-flush', false, { aliases: ['slave-lazy-flush'] }),
  booleanSetting('replica-ignore-maxmemory', true, { aliases: ['slave-ignore-maxmemory'] }),
  ...['always-show-logo', 'daemonize', 'io-threads-do-reads', 'syslog-enabled'].map((name) =>
    booleanSetting(name, false, fixed),
  ),
  ...['disable-thp', 'rdbchecksum', 'set-proc-title'].map((name) => booleanSetting(name, true, fixed)),

  count('active-defrag-cycle-max', 25, 1, 99),
  count('active-defrag-cycle-min', 1, 1, 99),
  count('active-defrag-max-scan-fields', 1000, 1, LONG_MAX),
  count('active-defrag-threshold-lower', 10, 0, 1000),
  count('active-defrag-threshold-upper', 100, 0, 1000),
  count('active-expire-effort', 1, 1, 10),
  count('cluster-migration-barrier', 1),
  count('maxmemory-eviction-tenacity', 10, 0, 100),
  count('repl-diskless-sync-delay', 5),
  count('repl-diskless-sync-max-replicas', 0),
  { ...count('io-threads', 1, 1, 128), ...fixed },
  { ...count('socket-mark-id', 0), ...fixed },
  { ...count('tcp-backlog', 511), ...fixed },
  count('tls-session-cache-size', 20 * 1024),

  memorySetting('active-defrag-ignore-bytes', 100 * 1024 * 1024, { min: 1 }),

  enumSetting('enable-module-command', 'no', ['no', 'yes', 'local'], fixed),
  enumSetting('oom-score-adj', 'no', ['no', 'yes', 'relative', 'absolute']),
  enumSetting('propagation-error-behavior', 'ignore', ['ignore', 'panic', 'panic-on-replicas']),
  enumSetting('repl-diskless-load', 'disabled', ['disabled', 'on-empty-db', 'swapdb']),
  enumSetting('sanitize-dump-payload', 'no', ['no', 'yes', 'clients']),
  enumSetting('supervised', 'no', ['upstart', 'systemd', 'auto', 'no'], fixed),

  ...['aof_rewrite_cpulist', 'bgsave_cpulist', 'bio_cpulist', 'server_cpulist'].map((name) =>
    stringSetting(name, '', fixed),
  ),
  stringSetting('bind-source-addr', ''),
  checked(
    stringSetting('maxmemory-clients', '0'),
    (text) => /^(\d\d?|100)%$/.test(text) || parseMemory(text) !== undefined,
    'argument must be a memory or percent value',
  ),
  stringSetting('proc-title-template', '{title} {listen-addr} {server-mode}'),
  stringSetting('syslog-facility', 'local0', fixed),
  stringSetting('syslog-ident', 'redis', fixed),
  words('ignore-warnings', ''),
  checked(
    checked(
      words('oom-score-adj-values', '0 200 800'),
      (text) => text.split(' ').length === 3,
      'wrong number of arguments',
    ),
    (text) => text.split(' ').every((word) => /^[-+]?\d+$/.test(word) && Math.abs(Number(word)) <= 2000),
    'Invalid oom-score-adj-values, elements must be between -2000 and 2000.',
  ),
  ...hiddenSettings,
]
