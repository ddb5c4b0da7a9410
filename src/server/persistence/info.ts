import type { Settings } from '../../engine/settings/settings.js'
import { appendOnly } from './settings.js'
import type { Store } from './store.js'

const outcome = (error: Error | undefined) => (error ? 'err' : 'ok')

/** The `persistence` section of INFO. */
export function persistenceInfo(store: Store, settings: Settings): Record<string, string | number> {
  const { saver, journal, loader } = store
  const isLogged = settings.get(appendOnly)
  return {
    loading: Number(store.isLoading),
    rdb_changes_since_last_save: saver.unsavedChanges,
    rdb_bgsave_in_progress: Number(saver.isBusy),
    rdb_last_save_time: Math.floor(saver.lastSavedAt / 1000),
    rdb_last_bgsave_status: outcome(saver.job.error),
    rdb_last_bgsave_time_sec: saver.job.lastSeconds,
    rdb_current_bgsave_time_sec: saver.job.currentSeconds,
    rdb_saves: saver.job.runs,
    rdb_last_load_keys_expired: loader.expiredKeys,
    rdb_last_load_keys_loaded: loader.keys,
    aof_enabled: Number(isLogged),
    aof_rewrite_in_progress: Number(journal.rewrites.isRunning),
    aof_rewrite_scheduled: Number(journal.isRetryScheduled),
    aof_last_rewrite_time_sec: journal.rewrites.lastSeconds,
    aof_current_rewrite_time_sec: journal.rewrites.currentSeconds,
    aof_last_bgrewrite_status: outcome(journal.rewrites.error),
    aof_rewrites: journal.rewrites.runs,
    aof_rewrites_consecutive_failures: journal.rewrites.consecutiveFailures,
    aof_last_write_status: outcome(journal.fault),
    ...(isLogged && {
      aof_current_size: journal.size,
      aof_base_size: journal.baseSize,
      aof_buffer_length: journal.bufferedBytes,
    }),
    ...(store.isLoading && loader.progress.info()),
  }
}
