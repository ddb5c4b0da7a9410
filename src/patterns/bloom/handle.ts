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

/** While the filter stands, it shows whether its journal was evicted. If both can go, nothing in Redis does. */
export function isEvictable(client: Client, { key, ttlMs }: FilterHandle): boolean {
  const info = client.factsOf(key)?.info
  const policy = info?.get('maxmemory_policy')
  if (policy === 'noeviction' || info?.get('maxmemory') === '0') return false
  return ttlMs > 0 || !policy?.startsWith('volatile')
}
