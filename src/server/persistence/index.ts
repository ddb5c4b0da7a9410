import { HoldfastError } from '../../base/errors.js'
import { Flag } from '../../engine/dispatch/command.js'
import { rdbCompression } from '../../engine/rdb/settings.js'
import { ReplyError } from '../../engine/resp/reply.js'
import { type Setting, SettingError } from '../../engine/settings/setting.js'
import type { Settings } from '../../engine/settings/settings.js'
import { toBytes } from '../config/directive.js'
import type { RunningService, ServiceHost, Service } from '../service.js'
import { dir } from '../settings.js'
import { addCommands, NO_FOLDER } from './commands.js'
import { diskFileSystem, type FileSystem } from './file-system.js'
import { persistenceInfo } from './info.js'
import {
  appendFsync,
  appendOnly,
  DEFAULT_SAVE_RULES,
  persistenceSettings,
  saveRules,
  stopWritesOnSaveError,
} from './settings.js'
import { Store } from './store.js'
import type { SyncWatch } from './sync-watch.js'

const MAY_WRITE = Flag.write | Flag.may_replicate

export interface Persistence extends RunningService {
  /** To be called in the tick in which all data was replaced without effects, as by a full sync. */
  datasetReplaced(): void
  /** What an acknowledgement of all writes so far must wait for, if anything. Rejects while the disk fails. */
  pendingSync(): Promise<void> | undefined
  /** Follows all writes so far to their fsync, whenever the policy has it. `undefined` while the log is off. */
  watchSync(): SyncWatch | undefined
}

export function persistenceOn(fileSystem: FileSystem): Service<Persistence> {
  return {
    settings: [...persistenceSettings, rdbCompression],
    start: (server) =>
      server.settings.get(dir) === '' ? startWithoutFiles(server) : start(server, fileSystem),
  }
}

/** RDB snapshots and the append-only log in the folder `dir`. With no `dir` it touches no file and sets no timer. */
export const persistence = persistenceOn(diskFileSystem)

function start(server: ServiceHost, fileSystem: FileSystem): Persistence {
  const { engine, settings } = server
  settings.set(appendOnly, settings.get(appendOnly) ?? true)
  settings.set(saveRules, settings.get(saveRules) ?? DEFAULT_SAVE_RULES)

  const store = new Store(server, fileSystem)
  // Whether the running request may write. A CONFIG SET finds it true only inside a transaction that has writes.
  let isWriting = false
  settings.vet([appendOnly], () => {
    if (store.isLoading) throw new SettingError('the data is still being loaded')
  })
  settings.onChange(appendOnly, () => store.journal.restart())
  settings.onChange(appendFsync, () => store.journal.followPolicy())
  for (const setting of [appendOnly, appendFsync] as Setting[]) {
    settings.onChange(setting, () => isWriting && store.journal.holdRepliesUntilListed())
  }
  addCommands(engine, store)
  engine.info.add('persistence', () => persistenceInfo(store, settings))
  engine.stats.onReset(() => (store.saver.job.runs = store.journal.rewrites.runs = 0))
  engine.admission.add('state', ({ flags, origin }) => {
    if (origin !== 'script') isWriting = (flags & MAY_WRITE) !== 0
    return flags & Flag.write ? diskError(store, settings) : undefined
  })

  return {
    datasetReplaced() {
      // So that the save rules apply.
      engine.keyspace.changes++
      store.journal.restart()
    },
    pendingSync: () => store.journal.pendingSync(),
    watchSync: () => (store.journal.isWanted ? store.journal.syncs.watch() : undefined),
    load: () => store.open(),
    prepareStop: (options) => store.prepareStop(options),
    close: () => store.close(),
  }
}

function diskError({ journal, saver }: Store, settings: Settings): ReplyError | undefined {
  const { fault } = journal
  if (fault) return new ReplyError(`MISCONF Errors writing to the AOF file: ${toBytes(fault.message)}`)
  const { error } = saver.job
  if (!error || !settings.get(stopWritesOnSaveError) || settings.get(saveRules)!.length === 0)
    return undefined
  return new ReplyError(
    'MISCONF Redis is configured to save RDB snapshots, and the last save failed, so writes are refused ' +
      `(stop-writes-on-bgsave-error): ${toBytes(error.message)}`,
  )
}

function startWithoutFiles({ engine, settings }: ServiceHost): Persistence {
  if (settings.get(appendOnly) || settings.get(saveRules)?.length) {
    throw new HoldfastError('BAD_ARGUMENT', 'appendonly and save need a dir to write to')
  }
  settings.set(appendOnly, false)
  settings.set(saveRules, [])
  settings.vet([appendOnly, saveRules], () => {
    if (settings.get(appendOnly) || settings.get(saveRules)?.length) throw new SettingError(NO_FOLDER)
  })
  addCommands(engine, undefined)
  return { datasetReplaced: () => undefined, pendingSync: () => undefined, watchSync: () => undefined }
}
