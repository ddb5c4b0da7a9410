import type { Timer } from '../../base/clock.js'
import { Target } from '../../engine/effects.js'
import { SnapshotEncoder } from '../../engine/rdb/snapshot-encoder.js'
import type { ReplyHold } from '../../engine/session/scheduler.js'
import { messageOf } from '../config/directive.js'
import type { ServiceHost } from '../service.js'
import { AppendLog } from './append-log.js'
import type { DataFolder } from './data-folder.js'
import { Job, wasCancelled } from './job.js'
import { LogFile } from './log-file.js'
import { partsOf, type LogPart } from './manifest.js'
import { appendFsync, appendOnly, rewriteMinSize, rewritePercentage } from './settings.js'
import { writeSnapshot } from './snapshot-file.js'
import { SyncWatches } from './sync-watch.js'

const FIRST_RETRY_MS = 1000
const LONGEST_RETRY_MS = 600_000
const CHECK_INTERVAL_MS = 1000

/** The append-only log over its life: switched on and off, fed with the engine's effects, and rewritten. */
export class Journal {
  readonly rewrites: Job
  readonly syncs = new SyncWatches(() => (this.isListed ? this.log!.syncedMark : -1))
  /** The bytes in all of the log's files, now and after the last rewrite. */
  size = 0
  baseSize = 0
  private log: AppendLog | undefined
  private unsubscribe: (() => void) | undefined
  /** Whether a start would load the file that is being appended to. A new log is not until its base is whole. */
  isListed = false
  private isBehind = false
  private lastRewrite: Promise<void> | undefined
  private retryTimer: Timer | undefined
  private checkTimer: Timer | undefined
  /** From the moment that files are found missing until a new log is listed. */
  private isLost = false

  constructor(
    private readonly server: ServiceHost,
    private readonly folder: DataFolder,
  ) {
    this.rewrites = new Job(server.clock)
  }

  /** Why a write could not be made safe now. */
  get fault(): Error | undefined {
    return this.log?.fault ?? (this.isWanted && !this.isListed ? this.rewrites.error : undefined)
  }

  get bufferedBytes(): number {
    return this.log?.bufferedBytes ?? 0
  }

  get isRetryScheduled(): boolean {
    return this.retryTimer !== undefined
  }

  get syncsBeforeReplying(): boolean {
    return this.isWanted && this.server.settings.get(appendFsync) === 'always'
  }

  get isWanted(): boolean {
    return this.server.settings.get(appendOnly) === true
  }

  /** Goes on with the log that was just loaded. */
  async resume(): Promise<void> {
    const { fileSystem, log: logFolder } = this.folder
    const manifest = logFolder.manifest!
    if (manifest.increments.length === 0) {
      await logFolder.commit({ ...manifest, increments: [await logFolder.addIncrement()] })
    }
    const path = logFolder.pathOf(logFolder.manifest!.increments.at(-1)!)
    await this.measure()
    const size = (await fileSystem.size(path))!
    this.appendTo(new LogFile(await fileSystem.open(path, 'update'), size))
    this.isListed = true
    // What was loaded may have been in the kernel's cache only, left there by a process that was killed.
    await this.log!.sync()
    this.watchFiles()
  }

  /** Drops the present log, and builds a new one from the data if the settings ask for one. */
  restart(): void {
    this.stop().catch((error) => this.server.log('warning', `Cannot close the log: ${messageOf(error)}`))
    // The present data counts as one more write, which only the new log can sync.
    this.syncs.mark++
    if (!this.isWanted) return this.syncs.settle(Infinity)
    this.rewriteInBackground()
    if (this.syncsBeforeReplying || this.isLost) this.holdWritesUntilListed()
  }

  /** To be called when `appendfsync` has changed, since the new policy covers the earlier writes too. */
  followPolicy(): void {
    // A failure shows as the log's fault.
    if (this.isListed && this.server.settings.get(appendFsync) !== 'no')
      this.log!.sync().catch(() => undefined)
    else if (this.syncsBeforeReplying) this.holdWritesUntilListed()
  }

  /** For writes that are running already, and so cannot be held: their replies wait in their place. */
  holdRepliesUntilListed(): void {
    if (this.syncsBeforeReplying && !this.isListed) this.releaseWhenListed(this.server.engine.holdReplies())
  }

