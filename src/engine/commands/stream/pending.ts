import type { Arguments } from '../../dispatch/arguments.js'
import { defineCommand } from '../../dispatch/command.js'
import { firstKey } from '../../dispatch/keys.js'
import { syntaxError } from '../../errors.js'
import type { Reply } from '../../resp/reply.js'
import { NULL_ARRAY } from '../../resp/reply.js'
import { StreamValue } from '../../structures/stream.js'
import type { ConsumerGroup } from '../../structures/stream/consumer-group.js'
import { inNameOrder } from '../../structures/stream/consumer-group.js'
import { formatId } from '../../structures/stream/id.js'
import { updates } from '../collections/key-roles.js'
import { readGroup } from './group-writer.js'
import { parseId, parseRangeEnd, parseRangeStart } from './ids.js'

function summarise({ pending, consumers }: ConsumerGroup): Reply {
  if (pending.size === 0) return [0, null, null, NULL_ARRAY]
  const counts = inNameOrder(consumers)
    .filter((consumer) => consumer.pending.size > 0)
    .map((consumer) => [consumer.name, String(consumer.pending.size)])
  return [pending.size, formatId(pending.first!.id), formatId(pending.last!.id), counts]
}

function readFilter(args: Arguments) {
  if (args.remaining < 3 || args.remaining > 6) throw syntaxError()
  const minIdle = args.accept('IDLE') ? args.integer() : 0
  const [from, to, count] = [args.string(), args.string(), args.integer()]
  return { minIdle, count, start: parseRangeStart(from), end: parseRangeEnd(to), consumer: args.peek() }
}

export const xpending = defineCommand({
  name: 'xpending',
  arity: -3,
  flags: ['readonly'],
  keys: firstKey,
  tips: ['nondeterministic_output'],
  run({ db, memory, now }, args) {
    const [key, name] = [args.key(), args.string()]
    if (args.done) return summarise(readGroup(db, key, name))
    const { minIdle, count, start, end, consumer } = readFilter(args)
    const group = readGroup(db, key, name)
    const owner = consumer === undefined ? group : group.consumers.get(consumer)
    const rows: Reply[] = []
    for (const entry of owner?.pending.ascending(start) ?? []) {
      if (rows.length >= count || entry.id > end) break
      memory.requireRoomForItems(rows.length)
      const idle = Math.max(0, now - entry.deliveryTime)
      if (idle >= minIdle) rows.push([formatId(entry.id), entry.consumer.name, idle, entry.deliveryCount])
    }
    return rows
  },
})

export const xack = defineCommand({
  name: 'xack',
  arity: -4,
  flags: ['write', 'fast'],
  keys: updates(firstKey),
  run({ db }, args) {
    const key = args.key()
    const group = db.read(key, StreamValue)?.groups.get(args.string())
    if (group === undefined) return 0
    const ids = args.rest().map((text) => parseId(text))
    return db.update(key, StreamValue, (_, changed) => {
      const acknowledged = ids.filter((id) => group.acknowledge(id)).length
      if (acknowledged > 0) changed(undefined, acknowledged)
      return acknowledged
    })!
  },
})
