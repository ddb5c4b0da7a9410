import type { Timer } from '../../base/clock.js'
import { SnapshotEncoder } from '../../engine/rdb/snapshot-encoder.js'
import { messageOf } from '../config/directive.js'
import type { ServiceHost } from '../service.js'
import type { DataFolder } from './data-folder.js'
import { readChunks, replaceFile } from './files.js'
import { Job, wasCancelled } from './job.js'
import type { Journal } from './journal.js'
import { saveRules } from './settings.js'
import { writeSnapshot } from './snapshot-file.js'

const CHECK_INTERVAL_MS = 1000
const RETRY_INTERVAL_MS = 5000
/** A field in the header of our dumps, which Redis skips. */
const OUR_MARK = 'holdfast-dump'
const LONGEST_HEADER = 128

/** Writes the RDB file, when asked to and by the `save` rules. */
export class Saver {
  readonly job: Job
  lastSavedAt: number
  private changesAtLastSave = 0
  private isWatching = false
  private isScheduled = false
  private mustSpareDump = false
  private timer: Timer | undefined

  constructor(
    private readonly server: ServiceHost,
    private readonly folder: DataFolder,
    private readonly journal: Journal,
  ) {
    this.job = new Job(server.clock)
    this.lastSavedAt = server.clock.now()
    server.settings.onChange(saveRules, () => this.scheduleCheck())
  }

  get unsavedChanges(): number {
    return this.server.engine.keyspace.changes - this.changesAtLastSave
  }

  get isBusy(): boolean {
    return this.isScheduled || this.job.isRunning
  }

  /** Starts to follow the rules, with the data as loaded counting as saved. */
  watch(): void {
    this.changesAtLastSave = this.server.engine.keyspace.changes
    this.isWatching = true
    this.scheduleCheck()
  }

  /**
   * To be called when the log was loaded. Only a dump of our own is sure to hold nothing that the log lacks: another
   * may have been copied in, or written by a Redis that ran here with its log off. No save may destroy that.
   */
  async spareForeignDump(): Promise<void> {
    const { dumpPath, unloadedDumpPath, log } = this.folder
    if (!(await this.folder.has(dumpPath)) || (await this.isDumpOurs().catch(() => false))) return
    this.mustSpareDump = true
    this.server.log(
      'warning',
      `${dumpPath} was not written by Holdfast, and the log was loaded in its place. The next save renames it to ` +
        `${unloadedDumpPath}. To start from it, stop with SHUTDOWN NOSAVE and move ${log.path} away`,
    )
  }

  /** Saves the data as it is now. Takes the place of a save that is running. */
  async save(): Promise<void> {
    const { engine, clock, log } = this.server
    const { fileSystem, dumpPath, draftDumpPath } = this.folder
    const snapshot = new SnapshotEncoder(engine, { aux: { [OUR_MARK]: '1' } })
    engine.memory.retainers.add(snapshot)
    const { changes } = engine.keyspace
    const setLogAside = this.journal.markOutdated()
    try {
      await this.job.run(async (signal) => {
        if (this.mustSpareDump) await this.moveDumpAside()
        try {
          const paths = { path: dumpPath, temporary: draftDumpPath }
          await replaceFile(fileSystem, paths, (file) => writeSnapshot(snapshot, file, signal))
        } catch (error) {
          await fileSystem.remove(draftDumpPath)
          throw error
        }
        await setLogAside()
        this.changesAtLastSave = changes
        this.lastSavedAt = clock.now()
        log('notice', 'DB saved on disk')
      })
    } catch (error) {
      if (!wasCancelled(error)) log('warning', `Cannot save ${dumpPath}: ${messageOf(error)}`)
      throw error
    } finally {
      snapshot.cancel()
      this.scheduleCheck()
    }
  }

  /** A failure shows in the server's log, in INFO and in the refusal of writes. */
  saveInBackground(): void {
    this.save().catch(() => undefined)
  }

  saveAfterThisCommand(): void {
    this.isScheduled = true
    void Promise.resolve().then(() => {
      this.isScheduled = false
      if (this.isWatching) this.saveInBackground()
    })
  }

  close(): Promise<void> {
    this.isWatching = false
    this.timer?.cancel()
    this.job.cancel()
    return this.job.inTurn(() => undefined)
  }

  private async isDumpOurs(): Promise<boolean> {
    for await (const start of readChunks(this.folder.fileSystem, this.folder.dumpPath)) {
      return start.subarray(0, LONGEST_HEADER).includes(OUR_MARK)
    }
    return false
  }

  private async moveDumpAside(): Promise<void> {
    const { fileSystem, path, dumpPath, unloadedDumpPath } = this.folder
    if (await this.folder.has(dumpPath)) await fileSystem.rename(dumpPath, unloadedDumpPath)
    await fileSystem.syncFolder(path)
    this.mustSpareDump = false
  }

  private scheduleCheck(): void {
    const { clock, settings } = this.server
    const rules = settings.get(saveRules) ?? []
    this.timer?.cancel()
    if (!this.isWatching || rules.length === 0) return
    const untilFirstRule =
      Math.min(...rules.map((rule) => rule.seconds)) * 1000 - (clock.now() - this.lastSavedAt)
    const delayMs = this.job.error ? RETRY_INTERVAL_MS : Math.max(untilFirstRule, CHECK_INTERVAL_MS)
    this.timer = clock.setTimer(delayMs, () => this.check(), { keepAlive: false })
  }

  private check(): void {
    const { clock, engine, settings } = this.server
    const seconds = (clock.now() - this.lastSavedAt) / 1000
    const rules = settings.get(saveRules) ?? []
    const isDue = rules.some((rule) => seconds >= rule.seconds && this.unsavedChanges >= rule.changes)
    const isFree = !this.isBusy && !engine.keyspace.isLoading
    if (isFree && (isDue || this.job.error)) this.saveInBackground()
    else this.scheduleCheck()
  }
}
