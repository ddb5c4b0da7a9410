import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { noSuchKey, syntaxError } from '../../errors.js'
import { NULL_ARRAY, OK, ReplyError } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import { defineSize } from '../collections/common.js'
import { removes, updates } from '../collections/key-roles.js'
import { parseId, parseRangeEnd, parseRangeStart, readCounter } from './ids.js'
import { entryReply, takeEntries } from './listing.js'

const defineRange = (name: string, descending: boolean) =>
  defineCommand({
    name,
    arity: -4,
    flags: ['readonly'],
    keys: firstKey,
    run(context, args) {
      const [key, from, to] = [args.key(), args.string(), args.string()]
      const start = parseRangeStart(descending ? to : from)
      const end = parseRangeEnd(descending ? from : to)
      let count = Infinity
      while (!args.done) {
        if (!args.accept('COUNT')) throw syntaxError()
        count = args.integer()
      }
      const stream = context.db.read(key, StreamValue)
      if (stream === undefined) return []
      if (count <= 0) return NULL_ARRAY
      const entries = descending ? stream.descending(end) : stream.ascending(start)
      return takeEntries(context, entries, count, ({ id }) => id >= start && id <= end).map(entryReply)
    },
  })

export const xrange = defineRange('xrange', false)
export const xrevrange = defineRange('xrevrange', true)

export const xlen = defineSize('xlen', StreamValue)

export const xdel = defineCommand({
  name: 'xdel',
  arity: -3,
  flags: ['write', 'fast'],
  keys: removes(firstKey),
  run: ({ db }, args) =>
    db.update(args.key(), StreamValue, (stream, changed) => {
      const ids = args.rest().map((text) => parseId(text))
      const deleted = ids.filter((id) => stream.delete(id)).length
      if (deleted > 0) changed('xdel', deleted)
      return deleted
    }) ?? 0,
})

const tooSmall = (what: string, than: string) =>
  new ReplyError(`ERR The ${what} specified in XSETID is smaller than ${than}`)

function readNewIds(args: Arguments) {
  const lastId = parseId(args.string())
  let entriesAdded: number | undefined
  let maxDeletedId = 0n
  while (!args.done) {
    if (args.accept('ENTRIESADDED')) {
      entriesAdded = readCounter(args)
      if (entriesAdded < 0) throw new ReplyError('ERR entries_added must be positive')
    } else if (args.accept('MAXDELETEDID')) {
      maxDeletedId = parseId(args.string())
      if (lastId < maxDeletedId) throw tooSmall('ID', 'the provided max_deleted_entry_id')
    } else {
      throw syntaxError()
    }
  }
  return { lastId, entriesAdded, maxDeletedId }
}

export const xsetid = defineCommand({
  name: 'xsetid',
  arity: -3,
  flags: ['write', 'denyoom', 'fast'],
  keys: updates(firstKey),
  run({ db }, args) {
    const key = args.key()
    const { lastId, entriesAdded, maxDeletedId } = readNewIds(args)
    return (
      db.update(key, StreamValue, (stream, changed) => {
        if (lastId < (stream.last?.id ?? 0n)) throw tooSmall('ID', 'the target stream top item')
        if ((entriesAdded ?? Infinity) < stream.size)
          throw tooSmall('entries_added', 'the target stream length')
        stream.lastId = lastId
        stream.entriesAdded = entriesAdded ?? stream.entriesAdded
        if (maxDeletedId > 0n) stream.maxDeletedId = maxDeletedId
        changed('xsetid', 1, false)
        return OK
      }) ?? noSuchKey()
    )
  },
})
