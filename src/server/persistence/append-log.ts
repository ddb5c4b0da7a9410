import type { Clock, Timer } from '../../base/clock.js'
import type { Effect } from '../../engine/effects.js'
import type { ReplyHold } from '../../engine/session/scheduler.js'
import { LogBatch } from './log-batch.js'
import type { LogFile } from './log-file.js'
import type { FsyncPolicy } from './settings.js'

const SYNC_INTERVAL_MS = 1000
const RETRY_INTERVAL_MS = 1000

export interface AppendLogHost {
  clock: Clock
  policy(): FsyncPolicy
  holdReplies(): ReplyHold
  /** A number that grows with every write. */
  mark(): number
  /** Called for each batch that is in the file, before its replies go. */
  onGrowth(bytes: number): void
  /** `syncedMark` has moved. */
  onSync(): void
  /** The file has been deleted or moved. Called in place of `onGrowth`. */
  onLoss(): void
  /** Called with the error when the disk starts to fail, and without one when it works again. */
  onFault(error: Error | undefined): void
}

/**
 * Writes effects to the log in batches. While one batch is on its way to the disk the next one gathers, so a single
 * fsync serves all the clients that wrote meanwhile. Replies are held until their batch is in the file and, under
 * `appendfsync always`, synced.
 */
export class AppendLog {
  /** Set while the disk fails. Nothing is dropped meanwhile: every batch is tried again. */
  fault: Error | undefined
  /** The host's mark as of the last write that is synced. */
  syncedMark = -1
  private writtenMark = -1
  private readonly queue: LogBatch[] = []
  private target: LogFile
  private selectedDb: number | undefined
  private isDraining = false
  private isClosed = false
  private syncTimer: Timer | undefined
  private retryTimer: Timer | undefined

  constructor(
    private file: LogFile,
    private readonly host: AppendLogHost,
  ) {
    this.target = file
  }

  get bufferedBytes(): number {
    return this.queue.reduce((sum, batch) => sum + batch.size, 0)
  }

  get isIdle(): boolean {
    return this.queue.length === 0
  }

  append(effects: readonly Effect[]): void {
    const batch = this.openBatch()
    // During a fault only expiry and a primary still write, and reads must go on.
    if (!this.fault) batch.hold ??= this.host.holdReplies()
    for (const { db, argv } of effects) {
      if (db !== this.selectedDb) batch.add(['SELECT', String((this.selectedDb = db))])
      batch.add(argv)
    }
    if (!this.fault) this.startDraining()
  }

  /** Sends all later effects to `file`. The present file is synced before any of them is written. */
  switchTo(file: LogFile): void {
    this.target = file
    this.selectedDb = undefined
    this.openBatch()
    this.startDraining()
  }

  /** Resolves once all that was appended is synced, whatever the policy. */
  sync(): Promise<void> {
    const synced = this.openBatch().whenSynced()
    this.startDraining()
    return synced
  }

  async close(): Promise<void> {
    this.isClosed = true
    this.syncTimer?.cancel()
    this.retryTimer?.cancel()
    try {
      await this.sync()
    } finally {
      for (const file of new Set([this.file, ...this.queue.map((batch) => batch.file)])) await file.close()
    }
  }

  private openBatch(): LogBatch {
    const last = this.queue.at(-1)
    const batch = last?.file === this.target && !last.isSealed ? last : new LogBatch(this.target)
    if (batch !== last) this.queue.push(batch)
    batch.mark = this.host.mark()
    return batch
  }

  private startDraining(): void {
    if (this.isDraining) return
    this.isDraining = true
    // Once the rest of the client's pipeline has run.
    void Promise.resolve().then(() => this.drain())
  }

  private async drain(): Promise<void> {
    try {
      while (this.queue.length > 0) {
        const isSynced = await this.store(this.queue[0]!)
        const isLost = !this.isClosed && !this.file.isInPlace()
        const batch = this.queue.shift()!
        this.writtenMark = batch.mark
        if (this.fault && isSynced && this.queue.length === 0) this.host.onFault((this.fault = undefined))
        if (isLost) this.host.onLoss()
        else this.host.onGrowth(batch.size)
        if (isSynced) this.noteSync(batch.mark)
        batch.succeed()
      }
    } catch (error) {
      this.fail(error as Error)
    }
    this.isDraining = false
  }

  /** Gives whether it synced. */
  private async store(batch: LogBatch): Promise<boolean> {
    if (batch.file !== this.file) {
      const finished = this.file
      await finished.write()
      await finished.sync()
      this.file = batch.file
      await finished.close()
    }
    batch.seal()
    const policy = this.host.policy()
    const mustSync = policy === 'always' || batch.isAwaited || this.fault !== undefined
    await this.file.write(mustSync)
    if (mustSync) await this.file.sync()
    else if (policy === 'no') await this.file.trustKernel()
    else this.syncTimer ??= this.setTimer(SYNC_INTERVAL_MS, () => this.syncInBackground())
    return mustSync
  }

  private syncInBackground(): void {
    this.syncTimer = undefined
    const { writtenMark } = this
    if (this.fault || this.syncedMark >= writtenMark) return
    this.file.sync().then(
      () => this.noteSync(writtenMark),
      (error: Error) => this.fail(error),
    )
  }

  private noteSync(mark: number): void {
    this.syncedMark = Math.max(this.syncedMark, mark)
    this.host.onSync()
  }

  private fail(error: Error): void {
    if (!this.fault) this.host.onFault((this.fault = error))
    for (const batch of this.queue) batch.fail(error)
    this.retryTimer?.cancel()
    this.retryTimer = this.setTimer(RETRY_INTERVAL_MS, () => {
      if (this.queue.length === 0) this.openBatch()
      this.startDraining()
    })
  }

  private setTimer(delayMs: number, callback: () => void): Timer | undefined {
    return this.isClosed ? undefined : this.host.clock.setTimer(delayMs, callback, { keepAlive: false })
  }
}
