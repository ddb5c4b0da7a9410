// The kernel holds the lock, so it lasts while the process lives, even frozen, and ends the moment it dies. A process
// id in a file could do neither: ids are reused, and in containers every server is process 1. It also leaves nothing in
// the folder to go stale or to be copied.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { constants } from 'node:fs'
import { open, stat } from 'node:fs/promises'
import { createServer } from 'node:net'

export interface FolderLock {
  release(): Promise<void>
}

/** Makes `open` take an flock on macOS and the BSDs. Node passes it on, but has no name for it. */
const O_EXLOCK = 0x20

/** `undefined` if another server holds the folder. */
export function lockFolder(folder: string): Promise<FolderLock | undefined> {
  if (process.platform === 'linux') return lockOnLinux(folder)
  return process.platform === 'win32' ? lockByName('\\\\.\\pipe\\', folder) : lockByOpening(folder)
}

async function lockOnLinux(folder: string): Promise<FolderLock | undefined> {
  const handle = await open(folder, 'r')
  let name: FolderLock | undefined
  const release = async () => {
    await handle.close()
    await name?.release()
  }
  let isLocked = false
  try {
    name = await lockByName('\0', folder)
    isLocked = name !== undefined && !(await isFlockedByAnother(handle.fd))
    return isLocked ? { release } : undefined
  } finally {
    if (!isLocked) await release()
  }
}

/**
 * An abstract socket is not seen from another container, and an flock is. Node has no call for one, but it belongs to
 * the open file: flock(1) takes it on our descriptor and ends, and we keep it. Some images lack the program, and some
 * file systems the feature, which it then says.
 */
async function isFlockedByAnother(descriptor: number): Promise<boolean> {
  const flock = spawn('flock', ['-n', '3'], { stdio: ['ignore', 'ignore', 'pipe', descriptor] })
  let hasComplained = false
  flock.stderr?.on('data', () => (hasComplained = true))
  return once(flock, 'close').then(
    ([exitCode]) => exitCode === 1 && !hasComplained,
    () => false,
  )
}

/** Listens on a name that is no file: a named pipe or an abstract socket. */
async function lockByName(namespace: string, folder: string): Promise<FolderLock | undefined> {
  const { dev, ino } = await stat(folder, { bigint: true })
  const server = createServer((socket) => socket.destroy())
  // Exclusive, or the workers of Node's cluster module would share the name.
  server.listen({ path: `${namespace}holdfast-${dev}-${ino}`, exclusive: true }).unref()
  return once(server, 'listening').then(
    () => ({ release: () => new Promise((resolve) => server.close(() => resolve())) }),
    takenOn('EADDRINUSE'),
  )
}

function lockByOpening(folder: string): Promise<FolderLock | undefined> {
  return open(folder, constants.O_RDONLY | constants.O_NONBLOCK | O_EXLOCK).then(
    (handle) => ({ release: () => handle.close() }),
    takenOn('EAGAIN'),
  )
}

function takenOn(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error
  }
}
