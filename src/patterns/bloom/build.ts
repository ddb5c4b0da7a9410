// A filter's header names the rebuild that made it, in ten characters: six of the epoch, a colon, and three of its own.
import type { Client } from '../../client/client.js'
import type { Epoch } from '../../client/topology/epoch.js'

const shorten = (hex: string, length: number) =>
  Buffer.from(hex, 'hex').toString('base64url').slice(0, length)

const prefixOf = (epoch: Epoch) => `${shorten(epoch.id, 6)}:`

export const buildOf = (epoch: Epoch, rebuildId: string) => prefixOf(epoch) + shorten(rebuildId, 3)

/** A server that started empty, and has been a primary ever since, cannot have gone back to older data. */
function hasNeverLoaded(client: Client, key: string): boolean {
  const info = client.factsOf(key)?.info
  const counters = ['rdb_last_load_keys_loaded', 'aof_enabled', 'total_net_repl_input_bytes']
  return counters.every((name) => info?.get(name) === '0')
}

/** Whether the server that has just replied with this build has kept every add since. */
export function isCurrent(client: Client, key: string, build: string): boolean {
  if (client.isDurable) return true
  const epoch = client.epochOf(key)
  if (epoch === undefined) return false
  // The builds of 0.1.0 name no epoch.
  if (!build.includes(':')) return epoch.cause === 'first' && hasNeverLoaded(client, key)
  return build.startsWith(prefixOf(epoch))
}
