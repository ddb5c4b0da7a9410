import { badArgument, requireInteger, requireOptions } from '../../base/arguments.js'
import type { Duration } from '../../base/duration.js'

export interface BloomOptions {
  /** How many items you expect. Past it the filter grows, and the rate still holds. */
  capacity: number
  /**
   * How often `has` may say yes to an item that was never added. Default: `0.01`. From 0.000000001 to 0.25.
   */
  errorRate?: number
  /**
   * How long after `add` the item's row may still be uncommitted. A rebuild keeps adds this recent. Default: `'1m'`.
   * They are kept in a journal, at 8 bytes an item.
   */
  commitWithin?: Duration
  /**
   * The filter ends this long after its first add or its latest rebuild. Default: `Infinity`. Later adds do not extend
   * it, and the next add after its end starts a new one.
   */
  ttl?: Duration
}

/** What a filter's layers follow from. Stored in its header, which then overrules the options. */
export interface Shape {
  readonly capacity: number
  readonly errorRate: number
  /** How many bits an item sets in the first layer. */
  readonly probes: number
}

// The stored format. lua/filter.lua has the same layout, and docs/bloom.md describes it.
export const HEADER_BYTES = 48
const BITS_PER_PROBE = 1.4427
/** A Redis string ends here. */
const MOST_BITS = 2 ** 32

/** The later layers together err half as often as the first, so this leaves a tenth of the rate as a margin. */
const FIRST_LAYER_SHARE = 0.6
const LOWEST_RATE = 1e-9
const HIGHEST_RATE = 0.25
const OPTIONS = ['capacity', 'errorRate', 'commitWithin', 'ttl']

export function resolveShape(options: BloomOptions): Shape {
  requireOptions('the options of bloom', options, OPTIONS, 'a capacity, such as { capacity: 1000 }')
  const capacity = requireInteger('capacity', options.capacity)
  const { errorRate = 0.01 } = options
  if (typeof errorRate !== 'number' || !(errorRate >= LOWEST_RATE && errorRate <= HIGHEST_RATE)) {
    throw badArgument(
      'errorRate',
      `a fraction from ${LOWEST_RATE} to ${HIGHEST_RATE}, such as 0.01`,
      errorRate,
    )
  }
  const probes = Math.ceil(-Math.log2(errorRate * FIRST_LAYER_SHARE))
  const most = Math.floor((MOST_BITS - HEADER_BYTES * 8) / (probes * BITS_PER_PROBE))
  if (capacity <= most) return { capacity, errorRate, probes }
  throw badArgument(
    'capacity',
    `at most ${most} at this errorRate, since a Redis string ends at 512 MB`,
    capacity,
  )
}

export interface BloomInfo {
  /** Items added. One that was a false positive when it was added is not counted. */
  count: number
  /** As stored, which is not the option if the filter was made with another. */
  capacity: number
  errorRate: number
  /** The chance, as the filter is filled now, that `has` says yes to an item that was never added. */
  estimatedErrorRate: number
  layers: number
  /** The size in Redis, header included. */
  bytes: number
  /** Whether a guard turns items away: a `rebuild` has completed, and nothing has put the filter in doubt since. */
  guarding: boolean
}

/** A layer's items, bits and probes. */
export type LayerFill = readonly [number, number, number]

export function estimateErrorRate(layers: readonly LayerFill[]): number {
  const rates = layers.map(([items, bits, probes]) => (1 - Math.exp((-probes * items) / bits)) ** probes)
  return rates.reduce((total, rate) => total + rate - total * rate, 0)
}
