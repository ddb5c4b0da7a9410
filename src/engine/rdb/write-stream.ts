import type { StreamValue } from '../structures/stream.js'
import type { StreamEntry } from '../structures/stream/block.js'
import { type ConsumerGroup, inNameOrder } from '../structures/stream/consumer-group.js'
import { millisecondsOf, sequenceOf, type StreamId } from '../structures/stream/id.js'
import { Type, UNKNOWN_ENTRIES_READ } from './format.js'
import type { RdbOutput } from './output.js'
import { writeId, writeNode } from './stream-node.js'
import type { Capture, Writing } from './write-value.js'

export function captureStream(stream: StreamValue): Capture {
  const nodes = stream.entriesByBlock()
  const groups = [...stream.groups.values()].map(captureGroup)
  const { size, lastId, firstId, maxDeletedId, entriesAdded } = stream
  return {
    type: Type.stream2,
    *write(output) {
      yield* writeNodes(output, nodes)
      output.length(size)
      for (const id of [lastId, firstId, maxDeletedId]) writeSplitId(output, id)
      output.length(entriesAdded)
      output.length(groups.length)
      for (const group of groups) yield* writeGroup(output, group)
    },
  }
}

function captureGroup({ name, lastId, entriesRead, pending, consumers }: ConsumerGroup) {
  return {
    name,
    lastId,
    entriesRead,
    pending: [...pending.ascending()],
    consumers: inNameOrder(consumers).map((consumer) => ({
      ...consumer,
      pending: [...consumer.pending.ascending()],
    })),
  }
}

function* writeNodes(output: RdbOutput, nodes: StreamEntry[][]): Writing {
  output.length(nodes.length)
  for (const entries of nodes) {
    output.string(writeId(entries[0]!.id))
    output.string(writeNode(entries))
    if (output.holdsSlice) yield
  }
}

function* writeGroup(output: RdbOutput, group: ReturnType<typeof captureGroup>): Writing {
  output.string(group.name)
  writeSplitId(output, group.lastId)
  output.length(group.entriesRead ?? UNKNOWN_ENTRIES_READ)
  output.length(group.pending.length)
  for (const { id, deliveryTime, deliveryCount } of group.pending) {
    output.raw(writeId(id))
    output.time(deliveryTime)
    output.length(deliveryCount)
    if (output.holdsSlice) yield
  }
  output.length(group.consumers.length)
  for (const { name, seenTime, pending } of group.consumers) {
    output.string(name)
    output.time(seenTime)
    output.length(pending.length)
    for (const { id } of pending) {
      output.raw(writeId(id))
      if (output.holdsSlice) yield
    }
  }
}

function writeSplitId(output: RdbOutput, id: StreamId): void {
  output.length(millisecondsOf(id))
  output.length(sequenceOf(id))
}
