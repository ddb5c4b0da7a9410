import type { Client } from '../../client/client.js'
import { ignored } from '../../client/replies.js'
import { literal } from '../../client/scan.js'
import { defineScript } from '../../client/script.js'
import { changesChannel, entryKeyOf, entryNameOf, entryPattern, versionsKeyOf } from './entry.js'
import { clearedMessage, type LocalTier } from './local-tier.js'
import announceLua from './lua/announce.lua'
import type { Writer } from './writer.js'

const ANNOUNCE = defineScript(announceLua, ignored)

export interface ClearProgress {
  /** Entries and loads that have been ended so far. */
  readonly ended: number
  /** Shards that have been gone through, of `shards`. */
  readonly shardsDone: number
  readonly shards: number
}

/** Ends entries by the start of their keys. A load keeps its lease in its entry's key, so the same scan finds it. */
export class Clearer {
  constructor(
    private readonly client: Client,
    private readonly writer: Writer,
    private readonly local: LocalTier,
  ) {}

  /** `picks` may leave out some of the keys that have the prefix. */
  async clear(
    prefix: string,
    {
      picks,
      onProgress,
    }: { picks?: (key: string) => boolean; onProgress?: ((progress: ClearProgress) => void) | undefined },
  ): Promise<number> {
    const { keys } = this.client
    let ended = 0
    for await (const { found, shardsDone, shards } of this.client.scan(
      entryPattern(keys, `${literal(prefix)}*`),
    )) {
      const written = new Set<string>()
      for (const entryKey of new Set(found)) {
        const { key, version } = entryNameOf(keys, entryKey) ?? {}
        if (!key?.startsWith(prefix) || picks?.(key) === false) continue
        written.add(entryKey)
        if (version !== undefined) written.add(versionsKeyOf(keys, entryKeyOf(keys, key)))
        ended++
      }
      await this.writer.invalidate([...written], 0)
      onProgress?.({ ended, shardsDone, shards })
    }

    // A local copy may stand for an entry that Redis has evicted, and which no scan finds.
    const channel = changesChannel(keys)
    const message = clearedMessage(prefix)
    this.local.hear(message)
    await this.client.write(ANNOUNCE, [channel], [channel, message])
    return ended
  }
}
