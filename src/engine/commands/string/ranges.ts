import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { firstKey, flagged } from '../../dispatch/keys.js'
import { ReplyError } from '../../resp/reply.js'
import { asStringValue, MutableString } from '../../structures/mutable-string.js'
import { clampRange } from './clamp-range.js'

/** Writes `text` at `offset`, and gives the new length. */
function writeAt(
  { db, longestBulk, isReplaying, memory }: Context,
  key: string,
  offset: number,
  text: string,
  event: string,
): number {
  if (offset + text.length > longestBulk && !isReplaying) {
    throw new ReplyError('ERR string exceeds maximum allowed size (proto-max-bulk-len)')
  }
  return db.upsert(key, MutableString, (value, changed) => {
    memory.requireRoomToStore(value.growthTo(offset + text.length))
    value.write(offset, text)
    changed(event)
    return value.length
  })
}

export const append = defineCommand({
  name: 'append',
  arity: 3,
  flags: ['write', 'denyoom', 'fast'],
  keys: flagged(firstKey, 'RW', 'insert'),
  run(context, args) {
    const key = args.key()
    const text = args.string()
    const value = asStringValue(context.db.peek(key))
    if (value !== undefined) return writeAt(context, key, value.length, text, 'append')
    context.db.set(key, text, 'append')
    return text.length
  },
})

export const setrange = defineCommand({
  name: 'setrange',
  arity: 4,
  flags: ['write', 'denyoom'],
  keys: flagged(firstKey, 'RW', 'update'),
  run(context, args) {
    const key = args.key()
    const offset = args.integer()
    if (offset < 0) throw new ReplyError('ERR offset is out of range')
    const text = args.string()
    const length = asStringValue(context.db.peek(key))?.length ?? 0
    return text === '' ? length : writeAt(context, key, offset, text, 'setrange')
  },
})

export const getrange = defineCommand({
  name: 'getrange',
  arity: 4,
  flags: ['readonly'],
  keys: firstKey,
  run({ db }, args) {
    const key = args.key()
    const start = args.integer()
    const end = args.integer()
    const value = asStringValue(db.lookup(key)) ?? ''
    const [first, last] = clampRange(start, end, value.length)
    return first > last || (start < 0 && end < start) ? '' : value.slice(first, last + 1)
  },
})

export const substr = defineCommand({ ...getrange, name: 'substr' })

export const strlen = defineCommand({
  name: 'strlen',
  arity: 2,
  flags: ['readonly', 'fast'],
  keys: flagged(firstKey, 'RO'),
  run: ({ db }, args) => asStringValue(db.lookup(args.key()))?.length ?? 0,
})
