import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand, defineHelp } from '../../dispatch/command.js'
import { keyAt } from '../../dispatch/keys.js'
import { noSuchKey, subcommandSyntaxError } from '../../errors.js'
import type { Database } from '../../keyspace/database.js'
import type { Reply } from '../../resp/reply.js'
import { map } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import type { ConsumerGroup } from '../../structures/stream/consumer-group.js'
import { inNameOrder } from '../../structures/stream/consumer-group.js'
import { formatId } from '../../structures/stream/id.js'
import { lagOf } from '../../structures/stream/progress.js'
import { reads } from '../collections/key-roles.js'
import { noSuchGroup } from './group-writer.js'
import { entryReply, takeEntries, takeFirst } from './listing.js'

const DEFAULT_COUNT = 10

const keys = reads(keyAt(2))
const record = (fields: Record<string, Reply>) => map(Object.entries(fields).flat())

function readStream(db: Database, key: string): StreamValue {
  const stream = db.read(key, StreamValue)
  if (stream === undefined) throw noSuchKey()
  return stream
}

const describeProgress = (stream: StreamValue, group: ConsumerGroup) => ({
  'last-delivered-id': formatId(group.lastId),
  'entries-read': group.entriesRead ?? null,
  lag: lagOf(stream, group) ?? null,
})

function describeInFull(stream: StreamValue, group: ConsumerGroup, count: number): Reply {
  return record({
    name: group.name,
    ...describeProgress(stream, group),
    'pel-count': group.pending.size,
    pending: takeFirst(group.pending.ascending(), count).map((entry) => [
      formatId(entry.id),
      entry.consumer.name,
      entry.deliveryTime,
      entry.deliveryCount,
    ]),
    consumers: inNameOrder(group.consumers).map(({ name, seenTime, pending }) =>
      record({
        name,
        'seen-time': seenTime,
        'pel-count': pending.size,
        pending: takeFirst(pending.ascending(), count).map((entry) => [
          formatId(entry.id),
          entry.deliveryTime,
          entry.deliveryCount,
        ]),
      }),
    ),
  })
}

/** Reads `FULL [COUNT count]`, and gives how long each list may be. */
function readFullCount(args: Arguments): number {
  const isWellFormed = args.accept('FULL') && (args.done || (args.remaining === 2 && args.accept('COUNT')))
  if (!isWellFormed) throw subcommandSyntaxError(args.argv)
  const count = args.done ? DEFAULT_COUNT : args.integer()
  return count < 0 ? DEFAULT_COUNT : count || Infinity
}

export const xinfoStream = defineCommand({
  name: 'xinfo|stream',
  arity: -3,
  flags: ['readonly'],
  keys,
  run(context, args) {
    const stream = readStream(context.db, args.key())
    const basics = {
      length: stream.size,
      // There is no radix tree here. These give the blocks, without and with a root above them.
      'radix-tree-keys': stream.blockCount,
      'radix-tree-nodes': stream.blockCount + 1,
      'last-generated-id': formatId(stream.lastId),
      'max-deleted-entry-id': formatId(stream.maxDeletedId),
      'entries-added': stream.entriesAdded,
      'recorded-first-entry-id': formatId(stream.firstId),
    }
    if (args.done) {
      const { first, last } = stream
      return record({
        ...basics,
        groups: stream.groups.size,
        'first-entry': first ? entryReply(first) : null,
        'last-entry': last ? entryReply(last) : null,
      })
    }
    const count = readFullCount(args)
    let rows = 0
    for (const { pending, consumers } of stream.groups.values())
      rows +=
        consumers.size + Math.min(pending.size, count) + Math.min(pending.size, count * consumers.size || 0)
    context.memory.requireRoomForItems(rows)
    return record({
      ...basics,
      entries: takeEntries(context, stream.ascending(), count).map(entryReply),
      groups: inNameOrder(stream.groups).map((group) => describeInFull(stream, group, count)),
    })
  },
})

export const xinfoGroups = defineCommand({
  name: 'xinfo|groups',
  arity: 3,
  flags: ['readonly'],
  keys,
  run({ db }, args) {
    const stream = readStream(db, args.key())
    return inNameOrder(stream.groups).map((group) => {
      const { name, consumers, pending } = group
      return record({
        name,
        consumers: consumers.size,
        pending: pending.size,
        ...describeProgress(stream, group),
      })
    })
  },
})

export const xinfoConsumers = defineCommand({
  name: 'xinfo|consumers',
  arity: 4,
  flags: ['readonly'],
  keys,
  tips: ['nondeterministic_output'],
  run({ db, now }, args) {
    const [key, groupName] = [args.key(), args.string()]
    const group = readStream(db, key).groups.get(groupName)
    if (group === undefined) throw noSuchGroup(key, groupName)
    return inNameOrder(group.consumers).map(({ name, pending, seenTime }) =>
      record({ name, pending: pending.size, idle: Math.max(0, now - seenTime) }),
    )
  },
})

export const xinfoHelp = defineHelp('xinfo', [
  'CONSUMERS <key> <group>',
  "    List the group's consumers.",
  'GROUPS <key>',
  "    List the stream's groups.",
  'STREAM <key> [FULL [COUNT <count>]]',
  '    Describe the stream; with FULL, its entries, groups and pending entries too.',
])
