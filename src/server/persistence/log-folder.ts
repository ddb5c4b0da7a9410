import { basename, dirname, join } from 'node:path'
import { HoldfastError } from '../../base/errors.js'
import type { FileSystem, OpenFile } from './file-system.js'
import { readRest, replaceFile } from './files.js'
import { formatManifest, parseManifest, partsOf, type LogPart, type Manifest } from './manifest.js'

const PART_SUFFIX = /^\.(\d+)\.(base\.rdb|base\.aof|incr\.aof)$/

/**
 * The folder of the append-only log, in Redis 7.0's layout. The manifest alone says which files count, so every
 * change to the log takes effect in one rename.
 *
 * A failed `commit` may have taken effect or not. So no file's name is used twice, and nothing that either manifest
 * may list is removed before a later commit has succeeded.
 */
export class LogFolder {
  /** The last one known to be on disk. */
  manifest: Manifest | undefined
  readonly manifestPath: string
  private readonly draftManifestName: string
  private readonly draftBasePath: string

  constructor(
    private readonly fileSystem: FileSystem,
    readonly path: string,
    private readonly stem: string,
  ) {
    this.manifestPath = join(path, `${stem}.manifest`)
    this.draftManifestName = `temp-${stem}.manifest`
    this.draftBasePath = join(path, `temp-${stem}.base`)
  }

  pathOf(part: LogPart): string {
    return join(this.path, part.name)
  }

  async exists(): Promise<boolean> {
    return (await this.fileSystem.size(this.manifestPath)) !== undefined
  }

  /** Whether the manifest and all that it lists are still there. */
  async isWhole(): Promise<boolean> {
    const names = await this.fileSystem.list(this.path)
    const wanted = [basename(this.manifestPath), ...partsOf(this.manifest!).map(({ name }) => name)]
    return wanted.every((name) => names.includes(name))
  }

  async readManifest(): Promise<Manifest | undefined> {
    if (await this.exists()) {
      this.manifest = parseManifest(this.manifestPath, await readRest(this.fileSystem, this.manifestPath))
      return this.manifest
    }
    // A draft shows that the files belong to a first log that was never finished.
    const names = await this.fileSystem.list(this.path)
    const stray = names.find((name) => this.identify(name))
    if (stray !== undefined && !names.includes(this.draftManifestName)) {
      throw new HoldfastError(
        'MISCONFIGURED',
        `Cannot load ${join(this.path, stray)}: ${this.manifestPath} is missing`,
      )
    }
    return undefined
  }

  /** To be called before files are added. */
  async prepare(): Promise<void> {
    if (this.manifest && (await this.exists())) return
    await this.fileSystem.makeFolder(this.path)
    await this.fileSystem.syncFolder(dirname(this.path))
    await this.addEmptyFile(this.draftManifestName)
  }

  async addIncrement(): Promise<LogPart> {
    const part = await this.nextPart('incr.aof')
    await this.addEmptyFile(part.name)
    return part
  }

  async addBase(fill: (file: OpenFile) => Promise<void>): Promise<LogPart> {
    const part = await this.nextPart('base.rdb')
    try {
      await replaceFile(this.fileSystem, { path: this.pathOf(part), temporary: this.draftBasePath }, fill)
    } catch (error) {
      await this.removeDraftBase()
      throw error
    }
    return part
  }

  removeDraftBase(): Promise<void> {
    return this.fileSystem.remove(this.draftBasePath)
  }

  async commit(manifest: Manifest): Promise<void> {
    const paths = { path: this.manifestPath, temporary: join(this.path, this.draftManifestName) }
    await replaceFile(this.fileSystem, paths, (file) => file.write(0, formatManifest(manifest)))
    this.manifest = manifest
  }

  /** Removes the files that the manifest no longer lists. Only right after a commit. */
  async sweep(replaced: Manifest | undefined): Promise<void> {
    const kept = partsOf(this.manifest!).map((part) => part.name)
    const dropped = replaced ? partsOf(replaced).map((part) => part.name) : []
    for (const name of await this.fileSystem.list(this.path)) {
      const isOurs = this.identify(name) !== undefined || dropped.includes(name)
      if (isOurs && !kept.includes(name)) await this.fileSystem.remove(join(this.path, name))
    }
  }

  /** Moves the whole folder to where no start will load it, and gives that path. */
  async setAside(): Promise<string> {
    const aside = `${this.path}.outdated`
    await this.fileSystem.remove(aside)
    await this.fileSystem.rename(this.path, aside)
    this.manifest = undefined
    await this.fileSystem.syncFolder(dirname(this.path))
    return aside
  }

  private async addEmptyFile(name: string): Promise<void> {
    const file = await this.fileSystem.open(join(this.path, name), 'create')
    await file.close()
    await this.fileSystem.syncFolder(this.path)
  }

  private async nextPart(ending: 'base.rdb' | 'incr.aof'): Promise<LogPart> {
    const listed = ending === 'base.rdb' ? this.manifest?.base : this.manifest?.increments.at(-1)
    let highest = listed?.sequence ?? 0
    for (const name of await this.fileSystem.list(this.path)) {
      const found = this.identify(name)
      if (found?.ending === ending) highest = Math.max(highest, found.sequence)
    }
    return { name: `${this.stem}.${highest + 1}.${ending}`, sequence: highest + 1 }
  }

  private identify(name: string): { sequence: number; ending: string } | undefined {
    const match = name.startsWith(this.stem) ? PART_SUFFIX.exec(name.slice(this.stem.length)) : null
    return match ? { sequence: Number(match[1]), ending: match[2]! } : undefined
  }
}
