import type { Arguments } from '../../dispatch/arguments.js'
import type { Context } from '../../dispatch/context.js'
import type { Structure, StructureType } from '../../keyspace/value.js'
import type { Reply } from '../../resp/reply.js'
import { readScanOptions, scanReply } from '../scan-options.js'

interface Scannable<Detail> extends Structure {
  scan(cursor: number, count: number, visit: (name: string, detail?: Detail) => void): number
}

/** HSCAN, SSCAN and ZSCAN. `describe` gives the text that follows each name, if any does, and `isLive` hides names. */
export function scanCollection<Detail, T extends Scannable<Detail>>(
  { db, memory }: Context,
  args: Arguments,
  type: StructureType<T>,
  describe?: (detail: Detail, collection: T) => string,
  isLive?: (name: string, collection: T) => boolean,
): Reply {
  const key = args.key()
  const cursor = args.cursor()
  const collection = db.read(key, type)
  if (collection === undefined) return scanReply(0, [])
  const { count, matches } = readScanOptions(memory, args)
  const items: string[] = []
  const next = collection.scan(cursor, count, (name, detail) => {
    if (!matches(name) || isLive?.(name, collection) === false) return
    memory.requireRoomToList(2 * items.push(name))
    if (describe) items.push(describe(detail!, collection))
  })
  return scanReply(next, items)
}
