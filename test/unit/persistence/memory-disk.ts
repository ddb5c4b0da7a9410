import { basename, dirname, join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { seededRandom } from '../../../src/base/random.js'
import { diskFileSystem } from '../../../src/server/persistence/file-system.js'

class Inode {
  content = Buffer.alloc(0)
  /** What a power cut would leave. */
  durable = Buffer.alloc(0)
  /** Ranges written since the last fsync. As in Linux, a failed fsync forgets them without writing them. */
  dirty = []
}

function put(content, position, bytes) {
  const result = Buffer.concat([content], Math.max(content.length, position + bytes.length))
  bytes.copy(result, position)
  return result
}

export const diskError = (code) => Object.assign(new Error(`${code}: the disk failed`), { code })

/**
 * A file system in memory that knows what is synced. `beforeStep` sees each call that changes the disk, and may
 * throw to fail it or wait to delay it. A write that fails leaves half of its bytes.
 */
export class MemoryDisk {
  steps = []
  beforeStep = () => undefined
  beforeRead = () => undefined
  openFiles = 0
  /** Paths of files and folders as they are now. A folder's inode stays empty. */
  private names = new Map()
  /** Changes to names since their folder was last synced, in order. */
  private unsyncedNames = []
  private durableNames = new Map()
  private locked = new Set()

  constructor(files = {}) {
    for (const [path, content] of Object.entries(files)) {
      const inode = new Inode()
      inode.content = inode.durable = Buffer.from(content, 'latin1')
      for (let folder = dirname(path); folder !== '/'; folder = dirname(folder))
        this.names.set(folder, 'folder')
      this.names.set(path, inode)
    }
    this.durableNames = new Map(this.names)
  }

  /** Every file's content, by path. */
  files() {
    return Object.fromEntries(
      [...this.names].filter(([, inode]) => inode !== 'folder').map(([path, { content }]) => [path, content]),
    )
  }

  /** What a process that is killed now leaves. */
  afterKill() {
    return new MemoryDisk(this.files())
  }

  /** What a power cut leaves: all that was synced and, given a seed, an arbitrary part of the rest. */
  afterPowerCut(seed?) {
    const random = seed === undefined ? { fraction: () => 0 } : seededRandom(seed)
    const names = new Map(this.durableNames)
    for (const { apply } of this.unsyncedNames) if (random.fraction() > 0.5) apply(names)
    const files = {}
    for (const [path, inode] of names) {
      if (inode === 'folder' || names.get(dirname(path)) !== 'folder') continue
      const unsynced = inode.content.subarray(inode.durable.length)
      const kept = unsynced.subarray(0, Math.floor(random.fraction() * (unsynced.length + 1)))
      const zeros = Buffer.alloc(random.fraction() > 0.5 ? unsynced.length - kept.length : 0)
      files[path] = Buffer.concat([inode.durable, kept, zeros])
    }
    return new MemoryDisk(files)
  }

  async open(path, mode) {
    if (mode === 'create') {
      await this.step('create', path)
      if (this.names.get(dirname(path)) !== 'folder') throw diskError('ENOENT')
      const created = new Inode()
      this.changeNames(path, (names) => names.set(path, created))
    }
    const inode = this.names.get(path)
    if (inode === undefined) throw diskError('ENOENT')
    this.openFiles++
    const write = (position, bytes) => {
      inode.content = put(inode.content, position, bytes)
      inode.dirty.push([position, position + bytes.length])
    }
    return {
      read: async (position, length) => {
        await this.beforeRead(path, position)
        return Buffer.from(inode.content.subarray(position, position + length))
      },
      write: async (position, bytes) => {
        write(position, bytes.subarray(0, bytes.length >> 1))
        await this.step('write', path)
        write(position, bytes)
      },
      truncate: async (size) => {
        await this.step('truncate', path)
        inode.content = inode.content.subarray(0, size)
      },
      sync: async () => {
        const dirty = inode.dirty.splice(0)
        await this.step('sync', path)
        for (const [from, to] of dirty)
          inode.durable = put(inode.durable, from, inode.content.subarray(from, to))
        inode.durable = inode.durable.subarray(0, inode.content.length)
      },
      isInPlace: () => this.names.get(path) === inode,
      close: async () => void this.openFiles--,
    }
  }

  async size(path) {
    return this.names.get(path)?.content?.length
  }

  async list(folder) {
    return [...this.names.keys()].filter((path) => dirname(path) === folder).map((path) => basename(path))
  }

  async rename(from, to) {
    await this.step('rename', to)
    const moved = [...this.names].filter(([path]) => path === from || dirname(path) === from)
    this.changeNames(to, (names) => {
      for (const [path, inode] of moved) {
        names.delete(path)
        names.set(path === from ? to : join(to, basename(path)), inode)
      }
    })
  }

  async remove(path) {
    if (!this.names.has(path)) return
    await this.step('remove', path)
    this.changeNames(path, (names) => {
      for (const name of names.keys()) if (name === path || dirname(name) === path) names.delete(name)
    })
  }

  async makeFolder(path) {
    if (this.names.has(path)) return undefined
    await this.step('make folder', path)
    this.changeNames(path, (names) => names.set(path, 'folder'))
    return path
  }

  async syncFolder(path) {
    await this.step('sync folder', path)
    for (const { folder, apply } of this.unsyncedNames) if (folder === path) apply(this.durableNames)
    this.unsyncedNames = this.unsyncedNames.filter(({ folder }) => folder !== path)
  }

  async lock(folder) {
    if (this.locked.has(folder)) return undefined
    this.locked.add(folder)
    return { release: async () => void this.locked.delete(folder) }
  }

  private changeNames(path, apply) {
    apply(this.names)
    this.unsyncedNames.push({ folder: dirname(path), apply })
  }

  private async step(kind, path) {
    // As with a real disk, clients get a turn.
    await new Promise(setImmediate)
    this.steps.push(`${kind} ${basename(path)}`)
    await this.beforeStep({ kind, path, index: this.steps.length - 1 })
  }
}

/** Puts a disk in memory in the place of the real one, until the test ends. */
export function mountMemoryDisk() {
  const disk = new MemoryDisk()
  for (const name of Object.keys(diskFileSystem)) {
    const spy = vi.spyOn(diskFileSystem, name).mockImplementation((...args) => disk[name](...args))
    onTestFinished(() => spy.mockRestore())
  }
  return disk
}

/** Stops the disk at the next step of this kind, until `open` is called. */
export function gate(disk, kind) {
  const gate = {}
  const opened = new Promise((resolve) => (gate.open = resolve))
  gate.reached = new Promise((resolve) => {
    disk.beforeStep = (step) => (step.kind === kind ? (resolve(), opened) : undefined)
  })
  return gate
}
