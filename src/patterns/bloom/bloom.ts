import { LRUCache } from 'lru-cache'
import { badArgument, requireName } from '../../base/arguments.js'
import { parseLifetime } from '../../base/duration.js'
import type { Client } from '../../client/client.js'
import { FilterGate } from './gate.js'
import { GATE, type Gate } from './guard.js'
import { fingerprints, requireItem, SLICE_ITEMS, type BloomItem } from './item.js'
import { estimateErrorRate, HEADER_BYTES, resolveShape, type BloomInfo, type BloomOptions } from './layout.js'
import { rebuild, type BloomSource, type FilterHandle, type RebuildOptions } from './rebuild.js'
import { addItems, describeFilter, findItems } from './scripts.js'

/** Each call works detached. */
export interface BloomFilter {
  readonly name: string
  /**
   * Gives whether the item was new. Call it before the item's row is committed.
   * @example await products.add(id)
   */
  add: (item: BloomItem) => Promise<boolean>
  /** As `add`, for each item in order. Large lists go in slices, so others may see a part of one. */
  addMany: (items: Iterable<BloomItem>) => Promise<boolean[]>
  /**
   * `false` means that the item was never added; `true` that it probably was.
   * @example if (!(await usernames.has(name))) suggest(name)
   */
  has: (item: BloomItem) => Promise<boolean>
  /** As `has`, for each item in order. */
  hasMany: (items: Iterable<BloomItem>) => Promise<boolean[]>
  /**
   * Replaces the filter, all at once, with one that holds the source's items and the recent adds.
   * @example await products.rebuild(db.productIds(), { onProgress: (read) => console.log(read) })
   */
  rebuild: (source: BloomSource, options?: RebuildOptions) => Promise<void>
  /** @example const { count, bytes, estimatedErrorRate } = await products.info() */
  info: () => Promise<BloomInfo>
  /** For `cacheAside`'s guard. */
  readonly [GATE]: Gate
}

/**
 * A Bloom filter that all processes share. It needs no Redis module.
 * @example const products = bloom('products', { capacity: 1_000_000, errorRate: 0.01 })
 */
export type BloomFactory = (name: string, options: BloomOptions) => BloomFilter

type Send = (items: string[]) => Promise<boolean[]>

/** The calls for one item and for many, over one way to send a slice. */
function callsOver(client: Client, key: string, send: Send) {
  const batcher = client.batcher(send)

  async function sendInSlices(items: string[]): Promise<boolean[]> {
    const answers: boolean[] = []
    for (let start = 0; start < items.length; start += SLICE_ITEMS) {
      answers.push(...(await send(items.slice(start, start + SLICE_ITEMS))))
    }
    return answers
  }

  return {
    one: async (item: BloomItem) => {
      client.lifecycle.admit()
      return batcher.add(key, requireItem('item', item))
    },
    many: async (items: Iterable<BloomItem>) => {
      client.lifecycle.admit()
      const isList = typeof items === 'object' && items !== null && Symbol.iterator in items
      if (!isList) throw badArgument('items', 'an array or another iterable', items)
      return client.lifecycle.track(sendInSlices(Array.from(items, (item) => requireItem('each item', item))))
    },
  }
}

async function infoOf(client: Client, key: string, wanted: Pick<BloomInfo, 'capacity' | 'errorRate'>) {
  client.lifecycle.admit()
  const stored = await client.lifecycle.track(client.query(describeFilter, [key]))
  const [guarding, count = 0, capacity = wanted.capacity, errorRate = wanted.errorRate, layers = []] = stored
  return {
    count,
    capacity,
    errorRate: Number(errorRate),
    estimatedErrorRate: estimateErrorRate(layers),
    layers: layers.length,
    bytes: layers.reduce((bytes, [, bits]) => bytes + bits / 8, layers.length > 0 ? HEADER_BYTES : 0),
    guarding: guarding === 1,
  }
}

function openFilter(client: Client, name: string, options: BloomOptions, gate: Gate): BloomFilter {
  const shape = resolveShape(options)
  const keepMs = parseLifetime('commitWithin', options.commitWithin ?? '1m')
  const key = client.keys.of('bloom', name)
  const journalKey = client.keys.beside(key, 'bloom-recent')
  const handle: FilterHandle = {
    name,
    key,
    journalKey,
    shape: [shape.probes, shape.capacity, shape.errorRate],
  }

  // Never sent twice: the second answer would call a new item old.
  const adds = callsOver(client, key, async (items) => {
    const args = [fingerprints(items), keepMs, ...handle.shape]
    const [isOverfull, added] = await client.write(addItems, [key, journalKey], args, true)
    if (isOverfull) {
      const message = `The Bloom filter ${JSON.stringify(name)} cannot grow past 512 MB, so its error rate rises`
      client.events.warn('HOLDFAST_FILTER_FULL', message, name)
    }
    return added.map(Boolean)
  })
  const lookUps = callsOver(client, key, async (items) => {
    const [, found] = await client.query(findItems, [key], [fingerprints(items)])
    return found.map(Boolean)
  })

  return {
    name,
    add: adds.one,
    addMany: adds.many,
    has: lookUps.one,
    hasMany: lookUps.many,
    rebuild: (source, rebuildOptions = {}) => rebuild(client, handle, source, rebuildOptions),
    info: () => infoOf(client, key, shape),
    [GATE]: gate,
  }
}

const MOST_SHARED_GATES = 1000

export function createBloom(client: Client): BloomFactory {
  // Filters of one name share a gate, so that a program that calls `bloom` for each request loses no doubt.
  const gates = new LRUCache<string, Gate>({
    max: MOST_SHARED_GATES,
    memoMethod: (name) => new FilterGate(client, name, client.keys.of('bloom', name)),
  })
  return (name, options) => openFilter(client, name, options, gates.memo(requireName('name', name)))
}
