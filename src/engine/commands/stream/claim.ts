import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { excerpt, syntaxError } from '../../errors.js'
import { INT64_MAX } from '../../numbers/integers.js'
import type { Reply } from '../../resp/reply.js'
import { ReplyError } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import type { StreamEntry } from '../../structures/stream/block.js'
import type { StreamId } from '../../structures/stream/id.js'
import { formatId } from '../../structures/stream/id.js'
import { removes, updates } from '../collections/key-roles.js'
import { GroupWriter, noSuchKeyOrGroup, readGroup } from './group-writer.js'
import { parseId, parseRangeStart, readCounter, tryParseId } from './ids.js'
import { entryReply, takeFirst } from './listing.js'

/** XAUTOCLAIM looks at this many pending entries for each one that it may claim. */
const ATTEMPTS_PER_CLAIM = 10
const LARGEST_COUNT = INT64_MAX / 16n

interface Claim {
  now: number
  minIdle: number
  deliveryTime: number
  /** Negative, or absent, to count on from the entry's own. */
  deliveryCount?: number
  justId?: boolean
  /** Whether to claim an entry that is not pending. */
  force?: boolean
}

/** Gives what to list for the entry, or `undefined` if it may not be claimed. */
function claim(writer: GroupWriter, entry: StreamEntry, options: Claim): Reply | undefined {
  const { now, minIdle, deliveryTime, deliveryCount = -1, justId, force } = options
  const pending = writer.group.pending.get(entry.id)
  if (pending ? Math.max(0, now - pending.deliveryTime) < minIdle : !force) return undefined
  const counted = (pending?.deliveryCount ?? 1) + (justId ? 0 : 1)
  writer.assign({ id: entry.id, deliveryTime, deliveryCount: deliveryCount < 0 ? counted : deliveryCount })
  return justId ? formatId(entry.id) : entryReply(entry)
}

function readClaim(args: Arguments, now: number) {
  const invalid = (what: string) => `ERR Invalid ${what} argument for XCLAIM`
  const options: Claim = { now, minIdle: args.integer(invalid('min-idle-time')), deliveryTime: now }
  const ids: StreamId[] = []
  for (let id; (id = tryParseId(args.peek() ?? '')) !== undefined; args.string()) ids.push(id)
  let lastId = 0n
  while (!args.done) {
    const hasValue = args.remaining >= 2
    if (args.accept('FORCE')) options.force = true
    else if (args.accept('JUSTID')) options.justId = true
    else if (hasValue && args.accept('IDLE'))
      options.deliveryTime = now - args.integer(invalid('IDLE option'))
    else if (hasValue && args.accept('TIME')) options.deliveryTime = args.integer(invalid('TIME option'))
    else if (hasValue && args.accept('RETRYCOUNT'))
      options.deliveryCount = readCounter(args, invalid('RETRYCOUNT option'))
    else if (hasValue && args.accept('LASTID')) lastId = parseId(args.string())
    else throw new ReplyError(`ERR Unrecognized XCLAIM option '${excerpt(args.string())}'`)
  }
  // A time from a client's clock may be off. That is no reason to fail the claim.
  if (options.deliveryTime < 0 || options.deliveryTime > now) options.deliveryTime = now
  return { ids, lastId, options }
}

export const xclaim = defineCommand({
  name: 'xclaim',
  arity: -6,
  flags: ['write', 'fast'],
  keys: updates(firstKey),
  tips: ['nondeterministic_output'],
  run(context, args) {
    const names = { key: args.key(), group: args.string(), consumer: args.string() }
    const group = readGroup(context.db, names.key, names.group)
    const { ids, lastId, options } = readClaim(args, context.now)
    return GroupWriter.open(context, names, (writer) => {
      writer.requireRoomToAssign(ids.length)
      if (lastId > group.lastId) {
        group.lastId = lastId
        writer.recordPosition()
      }
      const claimed: Reply[] = []
      for (const id of ids) {
        const entry = writer.stream.get(id)
        if (entry === undefined) writer.forget(id)
        const reply = entry && claim(writer, entry, options)
        if (reply !== undefined) claimed.push(reply)
      }
      return claimed
    })
  },
})

function readAutoClaim(args: Arguments, now: number) {
  const minIdle = args.integer('ERR Invalid min-idle-time argument for XAUTOCLAIM')
  const options: Claim = { now, minIdle, deliveryTime: now }
  const start = parseRangeStart(args.string())
  let count = 100
  while (!args.done) {
    if (args.accept('JUSTID')) options.justId = true
    else if (args.accept('COUNT')) count = args.integerIn(1, LARGEST_COUNT, 'ERR COUNT must be > 0')
    else throw syntaxError()
  }
  return { start, count, options }
}

export const xautoclaim = defineCommand({
  name: 'xautoclaim',
  arity: -6,
  flags: ['write', 'fast'],
  keys: removes(firstKey),
  tips: ['nondeterministic_output'],
  run(context, args) {
    const names = { key: args.key(), group: args.string(), consumer: args.string() }
    // The hit or miss counts even if the arguments are bad, but those are reported before a wrong type.
    context.db.lookup(names.key)
    const { start, count, options } = readAutoClaim(args, context.now)
    const pending = context.db.find(names.key, StreamValue)?.groups.get(names.group)?.pending
    if (pending === undefined) throw noSuchKeyOrGroup(names.key, names.group)
    return GroupWriter.open(context, names, (writer) => {
      writer.requireRoomToAssign(Math.min(count, pending.size))
      const claimed: Reply[] = []
      const gone: string[] = []
      const firstFrom = (id: StreamId) => takeFirst(pending.ascending(id), 1)[0]
      let next = firstFrom(start)
      for (let attempts = count * ATTEMPTS_PER_CLAIM; next && attempts > 0; attempts--) {
        if (claimed.length + gone.length === count) break
        const entry = writer.stream.get(next.id)
        if (entry === undefined) {
          writer.forget(next.id)
          gone.push(formatId(next.id))
        }
        const reply = entry && claim(writer, entry, options)
        if (reply !== undefined) claimed.push(reply)
        next = firstFrom(next.id + 1n)
      }
      return [formatId(next?.id ?? 0n), claimed, gone]
    })
  },
})
