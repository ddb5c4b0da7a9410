import type { Client } from '../../client/client.js'

/** A filter as its scripts need it. */
export interface FilterHandle {
  readonly name: string
  readonly key: string
  readonly journalKey: string
  /** Probes, capacity and rate. */
  readonly shape: readonly number[]
  readonly commitWithinMs: number
  /** 0 for a filter that never ends. */
  readonly ttlMs: number
}

/** A filter shows whether its journal was evicted. But it may be deleted, end or be evicted too, and then nothing does. */
export function isEvictable(client: Client, { key }: FilterHandle): boolean {
  const info = client.factsOf(key)?.info
  return info?.get('maxmemory_policy') !== 'noeviction' && info?.get('maxmemory') !== '0'
}
