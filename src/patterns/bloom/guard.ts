import { badArgument, requireOptions } from '../../base/arguments.js'
import { requireItem, type BloomItem } from './item.js'

/** `'audit'` is a refusal that goes to the loader all the same, to find out whether the filter is out of date. */
export type Verdict = 'pass' | 'refuse' | 'audit'

/** A filter's side of the guard. */
export interface Gate {
  check(item: string): Promise<Verdict>
  foundRow(item: string): Promise<void>
}

/** Registered, so that a filter made through `require` can guard a cache made through `import`. */
export const GATE: unique symbol = Symbol.for('holdfast.gate')

/**
 * Turns away an item that the filter has never seen, before the loader runs.
 * @example cacheAside(`product:${id}`, load, { ttl: '10m', guard: { filter: products, item: id } })
 */
export interface GuardOption {
  /** What `bloom()` returned. */
  filter: { readonly [GATE]: Gate }
  item: BloomItem
}

export interface Guard {
  /** Never rejects: when in doubt, the item passes. */
  check(): Promise<Verdict>
  /** An audited load returned a row. Never rejects. */
  foundRow(): Promise<void>
}

const GUARD_OPTIONS = ['filter', 'item']

/** Runs on cache hits too, so it hashes nothing and sends nothing. */
export function resolveGuard(option: unknown): Guard {
  requireOptions('guard', option, GUARD_OPTIONS)
  const { filter, item } = option as Partial<GuardOption>
  const gate = filter?.[GATE]
  if (gate === undefined) throw badArgument('guard.filter', 'a filter made by bloom()', filter)
  const text = requireItem('guard.item', item)
  return { check: () => gate.check(text), foundRow: () => gate.foundRow(text) }
}
