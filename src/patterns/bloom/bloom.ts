import { LRUCache } from 'lru-cache'
import { badArgument, requireName } from '../../base/arguments.js'
import { parseLifetime } from '../../base/duration.js'
import type { Client } from '../../client/client.js'
import type { Epoch } from '../../client/topology/epoch.js'
import { isCurrent } from './build.js'
import { FilterGate } from './gate.js'
import { GATE, type Gate } from './guard.js'
import type { FilterHandle } from './handle.js'
import { fingerprints, requireItem, SLICE_ITEMS, type BloomItem } from './item.js'
import { estimateErrorRate, HEADER_BYTES, resolveShape, type BloomInfo, type BloomOptions } from './layout.js'
import { rebuild, type BloomSource, type RebuildOptions } from './rebuild.js'
import { RecentAdds } from './recent-adds.js'
import { addItems, deleteFilter, describeFilter, findItems } from './scripts.js'

/** Each call works detached. */
export interface BloomFilter {
  readonly name: string
  /**
   * Gives whether the item was new, and so `false` for a false positive. Call it before the item's row is committed.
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
   * Replaces the filter, all at once, with one that holds the source's items and the recent adds. If Redis evicts or
   * loses part of the work, it rejects with `UNAVAILABLE` and leaves the old filter.
   * @example await products.rebuild(db.productIds(), { onProgress: (read) => console.log(read) })
   */
  rebuild: (source: BloomSource, options?: RebuildOptions) => Promise<void>
  /** @example const { count, bytes, estimatedErrorRate } = await products.info() */
  info: () => Promise<BloomInfo>
  /**
   * Ends the filter. It then holds nothing and guards nothing.
   * @example await bloom(`seen:${user.id}`, { capacity: 1000 }).delete()
   */
  delete: () => Promise<void>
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
  const [build, count, capacity, errorRate, layers] = stored ?? [
    null,
    0,
    wanted.capacity,
    wanted.errorRate,
    [],
  ]
  return {
    count,
    capacity,
    errorRate: Number(errorRate),
    estimatedErrorRate: estimateErrorRate(layers),
    layers: layers.length,
    bytes: layers.reduce((bytes, [, bits]) => bytes + bits / 8, layers.length > 0 ? HEADER_BYTES : 0),
    guarding: build !== null && isCurrent(client, key, build),
  }
}

// The journal stays until it expires: the next rebuild needs the adds whose rows are still uncommitted.
async function remove(client: Client, key: string): Promise<void> {
  client.lifecycle.admit()
  await client.lifecycle.track(client.write(deleteFilter, [key], [], true))
}

function openFilter(
  client: Client,
  recentAdds: RecentAdds,
  name: string,
  options: BloomOptions,
  gate: Gate,
): BloomFilter {
  const shape = resolveShape(options)
  const commitWithinMs = parseLifetime('commitWithin', options.commitWithin ?? '1m')
  const ttlMs = parseLifetime('ttl', options.ttl ?? Infinity, { infinite: true })
  const key = client.keys.of('bloom', name)
  const journalKey = client.keys.beside(key, 'bloom-recent')
  const handle: FilterHandle = {
    name,
    key,
    journalKey,
    shape: [shape.probes, shape.capacity, shape.errorRate],
    commitWithinMs,
    ttlMs: ttlMs === Infinity ? 0 : ttlMs,
  }

  // Never sent twice: the second answer would call a new item old.
  const adds = callsOver(client, key, async (items) => {
    const prints = fingerprints(items)
    let epochId = ''
    const args = (epoch: Epoch) => {
      epochId = epoch.id
      return [prints, commitWithinMs, handle.ttlMs, ...handle.shape, client.nextId()]
    }
    const [isOverfull, journalId, added] = await client.write(addItems, [key, journalKey], args, true)
    recentAdds.remember(handle, prints, { epochId, journalId })
    if (isOverfull) {
      const message = `The Bloom filter ${JSON.stringify(name)} cannot grow past 512 MB, so its error rate rises`
      client.events.warn('HOLDFAST_FILTER_FULL', message, name)
    }
    return added
  })
  const lookUps = callsOver(client, key, async (items) => {
    const [, found] = await client.query(findItems, [key], [fingerprints(items)])
    return found
  })

  return {
    name,
    add: adds.one,
    addMany: adds.many,
    has: lookUps.one,
    hasMany: lookUps.many,
    rebuild: (source, rebuildOptions = {}) => rebuild(client, handle, source, rebuildOptions),
    info: () => infoOf(client, key, shape),
    delete: () => remove(client, key),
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
  const recentAdds = new RecentAdds(client)
  return (name, options) =>
    openFilter(client, recentAdds, name, options, gates.memo(requireName('name', name)))
}
