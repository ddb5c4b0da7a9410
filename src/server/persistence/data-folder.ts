import { join } from 'node:path'
import { HoldfastError } from '../../base/errors.js'
import type { Settings } from '../../engine/settings/settings.js'
import { toText } from '../config/directive.js'
import { dir } from '../settings.js'
import type { FileSystem } from './file-system.js'
import { makeDurableFolder } from './files.js'
import type { FolderLock } from './folder-lock.js'
import { LogFolder } from './log-folder.js'
import { appendDirName, appendFileName, dbFileName } from './settings.js'

/** Where a server's files are. */
export class DataFolder {
  readonly path: string
  readonly dumpPath: string
  readonly draftDumpPath: string
  readonly unloadedDumpPath: string
  /** Before 7.0 the log was one file. */
  readonly singleLogPath: string
  readonly log: LogFolder
  private lock: FolderLock | undefined

  constructor(
    readonly fileSystem: FileSystem,
    settings: Settings,
  ) {
    const dumpName = toText(settings.get(dbFileName))
    const logName = toText(settings.get(appendFileName))
    this.path = settings.get(dir)
    this.dumpPath = join(this.path, dumpName)
    this.draftDumpPath = join(this.path, `temp-${dumpName}`)
    this.unloadedDumpPath = `${this.dumpPath}.unloaded`
    this.singleLogPath = join(this.path, logName)
    this.log = new LogFolder(fileSystem, join(this.path, toText(settings.get(appendDirName))), logName)
  }

  /** Makes the folder if it is missing, and locks the one that has the name now. */
  async take(): Promise<void> {
    const { fileSystem, path } = this
    await this.release()
    await makeDurableFolder(fileSystem, path)
    this.lock = await fileSystem.lock(path)
    if (this.lock === undefined) {
      throw new HoldfastError(
        'MISCONFIGURED',
        `Another server is using the folder ${path}; give each its own dir`,
      )
    }
  }

  async release(): Promise<void> {
    const { lock } = this
    this.lock = undefined
    await lock?.release()
  }

  /** Once newer data is on disk, so that no start can go back to the log of Redis 6. */
  async setSingleLogAside(): Promise<void> {
    if (this.singleLogPath === this.log.path || !(await this.has(this.singleLogPath))) return
    await this.fileSystem.rename(this.singleLogPath, `${this.singleLogPath}.outdated`)
    await this.fileSystem.syncFolder(this.path)
  }

  async has(path: string): Promise<boolean> {
    return (await this.fileSystem.size(path)) !== undefined
  }
}
