import type { KeyLayout } from '../../client/keys.js'
import type { Dependency } from './entry.js'
import { tagKeyOf } from './tags.js'

// A heartbeat is a tag that readers never create. Something else keeps its key alive for as long as it vouches for the
// tags that follow it in a read's list. Entries that carry it are neither served nor stored while the key is gone, and
// are served again when it is back. Its value starts `<ends> <for how many ms it had stood when it was last set>`.

const PREFIX = 'heartbeat@'
/** What an entry holds in place of a tag's stamp. */
export const HEARTBEAT = '^'

export const heartbeatTag = (name: string) => PREFIX + name

export function asHeartbeat(keys: KeyLayout, tagKey: string): Dependency | undefined {
  return tagKey.startsWith(tagKeyOf(keys, PREFIX)) ? [tagKey, HEARTBEAT, 0] : undefined
}

/**
 * For how long it stands, or -Infinity. It says nothing of a tag that was read before it came back, so it must have
 * stood for `skewMs`: the most by which the other tags can have been read sooner.
 */
export function heartbeatLastsMs(text: string | null, now: number | undefined, skewMs: number): number {
  if (!text || (skewMs > 0 && !(Number(text.split(' ')[1]) >= skewMs))) return -Infinity
  return now === undefined ? Infinity : parseInt(text) - now
}
