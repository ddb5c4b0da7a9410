import type { Context } from '../../dispatch/context.js'
import type { Reply } from '../../resp/reply.js'
import type { StreamEntry } from '../../structures/stream/block.js'
import { formatId } from '../../structures/stream/id.js'

export const entryReply = ({ id, fields }: StreamEntry): Reply => [formatId(id), fields]

/** As `takeFirst`. How many a range holds shows only on the way, so the room for their reply is checked there. */
export function takeEntries(
  { memory }: Context,
  entries: Iterable<StreamEntry>,
  count: number,
  isWanted?: (entry: StreamEntry) => boolean,
): StreamEntry[] {
  let taken = 0
  return takeFirst(entries, count, (entry) => {
    memory.requireRoomForItems(++taken)
    return isWanted?.(entry) ?? true
  })
}

/** The first `count` items, or fewer if they run out or one fails `isWanted`. */
export function takeFirst<T>(items: Iterable<T>, count: number, isWanted?: (item: T) => boolean): T[] {
  const taken: T[] = []
  for (const item of items) {
    if (taken.length >= count || isWanted?.(item) === false) break
    taken.push(item)
  }
  return taken
}
