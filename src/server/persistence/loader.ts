import { HoldfastError } from '../../base/errors.js'
import { MAGIC, RdbError, RdbTooLarge } from '../../engine/rdb/format.js'
import { SnapshotLoader, type LoadOptions } from '../../engine/rdb/snapshot-loader.js'
import type { ServiceHost } from '../service.js'
import type { DataFolder } from './data-folder.js'
import { readChunks, TOO_LARGE, unreadable } from './files.js'
import { LoadProgress } from './load-progress.js'
import { partsOf, type Manifest } from './manifest.js'
import { Replay } from './replay.js'
import { loadTruncated } from './settings.js'

/** What a crash left of its last write. */
export interface TornTail {
  path: string
  offset: number
  size: number
  /** It ends in whole commands: those in a value, or else acknowledged ones behind a damaged length. */
  isDoubtful: boolean
}

/** One load of a dump or a log into the engine. It only reads the files. */
export class Loader {
  readonly progress: LoadProgress
  keys = 0
  expiredKeys = 0

  constructor(
    private readonly server: ServiceHost,
    private readonly folder: DataFolder,
    private readonly signal: AbortSignal,
  ) {
    this.progress = new LoadProgress(server)
  }

  async loadDump(): Promise<void> {
    const { fileSystem, dumpPath } = this.folder
    this.progress.totalBytes = (await fileSystem.size(dumpPath)) ?? 0
    await this.loadSnapshot(dumpPath, { skipExpiredAt: this.server.clock.now() })
  }

  async loadSingleLog(): Promise<TornTail | undefined> {
    const { fileSystem, singleLogPath } = this.folder
    this.progress.totalBytes = (await fileSystem.size(singleLogPath)) ?? 0
    return this.checkTail(await this.loadLogFile(singleLogPath, this.progress.totalBytes), true)
  }

  async loadLog(manifest: Manifest): Promise<TornTail | undefined> {
    const { fileSystem, log: logFolder } = this.folder
    const files = []
    for (const part of partsOf(manifest)) {
      const path = logFolder.pathOf(part)
      const size = await fileSystem.size(path)
      if (size === undefined) {
        throw new HoldfastError(
          'MISCONFIGURED',
          `Cannot load ${path}: it is missing, and ${logFolder.manifestPath} lists it`,
        )
      }
      if (size === 0 && part.name.endsWith('.rdb')) throw unreadable(path, 0, 'the file ends too soon')
      files.push({ path, size, isAppendedTo: part !== manifest.base || manifest.increments.length === 0 })
      this.progress.totalBytes += size
    }
    // A rewrite lists the next file shortly before writes move there, so the last write may precede empty files.
    const lastWritten = files.findLast((file) => file.size > 0)
    let tail: TornTail | undefined
    for (const file of files) {
      tail ??= this.checkTail(
        await this.loadLogFile(file.path, file.size),
        file === lastWritten && file.isAppendedTo,
      )
    }
    return tail
  }

  /** A file of the log holds a snapshot, commands, or the one and then the other. */
  private async loadLogFile(path: string, size: number): Promise<TornTail | undefined> {
    const { fileSystem } = this.folder
    const isFirst = this.progress.loadedBytes === 0
    const from = isFirst && (await this.startsWithSnapshot(path)) ? await this.loadSnapshot(path) : 0
    const replay = new Replay(this.server.engine, fileSystem, path, from)
    const offset = await replay.run((bytes) => this.advance(bytes))
    return offset < size ? { path, offset, size, isDoubtful: replay.isTailDoubtful } : undefined
  }

  private checkTail(tail: TornTail | undefined, mayBeTorn: boolean): TornTail | undefined {
    if (!tail || (mayBeTorn && this.server.settings.get(loadTruncated))) return tail
    const why = mayBeTorn ? 'aof-load-truncated is no' : 'the log goes on in another file'
    throw unreadable(tail.path, tail.offset, `the file ends within a command or a transaction, and ${why}`)
  }

  private async startsWithSnapshot(path: string): Promise<boolean> {
    for await (const chunk of readChunks(this.folder.fileSystem, path)) {
      return [MAGIC, 'VALKEY'].some((magic) => chunk.toString('latin1', 0, magic.length) === magic)
    }
    return false
  }

  /** Gives the snapshot's size. */
  private async loadSnapshot(path: string, options?: LoadOptions): Promise<number> {
    const snapshot = new SnapshotLoader(this.server.engine, options)
    try {
      for await (const chunk of readChunks(this.folder.fileSystem, path)) {
        const before = snapshot.offset
        snapshot.push(chunk)
        this.advance(snapshot.offset - before)
        if (snapshot.done) break
      }
      snapshot.commit()
    } catch (error) {
      if (!(error instanceof RdbError)) throw error
      throw unreadable(path, error.offset, error instanceof RdbTooLarge ? TOO_LARGE : error.message)
    }
    this.keys = snapshot.keys
    this.expiredKeys = snapshot.expiredKeys
    return snapshot.offset
  }

  private advance(bytes: number): void {
    this.signal.throwIfAborted()
    this.progress.advance(bytes)
  }
}
