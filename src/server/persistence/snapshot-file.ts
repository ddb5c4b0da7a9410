import type { SnapshotEncoder } from '../../engine/rdb/snapshot-encoder.js'
import type { OpenFile } from './file-system.js'

// Synced as it grows: one fsync of a whole snapshot would hold up the log's, and with it every client.
const MOST_UNSYNCED = 4 * 1024 * 1024

/** Clients are served while each slice is being written. */
export async function writeSnapshot(
  snapshot: SnapshotEncoder,
  file: OpenFile,
  signal: AbortSignal,
): Promise<void> {
  let size = 0
  let syncedSize = 0
  for (let slice = snapshot.read(); slice; slice = snapshot.read()) {
    await file.write(size, slice)
    size += slice.length
    if (size - syncedSize > MOST_UNSYNCED) {
      await file.sync()
      syncedSize = size
    }
    signal.throwIfAborted()
  }
}