  /** What a reply given now would wait for, if anything. Rejects while the disk fails. */
  pendingSync(): Promise<void> | undefined {
    if (!this.syncsBeforeReplying) return undefined
    if (this.fault) return Promise.reject(this.fault)
    return this.isListed && this.log!.isIdle ? undefined : this.sync()
  }

  /** Resolves once a start would find every write so far. */
  async sync(): Promise<void> {
    if (this.isWanted && !this.isListed) {
      if (!this.rewrites.isRunning) this.rewriteInBackground()
      await this.rewrites.result
    }
    await this.log?.sync()
    // That very sync may have found the files gone.
    if (this.isLost) await this.whenListed()
  }

  /** Writes the log anew if any of its files has gone. */
  async checkFiles(): Promise<void> {
    const { lastRewrite } = this
    if (!this.isListed || this.rewrites.isRunning) return
    // A folder that cannot be read is a fault of the disk, which the next write meets.
    const isWhole = await this.folder.log.isWhole().catch(() => true)
    if (!isWhole && lastRewrite === this.lastRewrite) this.rebuild()
  }

  stop(): Promise<void> {
    this.checkTimer?.cancel()
    this.rewrites.cancel()
    this.retryTimer?.cancel()
    this.unsubscribe?.()
    const { log } = this
    this.log = this.unsubscribe = this.retryTimer = undefined
    this.isListed = false
    return this.rewrites.inTurn(() => log?.close())
  }

  rewrite(): Promise<void> {
    this.retryTimer?.cancel()
    this.retryTimer = undefined
    return (this.lastRewrite = this.rewrites.run((signal) => this.replaceFiles(signal)))
  }

  rewriteInBackground(): void {
    const { log, clock } = this.server
    this.rewrite().then(
      () => log('notice', 'Background AOF rewrite finished successfully'),
      (error) => {
        if (wasCancelled(error)) return
        log('warning', `Cannot rewrite the log in ${this.folder.log.path}: ${messageOf(error)}`)
        if (!this.isWanted) return
        // Each attempt adds a file to the log, so attempts get rarer.
        const delayMs = Math.min(
          FIRST_RETRY_MS * 2 ** (this.rewrites.consecutiveFailures - 1),
          LONGEST_RETRY_MS,
        )
        this.retryTimer = clock.setTimer(delayMs, () => this.rewriteInBackground(), { keepAlive: false })
      },
    )
  }

  /**
   * A start prefers the log to the dump. So a log that is switched off must go once a newer dump exists, or the
   * next start with default settings would go back in time. Call this as a save begins, and the result as it ends.
   */
  markOutdated(): () => Promise<void> {
    const isOff = !this.isWanted && !this.rewrites.isRunning
    const { lastRewrite } = this
    return async () => {
      if (!isOff || lastRewrite !== this.lastRewrite) return
      await this.rewrites.inTurn(async () => {
        await this.folder.setSingleLogAside()
        if (!(await this.folder.log.exists())) return
        const path = await this.folder.log.setAside()
        this.server.log('notice', `The log is switched off and older than the dump: moved it to ${path}`)
      })
    }
  }

  private async replaceFiles(signal: AbortSignal): Promise<void> {
    const logFolder = this.folder.log
    // The whole of `dir` may have gone, and its lock with it.
    if (this.isLost) await this.folder.take()
    await logFolder.prepare()
    const increment = this.isWanted ? await this.openIncrement(signal) : undefined
    if (signal.aborted) await increment?.file.close()
    signal.throwIfAborted()

    // In one tick, so that each write is either in the new base or in the new increment.
    if (increment) this.appendTo(increment.file)
    const snapshot = new SnapshotEncoder(this.server.engine, { aux: { 'aof-base': '1' } })
    this.server.engine.memory.retainers.add(snapshot)
    const base = await logFolder
      .addBase((file) => writeSnapshot(snapshot, file, signal))
      .finally(() => snapshot.cancel())

    await this.log?.sync()
    signal.throwIfAborted()
    const replaced = logFolder.manifest
    await logFolder.commit({ base, increments: increment ? [increment.part] : [] })
    signal.throwIfAborted()
    this.isListed = increment !== undefined
    this.isLost = false
    this.syncs.settle()
    this.watchFiles()
    await logFolder.sweep(replaced)
    await this.measure()
  }

