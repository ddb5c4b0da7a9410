import { HoldfastError } from '../../base/errors.js'
import { messageOf } from '../config/directive.js'
import type { ServiceHost, StopOptions } from '../service.js'
import { DataFolder } from './data-folder.js'
import type { FileSystem } from './file-system.js'
import { readRest, replaceFile } from './files.js'
import { Journal } from './journal.js'
import { Loader, type TornTail } from './loader.js'
import { Saver } from './saver.js'
import { appendOnly, saveRules } from './settings.js'

/** A server's data on disk, from taking the folder to giving it up. */
export class Store {
  readonly journal: Journal
  readonly saver: Saver
  /** The load that runs, or else the last one. */
  loader: Loader
  private readonly folder: DataFolder
  private readonly closing = new AbortController()
  private loading: Promise<unknown> | undefined

  constructor(
    private readonly server: ServiceHost,
    fileSystem: FileSystem,
  ) {
    this.folder = new DataFolder(fileSystem, server.settings)
    this.journal = new Journal(server, this.folder)
    this.saver = new Saver(server, this.folder, this.journal)
    this.loader = new Loader(server, this.folder, this.closing.signal)
    server.engine.keyspace.isLoading = true
  }

  /** Clients are answered LOADING meanwhile. It stays true if the start fails. */
  get isLoading(): boolean {
    return this.server.engine.keyspace.isLoading
  }

  async open(): Promise<void> {
    try {
      await (this.loading = this.folder.take().then(() => this.recover()))
    } catch (error) {
      if (error instanceof HoldfastError) throw error
      const message = `Cannot use the folder ${this.folder.path}: ${messageOf(error)}`
      throw new HoldfastError('MISCONFIGURED', message, { cause: error })
    }
    if (this.closing.signal.aborted) return
    this.server.engine.keyspace.isLoading = false
    this.saver.watch()
  }

  /** Replaces the data by the dump's. */
  async reloadDump(): Promise<void> {
    await this.reload(() => this.loader.loadDump())
    this.journal.restart()
  }

  /** Replaces the data by the log's. */
  reloadLog(): Promise<void> {
    return this.reload(async () => {
      await this.journal.sync()
      // No rewrite may take the half-loaded data for its base.
      await this.journal.rewrites.inTurn(async () => {
        const manifest = await this.folder.log.readManifest()
        if (manifest === undefined) throw new Error(`${this.folder.log.manifestPath} is missing`)
        this.server.engine.keyspace.stage().commit()
        await this.loader.loadLog(manifest)
      })
    })
  }

  /** Rejects if a stop would lose acknowledged writes, or if a save that was asked for fails. */
  async prepareStop({ save }: StopOptions): Promise<void> {
    // What is in memory is not yet what is on disk, and must not replace it.
    if (this.isLoading) return
    const { settings } = this.server
    const isLogged = settings.get(appendOnly)
    await this.journal.checkFiles()
    await this.journal.sync().catch((error: unknown) => {
      const areRepliesSynced = this.journal.syncsBeforeReplying && this.journal.isListed
      if (!areRepliesSynced && save !== false) throw error
    })
    if (save ?? settings.get(saveRules)!.length > 0) {
      await this.saver.save().catch((error: unknown) => {
        if (save || !isLogged) throw error
      })
    }
  }

  async close(): Promise<void> {
    this.closing.abort()
    const stopJournal = () =>
      this.journal
        .stop()
        .catch((error) => this.server.log('warning', `Cannot close the log: ${messageOf(error)}`))
    await Promise.allSettled([this.saver.close(), stopJournal(), this.loading])
    // A start that was under way may have opened the log since.
    await stopJournal()
    await this.folder.release()
  }

  private async reload(work: () => Promise<unknown>): Promise<void> {
    const { engine } = this.server
    this.loader = new Loader(this.server, this.folder, this.closing.signal)
    engine.keyspace.isLoading = true
    await (this.loading = work()).finally(() => engine.atomically(() => (engine.keyspace.isLoading = false)))
  }

  /** Changes no file until all has been read. */
  private async recover(): Promise<void> {
    const { folder, journal, server } = this
    const isLogged = server.settings.get(appendOnly)
    const { source, tail } = await this.loadNewest()
    if (source !== undefined) {
      const keys = server.engine.keyspace.databases.reduce((sum, db) => sum + db.size, 0)
      server.log(
        'notice',
        `Loaded ${keys} keys from ${source} in ${this.loader.progress.seconds.toFixed(3)} s`,
      )
    }
    if (source !== folder.dumpPath) await this.saver.spareForeignDump()
    const resumes = isLogged && source === folder.log.manifestPath
    if (tail) {
      if (isLogged && tail.isDoubtful) await this.keepCopy(tail)
      if (resumes) await this.cutOff(tail)
      const what = `${tail.size - tail.offset} bytes at offset ${tail.offset}`
      server.log(
        'warning',
        `${resumes ? 'Cut off' : 'Left out'} an unfinished write at the end of ${tail.path}: ${what}`,
      )
    }
    await folder.fileSystem.remove(folder.draftDumpPath)
    await folder.log.removeDraftBase()
    this.closing.signal.throwIfAborted()
    if (resumes) await journal.resume()
    else if (isLogged) await journal.rewrite()
    if (isLogged && source === folder.singleLogPath) await folder.setSingleLogAside()
  }

  /** The form that the settings ask for comes first, but data in the other form is never taken for no data. */
  private async loadNewest(): Promise<{ source?: string; tail?: TornTail }> {
    const { folder, loader, server } = this
    const hasDump = await folder.has(folder.dumpPath)
    if (server.settings.get(appendOnly) || !hasDump) {
      const manifest = await folder.log.readManifest()
      if (manifest) return { source: folder.log.manifestPath, tail: await loader.loadLog(manifest) }
      if (await folder.fileSystem.size(folder.singleLogPath)) {
        return { source: folder.singleLogPath, tail: await loader.loadSingleLog() }
      }
    } else if (await folder.log.exists()) {
      server.log(
        'warning',
        `appendonly is no, so the log in ${folder.log.path} is not loaded, though it may be newer`,
      )
    }
    if (!hasDump) return {}
    await loader.loadDump()
    return { source: folder.dumpPath }
  }

  private async keepCopy({ path, offset }: TornTail): Promise<void> {
    const { fileSystem } = this.folder
    const copy = `${path}.cut-at-${offset}`
    const bytes = await readRest(fileSystem, path, offset)
    await replaceFile(fileSystem, { path: copy, temporary: `${copy}.tmp` }, (file) => file.write(0, bytes))
    this.server.log(
      'warning',
      `The end of ${path} holds a value with commands in it, or is damaged: kept it as ${copy}`,
    )
  }

  private async cutOff({ path, offset }: TornTail): Promise<void> {
    const file = await this.folder.fileSystem.open(path, 'update')
    try {
      await file.truncate(offset)
      await file.sync()
    } finally {
      await file.close()
    }
  }
}
