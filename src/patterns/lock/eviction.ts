import type { HoldfastError } from '../../base/errors.js'
import { slotOfText } from '../../base/key-slot.js'
import type { Client } from '../../client/client.js'
import { misconfigured } from '../../client/failures.js'

/** Nothing while the server is not known yet. One that does not tell its policy is taken to have the usual hosted one. */
function policyOf(client: Client, key: string): string | undefined {
  const info = client.factsOf(key)?.info
  if (info === undefined) return undefined
  return info.get('maxmemory') === '0' ? 'noeviction' : (info.get('maxmemory_policy') ?? 'volatile-lru')
}

/** Where Redis evicts keys that expire, a lock's key is pinned: it has no expiry, and is listed in this index. */
export function pinIndexOf(client: Client, key: string): string | undefined {
  if (!policyOf(client, key)?.startsWith('volatile')) return undefined
  const { keys } = client
  return client.factsOf(key)!.scriptsSpanSlots
    ? keys.of('pinned', '')
    : keys.inSlot('pinned', slotOfText(key))
}

/** Where Redis may evict any key, nothing could keep a lock or show that one has gone. */
export function evictionRefusal(client: Client, key: string): HoldfastError | undefined {
  const policy = policyOf(client, key)
  if (!policy?.startsWith('allkeys')) return undefined
  const risk = `with maxmemory-policy ${policy} it can evict a held lock and admit a second holder`
  return misconfigured(`${risk}. Set a volatile policy or noeviction, or keep locks on another Redis`)
}