  private async openIncrement(signal: AbortSignal): Promise<{ part: LogPart; file: LogFile }> {
    const { fileSystem, log: logFolder } = this.folder
    const part = await logFolder.addIncrement()
    if (this.isListed && !signal.aborted) {
      const manifest = logFolder.manifest!
      await logFolder.commit({ ...manifest, increments: [...manifest.increments, part] })
      // Clients will wait while the switch syncs the old file, so little should be left to sync.
      await this.log?.sync()
    }
    return { part, file: new LogFile(await fileSystem.open(logFolder.pathOf(part), 'update'), 0) }
  }

  private appendTo(file: LogFile): void {
    if (this.log) return this.log.switchTo(file)
    const { engine, clock, settings } = this.server
    const log = new AppendLog(file, {
      clock,
      policy: () => settings.get(appendFsync),
      holdReplies: () => this.holdReplies(),
      mark: () => this.syncs.mark,
      onSync: () => this.syncs.settle(),
      onLoss: () => this.rebuild(),
      onGrowth: (bytes) => this.noteGrowth(bytes),
      onFault: (error) =>
        error
          ? this.server.log('warning', `Cannot write to the log, so writes are refused: ${error.message}`)
          : this.server.log('notice', 'The log can be written again, and writes are accepted'),
    })
    this.log = log
    this.unsubscribe = engine.effects.subscribe(Target.log, (effects) => {
      this.syncs.mark++
      log.append(effects)
      if (!this.isBehind && log.bufferedBytes > engine.memory.leastBudget) this.holdWritesFor(log)
    })
  }

  /** Clients that write faster than the disk wait for it, so that their writes do not pile up in memory. */
  private holdWritesFor(log: AppendLog): void {
    const { engine } = this.server
    const release = engine.pause.holdDataChanges()
    const resume = () => {
      this.isBehind = false
      engine.atomically(release)
    }
    this.isBehind = true
    log.sync().then(resume, resume)
  }

  /** Looks each second for what a write would not notice: a missing base or manifest, or any loss while idle. */
  private watchFiles(): void {
    this.checkTimer?.cancel()
    if (!this.isListed) return
    const check = () => {
      this.watchFiles()
      void this.checkFiles()
    }
    this.checkTimer = this.server.clock.setTimer(CHECK_INTERVAL_MS, check, { keepAlive: false })
  }

  private rebuild(): void {
    if (!this.isListed) return
    this.server.log('warning', `Files of the log in ${this.folder.log.path} have gone: writing it anew`)
    this.isLost = true
    this.restart()
  }

  /** A write that went to files which have gone is safe only once the new log has it. */
  private holdReplies(): ReplyHold {
    const hold = this.server.engine.holdReplies()
    return {
      release: () => (this.isLost ? this.releaseWhenListed(hold) : hold.release()),
      abort: () => hold.abort(),
    }
  }

  private releaseWhenListed(hold: ReplyHold): void {
    this.whenListed().then(
      () => hold.release(),
      () => hold.abort(),
    )
  }

  /** No write can be made safe before a new log is listed. Should that fail, the writers are told MISCONF. */
  private holdWritesUntilListed(): void {
    const { engine } = this.server
    const release = engine.pause.holdDataChanges()
    void this.rewrites.inTurn(() => engine.atomically(release))
  }

  /** Resolves as well if the log is switched off meanwhile. */
  private async whenListed(): Promise<void> {
    while (!this.isListed && this.rewrites.isRunning) {
      await this.rewrites.result!.catch((error: unknown) => {
        if (!wasCancelled(error)) throw error
      })
    }
    if (this.isWanted && !this.isListed) throw this.rewrites.error ?? new Error('the log was closed')
  }

  private noteGrowth(bytes: number): void {
    this.size += bytes
    const { settings } = this.server
    const percentage = settings.get(rewritePercentage)
    const limit = Math.max(settings.get(rewriteMinSize), this.baseSize * (1 + percentage / 100))
    const isIdle = this.isListed && !this.rewrites.isRunning && !this.retryTimer
    if (bytes > 0 && percentage > 0 && this.size > limit && isIdle) this.rewriteInBackground()
  }

  private async measure(): Promise<void> {
    const { fileSystem, log: logFolder } = this.folder
    const manifest = logFolder.manifest!
    const sizes = await Promise.all(partsOf(manifest).map((part) => fileSystem.size(logFolder.pathOf(part))))
    this.size = sizes.reduce<number>((sum, size) => sum + (size ?? 0), 0)
    this.baseSize = manifest.base ? (sizes[0] ?? 0) : 0
  }
}
