import { dirname } from 'node:path'
import { HoldfastError } from '../../base/errors.js'
import type { FileSystem, OpenFile } from './file-system.js'

// Small enough that clients are answered between two chunks.
const READ_SIZE = 256 * 1024

export const TOO_LARGE = 'the data outgrows the heap; start Node with a larger --max-old-space-size'

/** The error that stops a load. */
export function unreadable(path: string, offset: number, why: string): HoldfastError {
  return new HoldfastError('MISCONFIGURED', `Cannot load ${path}: at offset ${offset}, ${why}`)
}

export async function* readChunks(fileSystem: FileSystem, path: string, from = 0): AsyncGenerator<Buffer> {
  const file = await fileSystem.open(path, 'read')
  try {
    for (let position = from; ;) {
      const chunk = await file.read(position, READ_SIZE)
      if (chunk.length === 0) return
      position += chunk.length
      yield chunk
    }
  } finally {
    await file.close()
  }
}

export async function readRest(fileSystem: FileSystem, path: string, from = 0): Promise<Buffer> {
  const chunks: Buffer[] = []
  for await (const chunk of readChunks(fileSystem, path, from)) chunks.push(chunk)
  return Buffer.concat(chunks)
}

/** After a crash at any step, `path` holds either what it held before or all that `fill` wrote. */
export async function replaceFile(
  fileSystem: FileSystem,
  { path, temporary }: { path: string; temporary: string },
  fill: (file: OpenFile) => Promise<void>,
): Promise<void> {
  const file = await fileSystem.open(temporary, 'create')
  try {
    await fill(file)
    await file.sync()
  } finally {
    await file.close()
  }
  await fileSystem.rename(temporary, path)
  await fileSystem.syncFolder(dirname(path))
}

export async function makeDurableFolder(fileSystem: FileSystem, path: string): Promise<void> {
  const topmost = await fileSystem.makeFolder(path)
  if (topmost === undefined) return
  for (let made = path; made.length >= topmost.length; made = dirname(made)) {
    await fileSystem.syncFolder(dirname(made))
  }
}
