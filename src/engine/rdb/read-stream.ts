import type { Settings } from '../settings/settings.js'
import { Dict } from '../structures/dict.js'
import { StreamValue } from '../structures/stream.js'
import type { ConsumerGroup } from '../structures/stream/consumer-group.js'
import { streamId, type StreamId } from '../structures/stream/id.js'
import { deduceEntriesRead } from '../structures/stream/progress.js'
import { Type, UNKNOWN_ENTRIES_READ } from './format.js'
import { toCount, type RdbInput, type Reading } from './input.js'
import { damagedStream, ID_SIZE, readId, readNode } from './stream-node.js'

/** What a pending entry takes while its consumer is not known yet. */
const UNOWNED_ENTRY_BYTES = 128

export function* readStream(input: RdbInput, type: number, settings: Settings): Reading<StreamValue> {
  const stream = new StreamValue()
  for (let left = yield* input.length(); left > 0; left--) {
    const nodeId = readId(yield* input.blob())
    for (const { id, fields } of readNode(nodeId, yield* input.blob(), input.mostElements)) {
      if (id <= stream.lastId) throw damagedStream()
      stream.append(id, fields, settings)
    }
    input.checkRoom(stream)
  }

  const size = yield* input.length()
  const lastId = yield* readSplitId(input)
  if (size !== stream.size || lastId < stream.lastId) throw damagedStream()
  stream.lastId = lastId
  if (type !== Type.stream1) {
    yield* readSplitId(input) // The first entry's, which the stream knows by itself.
    stream.maxDeletedId = yield* readSplitId(input)
    stream.entriesAdded = yield* input.length()
  }

  for (let left = yield* input.length(); left > 0; left--) {
    const name = yield* input.string()
    if (stream.groups.has(name)) throw damagedStream()
    const groupLastId = yield* readSplitId(input)
    const entriesRead =
      type === Type.stream1 ? deduceEntriesRead(stream, groupLastId) : yield* readEntriesRead(input)
    yield* readDeliveries(input, type, stream, stream.addGroup(name, groupLastId, entriesRead))
    input.checkRoom(stream)
  }
  return stream
}

function* readSplitId(input: RdbInput): Reading<StreamId> {
  return streamId(yield* input.bigLength(), yield* input.bigLength())
}

function* readEntriesRead(input: RdbInput): Reading<number | undefined> {
  const count = yield* input.bigLength()
  return count === UNKNOWN_ENTRIES_READ ? undefined : toCount(count)
}

/** First the group's pending entries, then each consumer with the ids of those that are its own. */
function* readDeliveries(
  input: RdbInput,
  type: number,
  stream: StreamValue,
  group: ConsumerGroup,
): Reading<void> {
  const unowned = new Dict<{ deliveryTime: number; deliveryCount: number }>()
  for (let left = yield* input.length(); left > 0; left--) {
    const key = (yield* input.raw(ID_SIZE)).toString('latin1')
    if (unowned.has(key)) throw damagedStream()
    unowned.set(key, { deliveryTime: yield* input.time(), deliveryCount: yield* input.length() })
    input.checkRoom({ bytes: unowned.size * UNOWNED_ENTRY_BYTES })
  }
  for (let left = yield* input.length(); left > 0; left--) {
    const name = yield* input.string()
    if (group.consumers.has(name)) throw damagedStream()
    const consumer = group.addConsumer(name, yield* input.time())
    if (type === Type.stream3) yield* input.time() // Its last successful read, which Redis 7.0 does not keep.
    for (let owned = yield* input.length(); owned > 0; owned--) {
      const id = yield* input.raw(ID_SIZE)
      const key = id.toString('latin1')
      const delivery = unowned.get(key)
      if (!delivery) throw damagedStream()
      unowned.delete(key)
      group.setPending({ id: readId(id), consumer, ...delivery })
    }
    input.checkRoom(stream)
  }
  if (unowned.size > 0) throw damagedStream()
}
