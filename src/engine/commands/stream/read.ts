import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import type { Context } from '../../dispatch/context.js'
import { keysAfter } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { Reply } from '../../resp/reply.js'
import { map, NULL_ARRAY, ReplyError } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import type { StreamId } from '../../structures/stream/id.js'
import { formatId, MAX_ID } from '../../structures/stream/id.js'
import { PENDING_BYTES } from '../../structures/stream/consumer-group.js'
import { advance } from '../../structures/stream/progress.js'
import { reads } from '../collections/key-roles.js'
import { GroupWriter, noSuchKeyOrGroup } from './group-writer.js'
import { parseId } from './ids.js'
import { entryReply, takeEntries, takeFirst } from './listing.js'

/** The most entries that wake a reader who gave no COUNT. */
const WAKING_COUNT = 1000
/** What `>` stands for. No entry can follow this id, so it is free to mean that, and does in Redis too. */
const UNDELIVERED = MAX_ID

interface Request {
  keys: string[]
  ids: string[]
  count?: number
  timeoutMs?: number
  member?: { group: string; consumer: string }
  noAck?: boolean
}

/** Reads up to `count` entries from one stream. Gives `undefined` if there is reason to wait. */
type Read = (count: number) => Reply[] | undefined

function readRequest({ isScript }: Context, args: Arguments, forGroup: boolean): Request {
  const options: Omit<Request, 'keys' | 'ids'> = {}
  const requireGroup = (option: string) => {
    if (forGroup) return
    throw new ReplyError(
      `ERR The ${option} option is only supported by XREADGROUP. You called XREAD instead.`,
    )
  }
  for (;;) {
    const option = args.keyword()
    if (option === 'BLOCK' && !args.done) {
      if (isScript) {
        throw new ReplyError(`ERR ${args.argv[0]} command is not allowed with BLOCK option from scripts`)
      }
      options.timeoutMs = args.timeoutMs()
    } else if (option === 'COUNT') {
      options.count = Math.max(0, args.integer()) || undefined
    } else if (option === 'GROUP' && args.remaining >= 2) {
      requireGroup(option)
      options.member = { group: args.string(), consumer: args.string() }
    } else if (option === 'NOACK') {
      requireGroup(option)
      options.noAck = true
    } else if (option === 'STREAMS' && !args.done) {
      break
    } else {
      throw syntaxError()
    }
  }
  if (args.remaining % 2 === 1) {
    throw new ReplyError(
      "ERR Unbalanced XREAD list of streams: for each stream key an ID or '$' must be specified.",
    )
  }
  return { ...options, keys: args.take(args.remaining / 2), ids: args.rest() }
}

function planRead(context: Context, key: string, idText: string): Read {
  const { db } = context
  const stream = db.read(key, StreamValue)
  if (idText === '>') {
    throw new ReplyError(
      'ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.',
    )
  }
  const after = idText === '$' ? (stream?.lastId ?? 0n) : parseId(idText)
  return (count) => {
    const current = db.lookup(key)
    const entries =
      current instanceof StreamValue ? takeEntries(context, current.ascending(after + 1n), count) : []
    return entries.length > 0 ? entries.map(entryReply) : undefined
  }
}

function deliverNew(
  context: Context,
  writer: GroupWriter,
  count: number,
  noAck = false,
): Reply[] | undefined {
  const { stream, group } = writer
  const entries = takeEntries(context, stream.ascending(group.lastId + 1n), count)
  if (entries.length === 0) return undefined
  if (!noAck) {
    context.memory.requireRoomToStore(entries.length * PENDING_BYTES)
    writer.requireRoomToAssign(entries.length)
  }
  writer.meetConsumer()
  for (const { id } of entries) {
    advance(stream, group, id)
    if (!noAck) writer.assign({ id, deliveryTime: context.now, deliveryCount: 1 })
  }
  writer.recordPosition()
  return entries.map(entryReply)
}

function deliverAgain(writer: GroupWriter, now: number, count: number, after: StreamId): Reply[] {
  const delivered = takeFirst(writer.meetConsumer().pending.ascending(after + 1n), count)
  writer.requireRoomToAssign(delivered.length)
  return delivered.map(({ id, deliveryCount }) => {
    const entry = writer.stream.get(id)
    if (entry === undefined) return [formatId(id), NULL_ARRAY]
    writer.assign({ id, deliveryTime: now, deliveryCount: deliveryCount + 1 })
    return entryReply(entry)
  })
}

