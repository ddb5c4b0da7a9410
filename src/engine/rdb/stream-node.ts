// A run of a stream's entries, as Redis packs it into one listpack:
//   live count, deleted count, field count, fields…, 0         the fields that most entries share
//   flags, ms, seq, values…, size                              an entry with those fields
//   flags, ms, seq, field count, field, value, …, size         any other entry
// Ids are differences from the node's own id, and `size` is the number of elements before it in the entry.
import type { StreamEntry } from '../structures/stream/block.js'
import { millisecondsOf, sequenceOf, streamId, type StreamId } from '../structures/stream/id.js'
import { RdbError } from './format.js'
import { readListpack, writeListpack } from './listpack.js'

const DELETED = 1
const SAME_FIELDS = 2
export const ID_SIZE = 16

export function readId(bytes: Buffer): StreamId {
  if (bytes.length !== ID_SIZE) throw damagedStream()
  return streamId(bytes.readBigUInt64BE(0), bytes.readBigUInt64BE(8))
}

export function writeId(id: StreamId): Buffer {
  const bytes = Buffer.allocUnsafe(ID_SIZE)
  bytes.writeBigUInt64BE(millisecondsOf(id), 0)
  bytes.writeBigUInt64BE(sequenceOf(id), 8)
  return bytes
}

export function damagedStream(): RdbError {
  return new RdbError('a stream is damaged')
}

/** The entries that are not deleted. */
export function readNode(nodeId: StreamId, bytes: Buffer, mostElements: number): StreamEntry[] {
  const elements = readListpack(bytes, mostElements)
  let at = 0
  const take = (count: number) => {
    if (!(count >= 0 && at + count <= elements.length)) throw damagedStream()
    return elements.slice(at, (at += count))
  }
  const integer = () => {
    const text = elements[at++] ?? ''
    if (!/^-?\d{1,19}$/.test(text)) throw damagedStream()
    return text
  }
  const count = () => Number(integer())
  const plus = (base: bigint) => BigInt.asUintN(64, base + BigInt(integer()))

  const liveCount = count()
  let deletedCount = count()
  const sharedFields = take(count())
  if (count() !== 0) throw damagedStream()
  const entries: StreamEntry[] = []
  while (at < elements.length) {
    const start = at
    const flags = count()
    const id = streamId(plus(millisecondsOf(nodeId)), plus(sequenceOf(nodeId)))
    const fields =
      flags & SAME_FIELDS ? interleave(sharedFields, take(sharedFields.length)) : take(2 * count())
    if (fields.length === 0 || at - start !== count()) throw damagedStream()
    if (flags & DELETED) deletedCount--
    else entries.push({ id, fields })
  }
  if (entries.length !== liveCount || deletedCount !== 0) throw damagedStream()
  return entries
}

function interleave(names: string[], values: string[]): string[] {
  const fields = new Array<string>(2 * names.length)
  for (let index = 0; index < names.length; index++) {
    fields[2 * index] = names[index]!
    fields[2 * index + 1] = values[index]!
  }
  return fields
}

/** The node's id is that of its first entry. */
export function writeNode(entries: readonly StreamEntry[]): Buffer {
  const first = entries[0]!
  const sharedFields = first.fields.filter((_, index) => index % 2 === 0)
  const elements: (string | number | bigint)[] = [entries.length, 0, sharedFields.length]
  for (const field of sharedFields) elements.push(field)
  elements.push(0)
  for (const { id, fields } of entries) {
    const start = elements.length
    const isSame =
      fields.length === first.fields.length && sharedFields.every((name, at) => name === fields[2 * at])
    elements.push(
      isSame ? SAME_FIELDS : 0,
      millisecondsOf(id) - millisecondsOf(first.id),
      sequenceOf(id) - sequenceOf(first.id),
    )
    if (!isSame) elements.push(fields.length / 2)
    for (let at = isSame ? 1 : 0; at < fields.length; at += isSame ? 2 : 1) elements.push(fields[at]!)
    elements.push(elements.length - start)
  }
  return writeListpack(elements)
}
