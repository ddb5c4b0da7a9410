import type { OpenFile } from './file-system.js'

/**
 * The file that writes are appended to. Bytes are kept until they are synced: once a write or an fsync has failed,
 * the kernel may have dropped any of them and yet report the next fsync as a success. They are then written again, to
 * the same place, so that a retry can neither leave a gap nor log a command twice.
 */
export class LogFile {
  private unsynced: Buffer[] = []
  /** How many of `unsynced` are in the file, and where they end. */
  private written = 0
  private writtenSize: number
  private failure: Error | undefined
  private lastSync: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly file: OpenFile,
    private syncedSize: number,
  ) {
    this.writtenSize = syncedSize
  }

  isInPlace(): boolean {
    return this.file.isInPlace()
  }

  add(bytes: Buffer): void {
    this.unsynced.push(bytes)
  }

  /** Writes what was added. One call at a time. */
  async write(syncFollows = false): Promise<void> {
    if (this.failure) {
      await this.lastSync
      this.failure = undefined
      this.written = 0
      this.writtenSize = this.syncedSize
    }
    while (this.written < this.unsynced.length) {
      const bytes = this.unsynced[this.written]!
      await this.noteFailure(this.file.write(this.writtenSize, bytes, syncFollows))
      this.written++
      this.writtenSize += bytes.length
    }
  }

  /** Syncs what was written. May overlap a `write`. */
  sync(): Promise<void> {
    // In turn, because the kernel reports a failure to only one of two calls that overlap.
    const sync = this.lastSync.then(async () => {
      if (this.failure) throw this.failure
      const { written, writtenSize } = this
      await this.noteFailure(this.file.sync())
      this.forget(written, writtenSize)
    })
    this.lastSync = sync.catch(() => undefined)
    return sync
  }

  /** Leaves what was written to the kernel. Not to overlap a `write` or a later `sync`. */
  async trustKernel(): Promise<void> {
    await this.lastSync
    if (!this.failure) this.forget(this.written, this.writtenSize)
  }

  async close(): Promise<void> {
    await this.lastSync
    await this.file.close()
  }

  private forget(count: number, size: number): void {
    this.unsynced.splice(0, count)
    this.written -= count
    this.syncedSize = size
  }

  private async noteFailure(operation: Promise<void>): Promise<void> {
    try {
      await operation
    } catch (error) {
      this.failure = error as Error
      throw error
    }
  }
}
