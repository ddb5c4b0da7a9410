import type { Structure } from '../keyspace/value.js'
import { HashValue } from '../structures/hash.js'
import { ListValue } from '../structures/list.js'
import { SetValue } from '../structures/set.js'
import { SortedSetValue } from '../structures/sorted-set.js'
import type { StreamValue } from '../structures/stream.js'
import { captureExpiringHash } from './expiring-hash.js'
import { Type } from './format.js'
import type { RdbOutput } from './output.js'
import { captureStream } from './write-stream.js'

/** A write that pauses each time the output holds a slice. */
export type Writing = Generator<void, void, void>

/** A collection as it was at one moment, whatever happens to it later. */
export interface Capture {
  type: number
  write(output: RdbOutput): Writing
}

/**
 * Takes only references to the elements, which never change, so it costs a small part of what writing does. The plain
 * layouts are used for all but streams: every Redis reads them, and packs them by its own thresholds.
 */
export function capture(collection: Structure): Capture {
  if (collection instanceof ListValue)
    return plain(Type.list, collection.size, collection.slice(0, collection.size))
  if (collection instanceof SetValue) return plain(Type.set, collection.size, collection.toArray())
  if (collection instanceof HashValue) {
    const strings = new Array<string>(2 * collection.size)
    for (let index = 0; index < collection.size; index++) {
      strings[2 * index] = collection.fieldAt(index)
      strings[2 * index + 1] = collection.valueAt(index)
    }
    const soonest = collection.soonestDeadline
    if (soonest !== undefined) return captureExpiringHash(collection, strings, soonest)
    return plain(Type.hash, collection.size, strings)
  }
  if (collection instanceof SortedSetValue) {
    const members = new Array<string>(collection.size)
    const scores = new Array<number>(collection.size)
    let index = 0
    const keep = (member: string, score: number) => {
      members[index] = member
      scores[index] = score
    }
    // In the order of storage: following the ranks of a large set takes many times as long.
    for (; index < members.length; index++) collection.sample(index, keep)
    return plain(Type.sortedSet, collection.size, members, scores)
  }
  return captureStream(collection as StreamValue)
}

function plain(type: number, size: number, strings: string[], scores?: number[]): Capture {
  return { type, write: (output) => writePlain(output, size, strings, scores) }
}

function* writePlain(output: RdbOutput, size: number, strings: string[], scores?: number[]): Writing {
  output.length(size)
  for (let index = 0; index < strings.length; index++) {
    output.string(strings[index]!)
    if (scores) output.double(scores[index]!)
    if (output.holdsSlice) yield
  }
}

export function finish(writing: Writing): void {
  while (!writing.next().done);
}
