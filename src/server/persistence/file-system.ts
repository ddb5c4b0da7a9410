import { fdatasync, fstatSync, type Stats, statSync, writeSync } from 'node:fs'
import { lstat, mkdir, open, readdir, rename, rm, stat, type FileHandle } from 'node:fs/promises'
import { HoldfastError } from '../../base/errors.js'
import { lockFolder, type FolderLock } from './folder-lock.js'

export interface OpenFile {
  /** Up to `length` bytes from `position`. Empty at the end of the file. */
  read(position: number, length: number): Promise<Buffer>
  /**
   * Writes all of `bytes`. After a failure any part of them may be in the file. `syncFollows` says that the caller
   * will wait for the disk next, so that the write itself need not give the event loop a turn.
   */
  write(position: number, bytes: Buffer, syncFollows?: boolean): Promise<void>
  truncate(size: number): Promise<void>
  /** Makes the content survive a power cut. The name needs `syncFolder`. */
  sync(): Promise<void>
  /** Whether the path that it was opened by still leads to it. */
  isInPlace(): boolean
  close(): Promise<void>
}

/** All that persistence asks of a disk, so that tests can supply one that fails or loses power at any step. */
export interface FileSystem {
  /** `create` makes an empty file, in place of any that has the name. */
  open(path: string, mode: 'read' | 'update' | 'create'): Promise<OpenFile>
  /** `undefined` if there is no such file. Rejects if a folder or a broken link has its name. */
  size(path: string): Promise<number | undefined>
  /** Empty if there is no such folder. */
  list(folder: string): Promise<string[]>
  rename(from: string, to: string): Promise<void>
  /** Removes a file, or a folder with its files, if it is there. */
  remove(path: string): Promise<void>
  /** Makes the folder and those above it, and gives the topmost one that was missing. */
  makeFolder(path: string): Promise<string | undefined>
  /** Makes the names in the folder survive a power cut. */
  syncFolder(path: string): Promise<void>
  /** `undefined` if another server holds the folder. */
  lock(folder: string): Promise<FolderLock | undefined>
}

const OPEN_FLAGS = { read: 'r', update: 'r+', create: 'w' }
const PRIVATE_FILE = 0o600
const PRIVATE_FOLDER = 0o700
// Node takes a write's length as a 32-bit integer.
const LARGEST_WRITE = 2 ** 30
// Copying this much into the kernel's cache takes less time than handing the job to another thread.
const LARGEST_DIRECT_WRITE = 64 * 1024

class DiskFile implements OpenFile {
  private identity: Stats | undefined

  constructor(
    private readonly handle: FileHandle,
    private readonly path: string,
  ) {}

  async read(position: number, length: number): Promise<Buffer> {
    const { buffer, bytesRead } = await this.handle.read(Buffer.allocUnsafe(length), 0, length, position)
    return buffer.subarray(0, bytesRead)
  }

  async write(position: number, bytes: Buffer, syncFollows = false): Promise<void> {
    const isDirect = syncFollows && bytes.length <= LARGEST_DIRECT_WRITE
    let done = isDirect ? writeSync(this.handle.fd, bytes, 0, bytes.length, position) : 0
    while (done < bytes.length) {
      const length = Math.min(bytes.length - done, LARGEST_WRITE)
      done += (await this.handle.write(bytes, done, length, position + done)).bytesWritten
    }
  }

  truncate(size: number): Promise<void> {
    return this.handle.truncate(size)
  }

  sync(): Promise<void> {
    // Quicker than the handle's own method, and called for every batch of the log.
    return new Promise((resolve, reject) =>
      fdatasync(this.handle.fd, (error) => (error ? reject(error) : resolve())),
    )
  }

  isInPlace(): boolean {
    const { dev, ino } = (this.identity ??= fstatSync(this.handle.fd))
    const found = statSync(this.path, { throwIfNoEntry: false })
    return found?.ino === ino && found.dev === dev
  }

  close(): Promise<void> {
    return this.handle.close()
  }
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error
}

async function sizeOfFile(path: string): Promise<number | undefined> {
  const found = await stat(path).catch(ignoreMissing)
  // A link into a volume that is not mounted must not pass for an empty database.
  const isBrokenLink = found === undefined && (await lstat(path).catch(ignoreMissing))?.isSymbolicLink()
  if (!isBrokenLink && !found?.isDirectory()) return found?.size
  const what = isBrokenLink ? 'a link to a file that is missing' : 'a folder, not a file'
  throw new HoldfastError('MISCONFIGURED', `Cannot load ${path}: it is ${what}`)
}

export const diskFileSystem: FileSystem = {
  open: async (path, mode) => new DiskFile(await open(path, OPEN_FLAGS[mode], PRIVATE_FILE), path),
  size: sizeOfFile,
  list: async (folder) => (await readdir(folder).catch(ignoreMissing)) ?? [],
  rename,
  remove: (path) => rm(path, { recursive: true, force: true }),
  makeFolder: (path) => mkdir(path, { recursive: true, mode: PRIVATE_FOLDER }),
  async syncFolder(path) {
    // Windows has no call for it.
    if (process.platform === 'win32') return
    const folder = await open(path, 'r')
    await folder.sync().finally(() => folder.close())
  },
  lock: lockFolder,
}
