import type { StreamValue } from '../stream.js'
import type { ConsumerGroup } from './consumer-group.js'
import type { StreamId } from './id.js'

// A group's lag is the entries ever added less those that it has read. The second figure is counted along
// while the group reads without gaps, and else deduced from the stream's ends where they allow it.

function hasDeletionFrom(stream: StreamValue, id: StreamId): boolean {
  const { size, firstId, maxDeletedId } = stream
  return size > 0 && maxDeletedId >= firstId && maxDeletedId >= id
}

export function deduceEntriesRead(stream: StreamValue, id: StreamId): number | undefined {
  const { size, entriesAdded, firstId, lastId, maxDeletedId } = stream
  if (entriesAdded === 0) return 0
  if (id > lastId) return undefined
  if (id === lastId || size === 0) return entriesAdded
  if (maxDeletedId >= firstId || id > firstId) return undefined
  return entriesAdded - size + (id === firstId ? 1 : 0)
}

/** Moves the group on to the next entry, `id`. */
export function advance(stream: StreamValue, group: ConsumerGroup, id: StreamId): void {
  if (group.entriesRead !== undefined && !hasDeletionFrom(stream, id)) group.entriesRead++
  else group.entriesRead = deduceEntriesRead(stream, id)
  group.lastId = id
}

/** How many entries the group has yet to read, where that is known. */
export function lagOf(stream: StreamValue, { entriesRead, lastId }: ConsumerGroup): number | undefined {
  if (stream.entriesAdded === 0) return 0
  const isCounted = entriesRead !== undefined && !hasDeletionFrom(stream, lastId)
  const read = isCounted ? entriesRead : deduceEntriesRead(stream, lastId)
  return read === undefined ? undefined : stream.entriesAdded - read
}
