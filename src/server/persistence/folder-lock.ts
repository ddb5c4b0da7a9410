// Node has no flock, and a process id in a file proves nothing: ids are reused, and in containers every server is
// process 1. So a server listens on a socket in its folder. The kernel answers there for as long as the process
// lives, even a frozen one, and refuses from the moment it dies.
import { createHash, randomBytes, randomInt } from 'node:crypto'
import { once } from 'node:events'
import { chmod, mkdtemp, readdir, realpath, rm, symlink } from 'node:fs/promises'
import { connect, createServer, type Server } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

export interface FolderLock {
  release(): Promise<void>
}

const LOCK_NAME = /^holdfast-[0-9a-f]{8}\.lock$/
const ATTEMPTS = 5
const LONGEST_PAUSE_MS = 40
// macOS's limit, the lowest. A longer path is cut short without an error.
const LONGEST_SOCKET_PATH = 103
// How file systems without sockets refuse one, such as a folder shared into a virtual machine.
const NO_SOCKETS = ['ENOTSUP', 'EOPNOTSUPP', 'EPERM', 'EINVAL']

/** `undefined` if a live server holds the folder. */
export async function lockFolder(folder: string): Promise<FolderLock | undefined> {
  if (process.platform === 'win32') return lockByName('\\\\.\\pipe\\', folder)
  try {
    // Servers that start at the same moment all step back. Their next tries fall apart, so that one gets through.
    for (let attempt = 1; ; attempt++) {
      const lock = await lockBySocket(folder)
      if (lock || attempt === ATTEMPTS) return lock
      await sleep(randomInt(LONGEST_PAUSE_MS))
    }
  } catch (error) {
    if (process.platform === 'linux' && NO_SOCKETS.includes(codeOf(error))) return lockByName('\0', folder)
    throw error
  }
}

// Each server first puts up a socket of its own and then looks for others. Of two that start at once, at least one
// sees the other, and neither ever has to replace a file that the other may just have made.
async function lockBySocket(folder: string): Promise<FolderLock | undefined> {
  const own = `holdfast-${randomBytes(4).toString('hex')}.lock`
  const fits = Buffer.byteLength(join(folder, own)) <= LONGEST_SOCKET_PATH
  const linkFolder = fits ? undefined : await mkdtemp(join(tmpdir(), 'hf-'))
  const shortPath = linkFolder === undefined ? folder : join(linkFolder, 'd')
  let server: Server | undefined
  const release = async () => {
    server?.close()
    await rm(join(folder, own), { force: true })
  }
  try {
    if (!fits) await symlink(folder, shortPath)
    server = await listen(join(shortPath, own))
    await chmod(join(folder, own), 0o600)
    for (const name of await readdir(folder)) {
      if (name === own || !LOCK_NAME.test(name)) continue
      if (await isAlive(join(shortPath, name))) return await release().then(() => undefined)
      await rm(join(folder, name), { force: true })
    }
    return { release }
  } catch (error) {
    await release()
    throw error
  } finally {
    if (linkFolder !== undefined) await rm(linkFolder, { recursive: true })
  }
}

/** A named pipe or an abstract socket: no file, and seen only from the same machine or container. */
async function lockByName(namespace: string, folder: string): Promise<FolderLock | undefined> {
  const id = createHash('sha1').update(await realpath(folder))
  try {
    const server = await listen(`${namespace}holdfast-${id.digest('hex')}`)
    return { release: () => new Promise((resolve) => server.close(() => resolve())) }
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') return undefined
    throw error
  }
}

async function listen(path: string): Promise<Server> {
  // Exclusive, or the workers of Node's cluster module would share one socket.
  const server = createServer((socket) => socket.destroy()).listen({ path, exclusive: true })
  await once(server, 'listening')
  // A probe that cannot be accepted, for want of descriptors, has had its answer from the kernel already.
  return server.on('error', () => undefined).unref()
}

async function isAlive(path: string): Promise<boolean> {
  const socket = connect(path)
  try {
    await once(socket, 'connect')
    return true
  } catch (error) {
    if (['ECONNREFUSED', 'ENOENT', 'ENOTSOCK'].includes(codeOf(error))) return false
    // Its queue is full, or it hung up at once.
    if (['EAGAIN', 'ECONNRESET'].includes(codeOf(error))) return true
    throw error
  } finally {
    socket.destroy()
  }
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? ''
}
