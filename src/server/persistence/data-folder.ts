import { join } from 'node:path'
import type { Settings } from '../../engine/settings/settings.js'
import { toText } from '../config/directive.js'
import { dir } from '../settings.js'
import type { FileSystem } from './file-system.js'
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