function planGroupRead(context: Context, key: string, idText: string, { member, noAck }: Request): Read {
  const { db } = context
  const names = { key, ...member! }
  if (!db.read(key, StreamValue)?.groups.has(names.group)) {
    throw noSuchKeyOrGroup(key, names.group, ' in XREADGROUP with GROUP option')
  }
  if (idText === '$') {
    throw new ReplyError(
      'ERR The $ ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by specifying a proper ID, or use the > ID to get new messages. The $ ID would just return an empty result set.',
    )
  }
  const after = idText === '>' ? UNDELIVERED : parseId(idText)
  return (count) => {
    const stream = db.peek(key)
    if (!(stream instanceof StreamValue)) throw new ReplyError('UNBLOCKED the stream key no longer exists')
    if (!stream.groups.has(names.group)) {
      throw new ReplyError('NOGROUP the consumer group this client was blocked on no longer exists')
    }
    return GroupWriter.open(context, names, (writer) =>
      after === UNDELIVERED
        ? deliverNew(context, writer, count, noAck)
        : deliverAgain(writer, context.now, count, after),
    )
  }
}

/** Each stream that has something to give, with its entries. */
function readAll({ memory }: Context, { keys, count, member }: Request, plans: Read[]): Reply[][] {
  const found: Reply[][] = []
  let taken = 0
  try {
    for (const [index, read] of plans.entries()) {
      memory.requireRoomForItems(taken)
      const entries = read(count ?? Infinity)
      if (entries) found.push([keys[index]!, entries])
      taken += entries?.length ?? 0
    }
  } catch (error) {
    // What a group has delivered must reach its consumer. The streams that did not fit wait for the next call.
    if (member === undefined || taken === 0 || !(error instanceof ReplyError)) throw error
  }
  return found
}

function readOrBlock(context: Context, request: Request, plans: Read[]): Reply {
  const { keys, count, timeoutMs, member } = request
  const byKey = (found: Reply[][]) => (context.protocol === 3 ? map(found.flat()) : found)
  const found = readAll(context, request, plans)
  if (found.length > 0) return byKey(found)
  if (timeoutMs === undefined) return NULL_ARRAY
  return context.block({
    keys,
    type: StreamValue,
    timeoutMs,
    timeoutReply: NULL_ARRAY,
    wakeOnDelete: member !== undefined,
    attempt(key) {
      const entries = plans[keys.indexOf(key)]!(count ?? WAKING_COUNT)
      return entries && byKey([[key, entries]])
    },
  })
}

export const xread = defineCommand({
  name: 'xread',
  arity: -4,
  flags: ['readonly', 'blocking'],
  keys: reads(keysAfter('STREAMS', 1, { last: -1, limit: 2 })),
  run(context, args) {
    const request = readRequest(context, args, false)
    const plans = request.keys.map((key, index) => planRead(context, key, request.ids[index]!))
    return readOrBlock(context, request, plans)
  },
})

const VALUES_OF_OPTION: Record<string, number> = { GROUP: 2, COUNT: 1, BLOCK: 1 }

/** A group or a consumer may be called `streams`, and must not hide the keys from the check of permissions. */
function findKeys(argv: readonly string[]): number[] {
  let at = 1
  while (at < argv.length && argv[at]!.toUpperCase() !== 'STREAMS')
    at += 1 + (VALUES_OF_OPTION[argv[at]!.toUpperCase()] ?? 0)
  return Array.from({ length: (argv.length - at - 1) / 2 }, (_, index) => at + 1 + index)
}

export const xreadgroup = defineCommand({
  name: 'xreadgroup',
  arity: -7,
  flags: ['write', 'blocking'],
  keys: reads(keysAfter('STREAMS', 4, { last: -1, limit: 2 })),
  findKeys,
  run(context, args) {
    const request = readRequest(context, args, true)
    if (request.member === undefined) throw new ReplyError('ERR Missing GROUP option for XREADGROUP')
    const plans = request.keys.map((key, index) => planGroupRead(context, key, request.ids[index]!, request))
    return readOrBlock(context, request, plans)
  },
})
